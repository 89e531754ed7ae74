#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/insights.hpp"
#include "serialization/batch.hpp"
#include "serialization/payload.hpp"
#include "serialization/wire.hpp"

namespace dorami::core {

/// Rises in the order in which links were accepted. Never 0.
enum class LinkId : std::uint64_t {};

/// The core holds no payloads, so the shell fills them in from the store: an Assign's inputs, its `checkpoint` when
/// that is set, and a FileData's bytes.
struct Send {
  LinkId link{};
  wire::ToWorker message;
  Payload payload;
};

/// The core wants to see some inputs. The shell answers with `Core::take_inputs`.
struct InputRequest {
  enum class Purpose : std::uint8_t { dedup, key };

  Purpose purpose = Purpose::dedup;
  TaskId first;
  Payload payload;
};

/// A worker may have these outputs. The shell answers it from the store.
struct OutputRequest {
  LinkId link{};
  JobId job{};
  StepIndex step = 0;
  wire::ReadOutputs request;
};

/// What has happened since the shell last looked, for metrics.
struct Tally {
  std::uint64_t succeeded = 0;
  std::uint64_t failed = 0;
  std::uint64_t cancelled = 0;
  std::uint64_t skipped = 0;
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
  std::vector<InputRequest> input_requests;
  /// The core wants a step's histories from this task on. The shell answers with `Core::take_histories`.
  std::vector<TaskId> history_requests;
  std::vector<OutputRequest> output_requests;
  /// The core has forgotten these links.
  std::vector<LinkId> closes;
  std::vector<Notice> notices;
  Tally tally;
};

struct Commit {
  Batch batch;
  /// Those whose records it changes.
  std::vector<JobId> jobs;
  /// For subscribers, once it is done. They have no ids yet.
  std::vector<Event> events;
};

}  // namespace dorami::core
