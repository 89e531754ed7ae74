#include "coordinator/core/nearness.hpp"

#include <algorithm>

namespace dorami::core {
namespace {

/// A worker answers within three seconds.
constexpr Duration probe_timeout = 4s;
constexpr Duration reached_lasts = 30s;
constexpr Duration unreached_lasts = 5s;

/// A task talks to its target many times, so a worker that is clearly farther would lose more than any wait for a slot.
Duration radius_around(Duration closest) { return closest + closest / 4 + 2ms; }

/// Returns when to ask again.
TimePoint probe_if_due(State& state, Worker& worker, const std::string& target) {
  const auto [entry, is_new] = worker.reach.try_emplace(target);
  Reach& reach = entry->second;
  const auto due_at = [&] {
    const bool reached = !reach.pending && worker.distance_to(target);
    return reach.asked_at + (reached ? reached_lasts : unreached_lasts);
  };
  if (is_new || due_at() <= state.now) {
    reach.asked_at = state.now;
    reach.pending = true;
    state.send(worker, wire::Probe{target});
  }
  return due_at();
}

TimePoint survey_pool(State& state, Pool& pool) {
  const std::string& target = pool.requirement->near;
  TimePoint again_at = never;
  std::optional<Duration> closest;
  // When the last first answer would be here if the target took no time.
  std::optional<TimePoint> awaited_from;
  for (const auto& [name, listed] : state.fleet.by_name()) {
    if (!listed.has_link() || listed.draining || !pool.requirement->is_met_by(listed)) continue;
    Worker& worker = *state.fleet.find(listed.id);
    const bool welcomed = worker.presence == Presence::linked;
    if (welcomed) again_at = std::min(again_at, probe_if_due(state, worker, target));
    if (const auto distance = worker.distance_to(target)) {
      closest = std::min(closest.value_or(*distance), *distance);
    } else if (!welcomed || !worker.reach.at(target).probed) {
      const TimePoint from = (welcomed ? worker.reach.at(target).asked_at : state.now) + worker.rtt;
      awaited_from = std::max(awaited_from.value_or(from), from);
    }
  }
  std::optional<Duration> radius;
  if (closest) radius = radius_around(*closest);
  if (radius && !pool.radius && awaited_from) {
    // The first answer comes from whoever is nearest to us. So wait for the rest, until they could not be closer.
    const TimePoint decided_at = *awaited_from + std::min<Duration>(probe_timeout, 500ms + 8 * *radius);
    if (state.now < decided_at) return std::min(again_at, decided_at);
  }
  state.fleet.set_radius(pool, radius);
  return again_at;
}

}  // namespace

TimePoint survey_targets(State& state) {
  if (state.now < state.survey_at) return state.survey_at;
  state.survey_at = never;
  for (auto& [requirement, pool] : state.fleet.pools()) {
    if (requirement.near.empty() || pool.lanes == 0) continue;
    state.survey_at = std::min(state.survey_at, survey_pool(state, pool));
  }
  return state.survey_at;
}

void on_probed(State& state, Worker& worker, wire::Probed probed) {
  const auto reach = worker.reach.find(probed.target);
  if (reach == worker.reach.end()) return;
  if (probed.took) probed.took = std::clamp<Duration>(*probed.took, {}, probe_timeout);
  reach->second.pending = false;
  reach->second.probed = std::move(probed);
  std::erase_if(worker.reach,
                [&](const auto& entry) { return entry.second.asked_at + 10 * reached_lasts < state.now; });
  state.survey_at = state.now;
}

}  // namespace dorami::core
