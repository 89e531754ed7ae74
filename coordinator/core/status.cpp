#include <algorithm>

#include "coordinator/core/attempts.hpp"
#include "coordinator/core/reasons.hpp"

/// What the core tells users of itself.
namespace dorami::core {
namespace {

constexpr std::size_t most_active_listed = 100;

/// Calls `visit(worker, flight)` for each running attempt of a job, until it returns false.
template <class Visit>
void for_each_running(State& state, JobId id, Visit visit) {
  const Job* job = state.live_job(id);
  if (job == nullptr) return;
  for (const WorkerId holder : job->workers) {
    const Worker* worker = state.fleet.find(holder);
    if (worker == nullptr) continue;
    for (const auto& [fence, flight] : worker->running) {
      if (flight.step != nullptr && flight.step->job == job && !visit(*worker, flight)) return;
    }
  }
}

WorkerStatus status_of(const Worker& worker) {
  WorkerStatus status{.name = worker.name(),
                      .region = worker.member.region,
                      .slots = worker.slots,
                      .running = std::min(worker.slots, static_cast<std::uint32_t>(worker.running.size())),
                      .queued = static_cast<std::uint32_t>(worker.queued.size()),
                      .labels = worker.labels,
                      .resources = worker.resources,
                      .version = worker.version};
  if (const auto rtt = worker.link_estimate.rtt(); rtt && worker.has_link()) status.rtt_ms = in_ms(*rtt);
  if (worker.presence == Presence::lost) {
    status.state = WorkerState::lost;
    status.reason = worker.why_lost;
  } else if (worker.presence == Presence::away) {
    status.state = WorkerState::suspect;
    status.reason = "it is not connected, and may yet come back";
  } else if (worker.draining) {
    status.state = WorkerState::draining;
  } else if (auto doubt = worker.doubts.reason()) {
    status.state = WorkerState::suspect;
    status.reason = std::move(doubt);
  }
  return status;
}

}  // namespace

void Core::add_live_counts(JobStatus& status) const {
  const Job* job = state_->live_job(status.id);
  if (job == nullptr || has_ended(status.state)) return;
  status.tasks.running = std::min(job->running, status.tasks.waiting);
  status.tasks.waiting -= status.tasks.running;
  if (job->progress.done > 0 || job->progress.total > 0) status.progress = job->progress;
  if (status.tasks.waiting > 0 || state_->settings.disk_full) status.reason = why_job_waits(*state_, *job);
}

void Core::add_active_tasks(JobStatus& status) const {
  if (has_ended(status.state)) return;
  for_each_running(*state_, status.id, [&](const Worker& worker, const Flight& flight) {
    const bool reports = flight.progress.done > 0 || flight.progress.total > 0;
    status.active.push_back({flight.step->spec->name, flight.task.index, flight.attempt, worker.name(),
                             in_ms(std::max(state_->now - flight.started_at - worker.rtt / 2, Duration{})),
                             reports ? std::optional(flight.progress) : std::nullopt});
    return status.active.size() < most_active_listed;
  });
}

std::map<StepIndex, std::uint64_t> Core::running_by_step(JobId id) const {
  std::map<StepIndex, std::uint64_t> counts;
  for_each_running(*state_, id, [&](const Worker&, const Flight& flight) {
    ++counts[flight.task.step];
    return true;
  });
  return counts;
}

std::vector<AttemptView> Core::running_attempts(JobId id, std::size_t most) const {
  std::vector<AttemptView> attempts;
  for_each_running(*state_, id, [&](const Worker& worker, const Flight& flight) {
    const stored::Timing timing = timing_of(*state_, flight, worker.rtt);
    attempts.push_back({flight.step->spec->name, flight.task.index, flight.attempt, worker.name(),
                        AttemptState::running, in_ms(timing.sent), in_ms(timing.started), in_ms(timing.ended),
                        in_ms(timing.ended), timing.resumed});
    return attempts.size() < most;
  });
  return attempts;
}

std::vector<WorkerStatus> Core::workers() const {
  std::vector<WorkerStatus> all;
  all.reserve(state_->fleet.by_name().size());
  for (const auto& [name, worker] : state_->fleet.by_name()) all.push_back(status_of(worker));
  return all;
}

Backlog Core::backlog() const {
  Backlog backlog;
  for (const auto& [id, job] : state_->jobs) {
    if (job.has_ended()) continue;
    const std::uint64_t waiting = job.summary.unended() - job.running;
    ++backlog.jobs;
    backlog.waiting += waiting;
    backlog.running += job.running;
    if (waiting > 0 && job.summary.state == JobState::running) {
      backlog.oldest = std::max(backlog.oldest, state_->now - job.arrived_at);
    }
  }
  return backlog;
}

}  // namespace dorami::core
