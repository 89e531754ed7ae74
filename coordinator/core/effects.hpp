#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "serialization/batch.hpp"
#include "serialization/wire.hpp"

namespace dorami::core {

/// Rises in the order in which links were accepted. Never 0.
enum class LinkId : std::uint64_t {};

/// The core holds no payloads, so the shell fills them in from the store: an Assign's inputs, its `checkpoint` when
/// that is set, and a FileData's bytes.
struct Send {
  LinkId link{};
  wire::ToWorker message;
  /// Positions in the job's input list, or in its bundle.
  std::uint64_t payload_first = 0;
  std::uint64_t payload_count = 0;
};

/// What has happened since the shell last looked, for metrics.
struct Tally {
  std::uint64_t succeeded = 0;
  std::uint64_t failed = 0;
  std::uint64_t cancelled = 0;
  std::uint64_t retries = 0;
  std::uint64_t losses = 0;
  std::uint64_t resumes = 0;
  std::uint64_t checkpoints = 0;
  std::uint64_t workers_expired = 0;
  std::vector<JobState> jobs_ended;
  /// From a job's arrival to each task's first start.
  std::vector<Duration> waits;
  std::vector<Duration> durations;
};

struct Notice {
  bool is_warning = false;
  std::string text;
};

/// What the shell is to do now. Whatever has to wait for a commit appears here only after it.
struct Effects {
  std::vector<Send> sends;
  /// The core has forgotten these links.
  std::vector<LinkId> closes;
  std::vector<Notice> notices;
  Tally tally;
};

struct Commit {
  Batch batch;
  /// Those whose records it changes.
  std::vector<JobId> jobs;
};

}  // namespace dorami::core
