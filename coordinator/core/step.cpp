#include "coordinator/core/step.hpp"

#include <algorithm>

#include "common/digest.hpp"
#include "common/error.hpp"
#include "coordinator/core/job.hpp"

namespace dorami::core {

SeenValues::Digest SeenValues::digest_of(std::string_view value) {
  Digest digest{};
  std::copy_n(sha256(value).begin(), digest.size(), digest.begin());
  return digest;
}

void SeenValues::load(std::string_view digests) {
  digests_.reserve(digests.size() / sizeof(Digest));
  for (Digest digest{}; digests.size() >= digest.size(); digests.remove_prefix(digest.size())) {
    std::copy_n(digests.begin(), digest.size(), digest.begin());
    digests_.insert(digest);
  }
}

void SeenValues::add(const Digest& digest) {
  digests_.insert(digest);
  new_.append(digest.data(), digest.size());
}

TaskId Step::id_of(TaskIndex task) const { return {job->id(), index, task}; }

std::int32_t Step::priority() const { return job->summary.priority + spec->priority; }

std::uint64_t Step::input_bytes() const {
  return std::max(job->definition.input_bytes, record.spawned == 0 ? 0 : record.spawned_bytes / record.spawned);
}

Interval Step::stored_together(Interval span) const {
  if (span.first < own_tasks) span.count = std::min(span.count, own_tasks - span.first);
  return span;
}

Task* Step::find(TaskIndex task) {
  const auto found = tasks.find(task);
  return found == tasks.end() ? nullptr : &found->second;
}

bool Step::is_waiting(TaskIndex task) const {
  return fresh.contains(task) || again.contains(task) || unread.contains(task);
}

void Step::add_waiting(TaskIndex task) {
  if (!has_key() && tasks.contains(task)) {
    invariant(again.insert(task).second, "a task waits once");
  } else {
    add_fresh({task, 1});
  }
}

void Step::remove_waiting(TaskIndex task) {
  if (again.erase(task) == 0) remove_fresh({task, 1});
}

void Step::load_history(TaskIndex task, stored::History history) {
  if (history.floor < job->summary.floor) {
    // `retry` gives a task its retries back, and leaves it its checkpoint.
    history = {.attempts = history.attempts, .has_checkpoint = history.has_checkpoint, .kept = history.kept};
  }
  remove_waiting(task);
  tasks[task].history = std::move(history);
  add_waiting(task);
}

void Step::clear_waiting() {
  retried = fresh = unread = {};
  again.clear();
  tasks.clear();
}

}  // namespace dorami::core
