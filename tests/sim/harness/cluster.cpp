#include "tests/sim/harness/cluster.hpp"

#include <algorithm>
#include <cstdlib>
#include <tuple>

#include "coordinator/store/recovery.hpp"

namespace dorami::sim {

std::uint64_t JobView::tasks_on(std::string_view worker) const {
  return static_cast<std::uint64_t>(std::ranges::count_if(
      record_->tasks, [&](const auto& task) { return task.second.result && task.second.result->worker == worker; }));
}

const TaskResult& JobView::result(TaskIndex index, StepIndex step) const {
  return record_->tasks.at({id_, step, index}).result.value();
}

std::vector<const AttemptRecord*> JobView::sent() const {
  std::vector<const AttemptRecord*> all;
  for (const auto& [id, task] : record_->tasks) all.insert(all.end(), task.attempts.begin(), task.attempts.end());
  std::ranges::sort(all, {}, &AttemptRecord::fence);
  return all;
}

std::vector<const AttemptRecord*> JobView::starts() const {
  std::vector<const AttemptRecord*> all = sent();
  std::erase_if(all, [](const AttemptRecord* attempt) { return attempt->started_at == never; });
  std::ranges::stable_sort(all, {}, &AttemptRecord::started_at);
  return all;
}

SimCluster::SimCluster(std::initializer_list<WorkerPlan> plans) : world(1) {
  world.tracing = std::getenv("DORAMI_SIM_TRACE") != nullptr;
  coordinator.start();
  for (const WorkerPlan& plan : plans) add(plan);
  pass(3s);
}

WorkerHost& SimCluster::add(WorkerPlan plan) {
  WorkerHost& host = workers.emplace_back(world, auditor, coordinator, std::move(plan));
  host.on_exit = [this, &host] { auditor.excuse(host.name(), never); };
  host.start();
  return host;
}

WorkerHost& SimCluster::operator[](std::string_view name) {
  const auto found = std::ranges::find(workers, name, &WorkerHost::name);
  expect(found != workers.end(), "the test names a worker that it has added");
  return *found;
}

JobView SimCluster::submit(JobPlan plan) {
  const JobId id = coordinator.submit(std::move(plan));
  return {id, auditor.ledger().jobs.at(id)};
}

void SimCluster::wait_until(const std::function<bool()>& done) {
  expect(world.run_until(done, 1h), "what the test waits for happens within an hour");
}

void SimCluster::wait_for(const JobView& job) {
  wait_until([&] { return job.has_ended(); });
}

JobView SimCluster::run(JobPlan plan) {
  const JobView job = submit(std::move(plan));
  wait_for(job);
  return job;
}

void SimCluster::warm_up(StepPlan plan) {
  run(plan.tasks(20));
  pass(5s);
}

JobStatus SimCluster::status(JobId job) {
  JobStatus status = status_of(read_summary(store, job));
  coordinator.core().add_live_counts(status);
  coordinator.core().add_active_tasks(status);
  return status;
}

WorkerStatus SimCluster::status(std::string_view worker) {
  const std::vector<WorkerStatus> all = coordinator.core().workers();
  const auto found = std::ranges::find(all, worker, &WorkerStatus::name);
  expect(found != all.end(), "the coordinator lists that worker");
  return *found;
}

void SimCluster::excuse(const WorkerHost& worker, Duration span) {
  // Once it is over, a dial may still have to time out, and then the coordinator's patience.
  auditor.excuse(worker.name(), now() + span + 12s);
}

void SimCluster::kill(WorkerHost& worker, Death death) {
  auditor.excuse(worker.name(), never);
  worker.kill(death);
}

void SimCluster::freeze(WorkerHost& worker, Duration span) {
  excuse(worker, span);
  worker.freeze();
  world.after(span, [&worker] { worker.thaw(); });
}

void SimCluster::cut_off(WorkerHost& worker, Duration span, std::initializer_list<Way> ways) {
  excuse(worker, span);
  for (const Way way : ways) {
    world.trace(worker.name(), way == Way::up ? "can't be heard" : "can't hear");
    worker.route.block(way);
  }
  world.after(span, [this, &worker] {
    world.trace(worker.name(), "has its network back");
    worker.route.unblock();
  });
}

void SimCluster::crash_coordinator(Duration downtime, Death death) {
  coordinator.kill(death);
  world.after(downtime, [this] { coordinator.start(); });
}

void SimCluster::freeze_coordinator(Duration span) {
  coordinator.freeze();
  world.after(span, [this] { coordinator.thaw(); });
}

}  // namespace dorami::sim
