#include "tests/sim/harness/world.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>
#include <utility>

namespace dorami::sim {

bool World::later(const Event& one, const Event& other) {
  return std::tie(one.at, one.serial) > std::tie(other.at, other.serial);
}

void World::after(Duration delay, Task task) {
  heap_.push_back({now_ + std::max(delay, Duration{}), ++serial_, std::move(task)});
  std::ranges::push_heap(heap_, later);
}

bool World::run_until(const std::function<bool()>& done, Duration limit) {
  const TimePoint end = now_ + limit;
  while (!done()) {
    if (heap_.empty() || heap_.front().at > end) {
      now_ = end;
      return false;
    }
    std::ranges::pop_heap(heap_, later);
    const Event event = std::move(heap_.back());
    heap_.pop_back();
    if (std::exchange(now_, event.at) != event.at) events_this_instant_ = 0;
    expect(++events_this_instant_ < 1'000'000, "no process spins");
    event.task();
  }
  return true;
}

void World::run_for(Duration span) {
  run_until([] { return false; }, span);
}

void World::trace(std::string_view who, std::string_view what) const {
  if (tracing) fmt::print("{:11.6f} {:<12} {}\n", seconds(now_.time_since_epoch()), who, what);
}

void Process::begin_life() {
  alive_ = true;
  clock_offset_ = 1s + world_.random.up_to(1000h);
  request_step();
}

void Process::end_life() {
  ++life_;
  alive_ = frozen_ = step_requested_ = false;
  wake_at_ = armed_for_ = never;
  backlog_.clear();
}

void Process::freeze() {
  trace("freezes");
  frozen_ = alive_;
}

void Process::thaw() {
  if (!std::exchange(frozen_, false)) return;
  trace("thaws");
  // A real loop may see its overdue timers before its sockets, or after.
  if (world_.random.chance(0.5)) run_step();
  for (Task& task : std::exchange(backlog_, {})) deliver(std::move(task));
  request_step();
}

void Process::after(Duration delay, Task task) {
  world_.after(delay, [this, life = life_, task = std::move(task)]() mutable {
    if (life == life_) deliver(std::move(task));
  });
}

void Process::deliver(Task task) {
  if (!alive_) return;
  if (frozen_) return backlog_.push_back(std::move(task));
  task();
  request_step();
}

void Process::request_step() {
  if (!alive_ || std::exchange(step_requested_, true)) return;
  world_.after(world_.random.up_to(world_.burst), [this, life = life_] {
    if (life != life_) return;
    step_requested_ = false;
    run_step();
  });
}

void Process::run_step() {
  if (!responsive()) return;
  ++steps_;
  wake_at_ = step();
  arm_timer();
}

void Process::arm_timer() {
  if (!alive_ || wake_at_ >= armed_for_) return;
  armed_for_ = wake_at_;
  world_.after(wake_at_ - clock(), [this, when = wake_at_] {
    if (when != armed_for_) return;
    armed_for_ = never;
    // An early step would hide a wake-up that the core forgot to ask for.
    wake_at_ <= clock() ? run_step() : arm_timer();
  });
}

}  // namespace dorami::sim
