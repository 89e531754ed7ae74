#include "coordinator/core/worker.hpp"

#include <algorithm>

#include "common/error.hpp"

namespace dorami::core {

bool Worker::has_free(const Resources& needed) const {
  return std::ranges::all_of(needed, [&](const auto& need) {
    const auto owned = resources.find(need.first);
    const auto used = resources_used.find(need.first);
    const std::uint64_t wanted = std::uint64_t{need.second} + (used == resources_used.end() ? 0 : used->second);
    return wanted <= (owned == resources.end() ? 0 : owned->second);
  });
}

Duration Worker::duration_of(const Flight& flight) const {
  return flight.step == nullptr ? flight.estimate : flight.step->profile->duration_at(pace);
}

bool Worker::can_send_behind(const Profile& profile, Duration duration) const {
  // Past this, waiting for the report idles the slot for under 2% of its time.
  return profile.is_known() && duration < 50 * (rtt + margin());
}

Flight* Worker::find(Fence fence) {
  for (Flights* flights : {&running, &queued}) {
    if (const auto found = flights->find(fence); found != flights->end()) return &found->second;
  }
  return nullptr;
}

void Worker::add(const Flight& flight) {
  Flights& flights = flight.started ? running : queued;
  flights.emplace_hint(flights.end(), flight.fence, flight);
  count(flight, 1);
}

Flight Worker::remove(Fence fence) {
  auto node = running.extract(fence);
  if (!node) node = queued.extract(fence);
  invariant(!node.empty(), "a removed flight is on its worker");
  count(node.mapped(), -1);
  return node.mapped();
}

void Worker::count(const Flight& flight, int sign) {
  if (flight.step == nullptr) return;
  const auto tally = [sign](auto& sum, auto amount) { sum = sign > 0 ? sum + amount : sum - amount; };
  Job& job = *flight.step->job;
  tally(flight.step->in_flight, 1U);
  tally(job.in_flight, 1U);
  for (const auto& [resource, amount] : flight.step->spec->resources) tally(resources_used[resource], amount);
  if (flight.started) {
    tally(job.running, 1U);
    tally(job.progress.done, flight.progress.done);
    tally(job.progress.total, flight.progress.total);
  } else if (!flight.recalled) {
    tally(queued_work, flight.estimate);
    tally(queued_bytes, job.definition.input_bytes);
    const auto level = queued_at_level.try_emplace(flight.level).first;
    tally(level->second, 1U);
    if (level->second == 0) queued_at_level.erase(level);
  }
}

}  // namespace dorami::core
