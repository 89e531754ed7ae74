#pragma once
#include <deque>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "tests/sim/harness/worker_host.hpp"

namespace dorami::sim {

/// What the ledger says of one job. It stays current, and lasts as long as its cluster.
class JobView {
 public:
  JobView(JobId id, const JobRecord& record) : id_(id), record_(&record) {}
  operator JobId() const { return id_; }

  [[nodiscard]] bool has_ended() const { return record_->has_ended(); }
  [[nodiscard]] JobState state() const { return record_->status.value().state; }
  [[nodiscard]] bool succeeded() const { return has_ended() && state() == JobState::succeeded; }
  /// Tasks whose results are stored.
  [[nodiscard]] std::uint64_t done() const { return record_->succeeded + record_->failed; }
  [[nodiscard]] std::uint64_t running() const { return record_->running.size(); }
  [[nodiscard]] std::uint64_t tasks_on(std::string_view worker) const;
  [[nodiscard]] const TaskResult& result(TaskIndex index = 0, StepIndex step = 0) const;
  [[nodiscard]] const TaskCounts& counts() const { return record_->status.value().tasks; }
  /// Every attempt that was sent, and those that started, in that order.
  [[nodiscard]] std::vector<const AttemptRecord*> sent() const;
  [[nodiscard]] std::vector<const AttemptRecord*> starts() const;
  /// From its submission until its end was stored.
  [[nodiscard]] Duration latency() const { return record_->ends.at(0) - record_->submitted_at; }

 private:
  JobId id_;
  const JobRecord* record_;
};

/// A coordinator and its workers in virtual time, with every promise checked after every event.
class SimCluster {
 public:
  /// Starts them, and waits until their links are measured.
  SimCluster(std::initializer_list<WorkerPlan> plans);
  /// Starts nothing.
  explicit SimCluster(std::uint64_t seed) : world(seed) {}

  WorkerHost& add(WorkerPlan plan);
  WorkerHost& operator[](std::string_view name);
  [[nodiscard]] TimePoint now() const { return world.now(); }

  JobView submit(JobPlan plan);
  /// These throw a Violation if it takes over an hour.
  void wait_until(const std::function<bool()>& done);
  void wait_for(const JobView& job);
  JobView run(JobPlan plan);
  void pass(Duration span) { world.run_for(span); }
  /// Teaches the coordinator that command's duration, and then lets the cluster come to rest.
  void warm_up(StepPlan plan);

  /// As a user would be shown them.
  JobStatus status(JobId job);
  WorkerStatus status(std::string_view worker);

  /// A worker may be given up only while this, or `kill`, says that something is wrong with it.
  void excuse(const WorkerHost& worker, Duration span);
  void kill(WorkerHost& worker, Death death = Death::noticed);
  void freeze(WorkerHost& worker, Duration span);
  void cut_off(WorkerHost& worker, Duration span, std::initializer_list<Way> ways = {Way::up, Way::down});
  /// The coordinator comes back after `downtime`.
  void crash_coordinator(Duration downtime, Death death = Death::noticed);
  void freeze_coordinator(Duration span);

  World world;
  MemoryStore store;
  Auditor auditor{world, store};
  CoordinatorHost coordinator{world, store, auditor};
  std::deque<WorkerHost> workers;
};

}  // namespace dorami::sim
