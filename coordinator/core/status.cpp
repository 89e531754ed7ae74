#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "coordinator/core/state.hpp"

/// What the core tells users of itself.
namespace dorami::core {
namespace {

constexpr std::size_t most_active_listed = 100;

double milliseconds(Duration span) { return static_cast<double>(span.count()) / 1000; }

std::string describe(const Requirement& requirement) {
  std::string text;
  const auto add = [&](const std::string& part) { text += (text.empty() ? "" : " and ") + part; };
  if (!requirement.region.empty()) add("region " + requirement.region);
  for (const auto& [key, value] : requirement.labels) add(fmt::format("label {}={}", key, value));
  for (const auto& [name, amount] : requirement.resources) add(fmt::format("resource {}={}", name, amount));
  return text;
}

std::optional<std::string> why_unplaceable(const State& state, const Requirement& requirement) {
  bool any_connected = false;
  bool any_draining = false;
  std::optional<std::string> unreached;
  for (const auto& [name, worker] : state.fleet.by_name()) {
    if (!worker.has_link()) continue;
    any_connected = true;
    if (!requirement.is_met_by(worker)) continue;
    if (worker.draining) {
      any_draining = true;
      continue;
    }
    const auto reach = worker.reach.find(requirement.near);
    // It has only just joined, or has yet to time the target.
    if (reach == worker.reach.end() || !reach->second.probed || reach->second.probed->took) return std::nullopt;
    unreached = fmt::format("no worker can reach {}; {} says: {}", requirement.near, name, reach->second.probed->error);
  }
  if (unreached) return unreached;
  if (any_draining) return "every worker that could run it is draining";
  const std::string needs = describe(requirement);
  if (any_connected) return "no connected worker has " + needs;
  return needs.empty() ? "no worker is connected" : "no worker is connected; it needs one with " + needs;
}

std::optional<std::string> why_waiting(const State& state, const Job& job) {
  if (state.settings.disk_full) return "the coordinator's disk is full";
  if (job.summary.state != JobState::running) return std::nullopt;
  if (job.inherited && !state.awaited.empty()) return "waiting for workers to report after the coordinator's restart";
  for (const auto& [id, lane] : job.lanes) {
    if (lane.ready.empty()) continue;
    const Pool& pool = *lane.pool;
    if (pool.members.empty()) return why_unplaceable(state, *pool.requirement);
    const auto rests = [&](const Worker* worker) { return state.now < worker->doubts.rests_until(); };
    if (std::ranges::all_of(pool.members, rests)) {
      const Worker& worker = **pool.members.begin();
      return fmt::format("worker {} can't run tasks: {}", worker.name(), worker.doubts.reason().value_or("it failed"));
    }
  }
  return std::nullopt;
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
  if (const auto rtt = worker.link_estimate.rtt(); rtt && worker.has_link()) status.rtt_ms = milliseconds(*rtt);
  if (worker.presence == Presence::lost) {
    status.state = WorkerState::lost;
    status.reason = worker.why_lost;
  } else if (worker.presence == Presence::away) {
    status.state = WorkerState::suspect;
    status.reason = "it is not connected, and may yet come back";
  } else if (worker.draining) {
    status.state = WorkerState::draining;
  } else if ((status.reason = worker.doubts.reason())) {
    status.state = WorkerState::suspect;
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
  if (status.tasks.waiting > 0 || state_->settings.disk_full) status.reason = why_waiting(*state_, *job);
}

void Core::add_active_tasks(JobStatus& status) const {
  const Job* job = state_->live_job(status.id);
  if (job == nullptr || has_ended(status.state)) return;
  for (const WorkerId id : job->workers) {
    const Worker* worker = state_->fleet.find(id);
    if (worker == nullptr) continue;
    for (const auto& [fence, flight] : worker->running) {
      if (flight.step == nullptr || flight.step->job != job || status.active.size() == most_active_listed) continue;
      const bool reports = flight.progress.done > 0 || flight.progress.total > 0;
      status.active.push_back({flight.step->spec->name, flight.task.index, flight.attempt, worker->name(),
                               milliseconds(std::max(state_->now - flight.started_at - worker->rtt / 2, Duration{})),
                               reports ? std::optional(flight.progress) : std::nullopt});
    }
  }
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
