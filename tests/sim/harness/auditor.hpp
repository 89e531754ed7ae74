#pragma once
#include <deque>
#include <map>
#include <string>
#include <utility>

#include "coordinator/core/effects.hpp"
#include "coordinator/store/job_history.hpp"
#include "tests/sim/harness/ledger.hpp"
#include "tests/sim/harness/world.hpp"
#include "worker/executor/effects.hpp"

namespace dorami::sim {

/// What the auditor knows of one worker process.
struct WorkerRecord {
  wire::Hello self;
  /// It has heard all that the coordinator had to say by then.
  TimePoint heard_as_of{};
  std::set<Fence> running;
  /// Its Finished reports on this link, with the Marks that cover them; 0 until one does.
  std::deque<std::pair<Fence, std::uint64_t>> unacknowledged;
};

/// Keeps the ledger, and checks Dorami's promises as each thing happens. It sees messages, processes and the store,
/// and nothing inside either core. Every function throws a Violation when a promise is broken.
class Auditor {
 public:
  Auditor(World& world, Reader& store) : world_(world), store_(store), history_(store) {}

  [[nodiscard]] const Ledger& ledger() const { return ledger_; }

  // auditor.cpp: users, links and processes.
  void submitted(JobId job, JobPlan plan);
  void cancelled(JobId job) { ledger_.jobs.at(job).keys_changed = true; }
  void changed(JobId job, const JobChange& change);
  /// Until then, the coordinator has a reason to give up that worker.
  void excuse(const std::string& worker, TimePoint until);
  void expired(const std::string& worker);
  /// This process claims that name, which cuts off any other that has it.
  void greeted(const std::string& worker, const std::string& boot);
  void coordinator_started();
  void assigned(const std::string& worker, const std::string& boot, const wire::Assign& assign);
  void worker_sent(WorkerRecord& worker, const wire::FromWorker& message);
  void worker_received(WorkerRecord& worker, const wire::ToWorker& message);

  void started(WorkerRecord& worker, const exec::Start& start);
  void loaded(Fence fence, const std::string& checkpoint);
  void printed(Fence fence, Stream stream, const std::string& bytes);
  void saving(Fence fence, const std::string& checkpoint);
  void saved(const std::string& checkpoint);
  void signalled(Fence fence);
  void exited(WorkerRecord& worker, Fence fence, bool with_zero);

  // auditor_steps.cpp: needs, spawns and keys.
  void spawned(Fence fence, SpawnRecord spawn);
  void read_input(Fence fence, const std::string& bytes);
  /// From now on a link's round trip may change by more than an interval, so no rate can be kept exactly.
  void excuse_rates() { rates_excused_ = true; }

  // auditor_store.cpp: what becomes durable.
  /// Call once the store has it.
  void committed(const core::Commit& commit);
  void removed(JobId job);

 private:
  void check_may_follow(const AttemptRecord& earlier, const AttemptRecord& later);
  void check_room(const WorkerRecord& worker, const AttemptRecord& attempt);
  void check_needs(const AttemptRecord& attempt);
  void check_input(AttemptRecord& attempt, const exec::Start& start);
  void check_key(const AttemptRecord& attempt);
  void accept_spawns(Fence fence, std::size_t count);
  static void count_own_tasks(JobRecord& job);
  static void check_counts(const JobRecord& job, const stored::Summary& summary);
  void check_not_superseded(const AttemptRecord& attempt);
  void accept_checkpoint(const std::string& bytes, CheckpointRecord& checkpoint);
  void follow_job(JobId id, JobRecord& job);
  void accept_piece(const StreamPiece& piece);
  void accept_setback(TaskId task, const Setback& setback);
  void accept_result(TaskId task, TaskResult result);
  void check_loss(TaskId task, const TaskResult& result);
  void check_retries(const AttemptRecord& attempt);
  void check_listing(JobId id, const JobRecord& job);
  std::string read_stream(TaskId task, Stream stream, const std::optional<Bytes>& inlined);

  World& world_;
  Reader& store_;
  JobHistory history_;
  Ledger ledger_;
  std::map<std::string, TimePoint> excused_until_;
  /// The highest that an earlier coordinator sent.
  Fence old_fences_{};
  bool rates_excused_ = false;
};

/// Throws a Violation that names the attempt.
void expect(bool holds, const char* promise, const AttemptRecord& attempt);

}  // namespace dorami::sim
