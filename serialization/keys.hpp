#pragma once
#include <cstdint>
#include <string>
#include <string_view>

#include "serialization/batch.hpp"
#include "serialization/records.hpp"

/// The store's layout. A key is a letter and big-endian numbers, so keys sort as their numbers do. A function without
/// its last arguments gives the prefix of all such keys.
namespace dorami::keys {

std::string with(std::string prefix, std::uint64_t number);
/// The key's last number, or the one `back` places before it.
std::uint64_t number_in(std::string_view key, std::size_t back = 0);
KeyRange under(const std::string& prefix);
KeyRange only(const std::string& key);

inline std::string counters() { return "n"; }
inline std::string credentials() { return "c"; }
inline std::string member(std::string_view name = {}) { return "w" + std::string(name); }
inline std::string receipt(std::string_view idempotency_key) { return "i" + std::string(idempotency_key); }

inline std::string summary() { return "s"; }
inline std::string summary(JobId job) { return with(summary(), number(job)); }
/// An empty record for each job that has not ended, so that a restart reads no history.
inline std::string active() { return "a"; }
inline std::string active(JobId job) { return with(active(), number(job)); }
inline std::string draft() { return "d"; }
inline std::string draft(JobId job) { return with(draft(), number(job)); }

/// The prefix of all that follows.
inline std::string job(JobId id) { return with("j", number(id)); }
inline std::string definition(JobId id) { return job(id) + 'd'; }
inline std::string step(JobId id) { return job(id) + 'p'; }
inline std::string step(JobId id, StepIndex index) { return with(step(id), index); }
/// Followed by a step and a rising number. Each holds, end to end, the 16-byte digests of values that `dedup` has seen.
inline std::string seen(JobId id) { return job(id) + 'u'; }
inline std::string outcomes(JobId id) { return job(id) + 'o'; }
inline std::string outcomes(JobId id, StepIndex step, std::uint64_t page) {
  return with(with(outcomes(id), step), page);
}
inline std::string history(JobId id) { return job(id) + 'h'; }
inline std::string history(TaskId task) { return with(with(history(task.job), task.step), task.index); }
/// The bytes as they were saved.
inline std::string checkpoint(TaskId task) { return with(with(job(task.job) + 'c', task.step), task.index); }
inline std::string feed(JobId id) { return job(id) + 'e'; }
inline std::string feed(JobId id, std::uint64_t entry) { return with(feed(id), entry); }
/// Followed by the number of the feed entry that announced the record.
inline std::string results(JobId id, StepIndex step, std::uint64_t page) {
  return with(with(job(id) + 'r', step), page);
}

// Sequences, which are stored as raw parts.

/// Its positions are inputs, each ended by a NUL byte.
inline std::string inputs(JobId id) { return job(id) + 'i'; }
/// The same for the tasks that were spawned into a step, each as its depth in decimal, a space and its input.
inline std::string spawned(JobId id, StepIndex step) { return with(job(id) + 'w', step); }
inline std::string bundle(JobId id) { return job(id) + 'b'; }
std::string stream(TaskId task, Fence fence, Stream which);
/// The end comes first, so that one seek finds the part that holds a position.
inline std::string part(const std::string& sequence, stored::Interval span) {
  return with(with(sequence, span.end()), span.first);
}
inline stored::Interval span_of_part(std::string_view key) {
  return {number_in(key), number_in(key, 1) - number_in(key)};
}

}  // namespace dorami::keys
