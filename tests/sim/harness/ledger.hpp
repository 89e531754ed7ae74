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

struct SpawnRecord {
  StepIndex step = 0;
  std::string input;
};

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
  std::optional<std::string> key;
  std::uint32_t depth = 0;
  std::vector<SpawnRecord> spawns;
  /// How many of those a checkpoint or its success has made real.
  std::size_t spawns_accepted = 0;
  bool signalled = false;
  bool exited_zero = false;

  /// What its worker first reported.
  std::optional<Ending> ending;
  bool succeeded = false;
  bool asked_to_wait = false;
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
    return ending && !succeeded && !asked_to_wait && ending != Ending::interrupted && ending != Ending::worker_fault;
  }
};

struct CheckpointRecord {
  const AttemptRecord* attempt = nullptr;
  std::size_t output_size = 0;
  /// Rises in the order in which checkpoints were taken.
  std::uint64_t serial = 0;
  std::size_t spawns = 0;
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

/// The tasks that a step should have, worked out apart from the coordinator.
struct StepRecord {
  std::uint64_t tasks = 0;
  std::uint64_t succeeded = 0;
  std::uint64_t failed = 0;
  /// With `dedup`: the values of its tasks, and the task that ran each.
  std::set<std::string> values;
  std::map<std::string, TaskIndex> ran;
  /// The depth of each input that an accepted attempt spawned.
  std::map<std::string, std::uint32_t> spawned;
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
  std::vector<StepRecord> steps;
  /// A user has changed the limits of its keys, or ended them by a cancel.
  bool keys_changed = false;

  [[nodiscard]] bool has_ended() const { return ends.size() > run; }
};

struct Ledger {
  std::map<JobId, JobRecord> jobs;
  std::map<Fence, AttemptRecord> attempts;
  /// By their bytes.
  std::map<std::string, CheckpointRecord> checkpoints;
  std::uint64_t workers_expired = 0;
  /// For each key, the attempts that have started, in order.
  std::map<std::string, std::vector<const AttemptRecord*>> starts_by_key;

  TaskRecord& task(TaskId id) { return jobs.at(id.job).tasks[id]; }
  [[nodiscard]] const StepSpec& spec_of(TaskId id) const { return jobs.at(id.job).plan.spec.steps.at(id.step); }
  [[nodiscard]] const Program& program_of(TaskId id) const { return jobs.at(id.job).plan.programs.at(id.step); }
};

}  // namespace dorami::sim
