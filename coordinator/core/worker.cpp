#include "coordinator/core/worker.hpp"

#include <algorithm>

#include "common/error.hpp"

namespace dorami::core {

std::uint32_t Worker::places() const {
  if (shared.empty()) return slots;
  std::uint64_t alone = flights();
  for (const auto& [sharing, count] : shared) alone -= count;
  if (alone >= slots) return slots;
  return static_cast<std::uint32_t>(
      std::min(alone + (slots - alone) * shared.begin()->first, limits::attempts_per_worker));
}

bool Worker::has_free(const Resources& needed) const {
  return std::ranges::all_of(needed, [&](const auto& need) {
    const auto owned = resources.find(need.first);
    const auto used = resources_used.find(need.first);
    const std::uint64_t wanted = std::uint64_t{need.second} + (used == resources_used.end() ? 0 : used->second);
    return wanted <= (owned == resources.end() ? 0 : owned->second);
  });
}

std::optional<Duration> Worker::distance_to(const std::string& target) const {
  const auto found = reach.find(target);
  return found == reach.end() || !found->second.probed ? std::nullopt : found->second.probed->took;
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
  const auto tally_under = [&](auto& sums, auto name) {
    const auto sum = sums.try_emplace(name).first;
    tally(sum->second, 1U);
    if (sum->second == 0) sums.erase(sum);
  };
  Job& job = *flight.step->job;
  if (flight.sharing > 1) tally_under(shared, flight.sharing);
  tally(flight.step->in_flight, 1U);
  tally(job.in_flight, 1U);
  for (const auto& [resource, amount] : flight.step->spec->resources) tally(resources_used[resource], amount);
  if (flight.started) {
    tally(job.running, 1U);
    tally(job.progress.done, flight.progress.done);
    tally(job.progress.total, flight.progress.total);
  } else if (!flight.recalled) {
    tally(queued_work, flight.estimate);
    tally(queued_bytes, flight.input_bytes);
    tally_under(queued_at_level, flight.level);
  }
}

}  // namespace dorami::core
