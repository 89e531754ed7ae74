#include "coordinator/core/state.hpp"

#include "serialization/codec.hpp"
#include "serialization/keys.hpp"

namespace dorami::core {

Job* State::live_job(JobId id) {
  const auto found = jobs.find(id);
  return found == jobs.end() || found->second.has_ended() ? nullptr : &found->second;
}

Fence State::take_fences(std::uint64_t count) {
  const Fence first = std::exchange(next_fence, next_fence + count);
  // A restart skips a whole epoch, which leaves four billion fences in which to commit this.
  if (const auto epoch = static_cast<std::uint32_t>(number(next_fence) >> 32); epoch != counters.epoch) {
    counters.epoch = epoch;
    write_counters();
  }
  return first;
}

void State::write_counters() { batch.emplace_back(Put{keys::counters(), encode(counters)}); }

void State::send(const Worker& worker, wire::ToWorker message) {
  if (worker.has_link()) effects.sends.push_back({worker.link, std::move(message)});
}

void State::send_after_commit(const Worker& worker, wire::ToWorker message) {
  if (worker.has_link()) after_next_commit.emplace_back(Send{worker.link, std::move(message)});
}

}  // namespace dorami::core
