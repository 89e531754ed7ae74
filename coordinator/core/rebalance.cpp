#include <algorithm>
#include <ranges>

#include "coordinator/core/attempts.hpp"
#include "coordinator/core/dispatch.hpp"
#include "coordinator/core/placement.hpp"

namespace dorami::core {
namespace {

constexpr Duration interval = 25ms;

/// How many tasks like this one the idle workers could finish clearly sooner, counting the trip to fetch it back.
std::uint64_t room_elsewhere(const State& state, const Worker& holder, const Flight& flight) {
  const Step& step = *flight.step;
  const Duration here = turnaround(holder, step);
  const TimePoint to_beat = flight.started_at + here - holder.rtt - 5ms - here / 10;
  std::uint64_t room = 0;
  for (const Worker* other : step.lane->pool->open | std::views::take(8)) {
    if (other == &holder || !other->has_free(step.spec->resources)) continue;
    if (other->doubts.streak_of(*step.profile) != nullptr) continue;
    const TimePoint deadline = to_beat - turnaround(*other, step);
    if (deadline < state.now) continue;
    room += other->forecast.starts_by(deadline, step.profile->duration_at(other->pace), state.now);
  }
  return room;
}

void unload(State& state, Worker& holder) {
  std::set<Fence> wanted;
  for (const auto& [fence, flight] : holder.queued | std::views::reverse) {
    if (flight.is_leaving()) continue;
    // One that is due would start before the recall arrived.
    if (flight.started_at <= state.now + holder.margin()) break;
    if (room_elsewhere(state, holder, flight) <= wanted.size()) break;
    wanted.insert(fence);
  }
  if (!wanted.empty()) recall(state, holder, [&](const Flight& flight) { return wanted.contains(flight.fence); });
}

}  // namespace

TimePoint rebalance(State& state) {
  if (state.fleet.with_queue().empty() || state.links.size() < 2) return never;
  if (state.now < state.rebalance_at) return state.rebalance_at;
  // In a busy fleet nobody is due a task, and then no queue needs a look.
  if (std::ranges::any_of(state.fleet.pools(), [](const auto& pool) { return !pool.second.open.empty(); })) {
    for (Worker* holder : state.fleet.with_queue()) unload(state, *holder);
  }
  return state.rebalance_at = state.now + interval;
}

}  // namespace dorami::core
