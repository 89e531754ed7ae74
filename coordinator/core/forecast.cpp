#include "coordinator/core/forecast.hpp"

#include <algorithm>
#include <functional>

#include "coordinator/core/worker.hpp"

namespace dorami::core {
namespace {

/// How late a task's report may be before that is worth a new forecast. Until then its slot looks free, so this is
/// no longer than the round trip by which all that we know is late anyway.
Duration leeway(Duration duration, Duration rtt) { return 1ms + std::min(duration / 8, rtt); }

}  // namespace

void Forecast::rebuild(Worker& worker, TimePoint now) {
  sure_.clear();
  unsure_.clear();
  rtt_ = worker.rtt;
  stale_at_ = never;
  add_running(worker, now);
  add_queued(worker, now);
  rests_until_ = now + 100us * (worker.places() / 128);
}

void Forecast::refresh(Worker& worker, TimePoint now) {
  if (now >= rests_until_) return rebuild(worker, now);
  stale_at_ = std::min(stale_at_, rests_until_);
}

void Forecast::add_running(Worker& worker, TimePoint now) {
  // Reports take a round trip, so what we know is true up to here.
  const TimePoint known = now - rtt_;
  std::uint32_t free = worker.places();
  first_end_ = worker.running.size() < free ? known : never;
  for (const auto& [fence, flight] : worker.running) {
    if (free == 0) break;
    --free;
    const Duration duration = worker.duration_of(flight);
    TimePoint end = flight.started_at + duration;
    // An overdue task is expected to run on for half as long as it is late.
    const Duration late = std::max(known - end, Duration{});
    if (late > Duration{}) end = known + late / 2;
    push(end, flight.step != nullptr && worker.can_send_behind(*flight.step->profile, end - flight.started_at));
    first_end_ = std::min(first_end_, end);
    stale_at_ = std::min(stale_at_, end + rtt_ + leeway(duration, rtt_));
  }
  for (; free > 0; --free) push(known, true);
}

void Forecast::add_queued(Worker& worker, TimePoint now) {
  if (worker.queued.empty()) return;
  // Only the end of a deep queue is followed slot by slot. What is before it drains evenly, like a fluid.
  const std::size_t followed = 64 + std::size_t{2} * worker.places();
  auto flight = worker.queued.end();
  Duration fluid = worker.queued_work;
  for (std::size_t count = 0; count < followed && flight != worker.queued.begin();) {
    --flight;
    if (flight->second.is_leaving()) continue;
    fluid -= flight->second.estimate;
    ++count;
  }
  const TimePoint oldest = worker.queued.begin()->second.sent_at;
  if (fluid > Duration{} && !sure_.empty()) {
    const Duration share = fluid / static_cast<Duration::rep>(sure_.size());
    for (TimePoint& free_at : sure_) free_at = std::max(free_at, oldest) + share;
  }
  for (; flight != worker.queued.end(); ++flight) {
    Flight& next = flight->second;
    if (next.is_leaving()) continue;
    const Duration duration = worker.duration_of(next);
    next.started_at = add(next.sent_at, duration, worker.can_send_behind(*next.step->profile, duration));
  }
  const Duration patience =
      std::max({limits::report_delay, leeway(worker.queued.begin()->second.estimate, rtt_), (now - oldest) / 8});
  stale_at_ = std::min(stale_at_, std::max(oldest + rtt_, now) + patience);
}

TimePoint Forecast::add(TimePoint not_before, Duration duration, bool sure) {
  const bool behind_sure = !sure_.empty();
  Slots& slots = behind_sure ? sure_ : unsure_;
  std::ranges::pop_heap(slots, std::greater{});
  const TimePoint start = std::max(slots.back(), not_before);
  slots.pop_back();
  push(start + duration, sure && behind_sure);
  stale_at_ = std::min(stale_at_, start + duration + rtt_ + leeway(duration, rtt_));
  return start;
}

void Forecast::push(TimePoint free_at, bool sure) {
  Slots& slots = sure ? sure_ : unsure_;
  slots.push_back(free_at);
  std::ranges::push_heap(slots, std::greater{});
}

std::uint64_t Forecast::starts_by(TimePoint deadline, Duration duration, TimePoint now) const {
  std::uint64_t starts = 0;
  const auto count = [&](TimePoint free_at) {
    if (free_at <= deadline) starts += 1 + static_cast<std::uint64_t>((deadline - std::max(free_at, now)) / duration);
  };
  for (const TimePoint free_at : sure_) count(free_at);
  // An unsure slot is fed only once its report is here.
  for (const TimePoint free_at : unsure_) count(free_at + rtt_);
  return starts;
}

}  // namespace dorami::core
