#pragma once
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/views.hpp"
#include "tests/sim/harness/plans.hpp"

/// What has really happened, as an onlooker of every process, link and disk would write it down.
namespace dorami::sim {

struct AttemptRecord {
  Fence fence{};
  TaskId task;
  std::uint32_t number = 1;
  std::string worker;
  std::string boot;
  /// How often its job had been retried by a user.
  std::size_t run = 0;
  TimePoint sent_at;
  TimePoint started_at = never;
  TimePoint ended_at = never;

  /// With what its checkpoint kept of earlier attempts.
  std::string output;
  std::string log;
  bool signalled = false;
  bool exited_zero = false;

  /// What its worker first reported.
  std::optional<Ending> ending;
  bool succeeded = false;
  Duration took{};

  /// The coordinator gave up its worker.
  bool cut_off = false;
  /// Its worker was told to drop it.
  bool dropped = false;
  /// The store has its result, or its setback.
  bool settled = false;

  [[nodiscard]] bool began() const { return started_at != never || ending; }
  /// By its own fault, so that it spends a retry.
  [[nodiscard]] bool failed() const {
    return ending && !succeeded && ending != Ending::interrupted && ending != Ending::worker_fault;
  }
};

struct CheckpointRecord {
  const AttemptRecord* attempt = nullptr;
  std::size_t output_size = 0;
  /// Rises in the order in which checkpoints were taken.
  std::uint64_t serial = 0;
  bool stored = false;

  [[nodiscard]] std::string output() const { return attempt->output.substr(0, output_size); }
};

struct TaskRecord {
  /// In the order in which they were sent.
  std::vector<AttemptRecord*> attempts;
  std::optional<TaskResult> result;
  /// As stored.
  std::optional<std::string> checkpoint;
  std::uint64_t acknowledged_checkpoint = 0;
};

struct JobRecord {
  JobPlan plan;
  TimePoint submitted_at;
  /// The highest `-j` that was ever asked for.
  std::optional<std::uint64_t> loosest_limit;
  /// As stored; empty until then.
  std::optional<JobStatus> status;
  /// When the end of each run was stored.
  std::vector<TimePoint> ends;
  std::size_t run = 0;
  bool removed = false;
  std::uint64_t succeeded = 0;
  std::uint64_t failed = 0;
  std::string feed_cursor;
  std::map<TaskId, TaskRecord> tasks;
  /// Those whose processes exist.
  std::set<Fence> running;

  [[nodiscard]] bool has_ended() const { return ends.size() > run; }
};

struct Ledger {
  std::map<JobId, JobRecord> jobs;
  std::map<Fence, AttemptRecord> attempts;
  /// By their bytes.
  std::map<std::string, CheckpointRecord> checkpoints;
  std::uint64_t workers_expired = 0;

  TaskRecord& task(TaskId id) { return jobs.at(id.job).tasks[id]; }
  [[nodiscard]] const StepSpec& spec_of(TaskId id) const { return jobs.at(id.job).plan.spec.steps.at(id.step); }
  [[nodiscard]] const Program& program_of(TaskId id) const { return jobs.at(id.job).plan.programs.at(id.step); }
};

}  // namespace dorami::sim
