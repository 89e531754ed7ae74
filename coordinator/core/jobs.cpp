#include "coordinator/core/jobs.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "coordinator/core/attempts.hpp"
#include "coordinator/core/events.hpp"
#include "coordinator/core/key_limits.hpp"
#include "coordinator/core/queues.hpp"
#include "coordinator/core/workflow.hpp"
#include "serialization/codec.hpp"
#include "serialization/keys.hpp"

namespace dorami::core {
namespace {

template <class Visit>
void for_each_worker(State& state, const Job& job, Visit visit) {
  for (const WorkerId id : job.workers) {
    if (Worker* worker = state.fleet.find(id)) visit(*worker);
  }
}

bool belongs_to(const Flight& flight, const Job& job) { return flight.step != nullptr && flight.step->job == &job; }

void recall_job(State& state, const Job& job) {
  for_each_worker(state, job, [&](Worker& worker) {
    recall(state, worker, [&](const Flight& flight) { return belongs_to(flight, job); });
  });
}

std::optional<Error> refuse_if_crowded(const State& state) {
  if (state.jobs.size() < limits::live_jobs) return std::nullopt;
  return Error(Fault::unavailable, fmt::format("{} jobs are unfinished, which is the limit: wait for some, or put many "
                                               "inputs in one job",
                                               limits::live_jobs));
}

Job& add_job(State& state, stored::Job&& stored) {
  const JobId id = stored.summary.id;
  const auto [entry, is_new] = state.jobs.try_emplace(id, std::move(stored));
  invariant(is_new, "a job is added once");
  Job& job = entry->second;
  job.arrived_at = job.served_at = state.now;
  enter_queues(state, job);
  begin_workflow(state, job);
  return job;
}

void open_after_commit(State& state, Job& job) {
  state.batch.emplace_back(Put{keys::active(job.id()), {}});
  state.unflushed.insert(job.id());
  state.after_next_commit.emplace_back(OpenJob{job.id()});
  // A batch counts as one arrival: it is the stream of separate jobs that makes queues grow.
  for (auto& [pool, lane] : job.lanes) {
    if (lane.ready.empty()) continue;
    const Profile& profile = *job.steps[lane.ready.begin()->step].profile;
    if (profile.is_known()) lane.pool->arrivals.add(profile.duration_at(Pace{}), state.now);
  }
  end_job_if_done(state, job.steps.front());
}

/// Puts a task whose history names its attempt back on its worker.
void restore_task(State& state, Step& step, TaskIndex index) {
  const stored::History history = step.tasks.at(index).history;
  if (!history.holder || history.worker.empty()) return;
  step.remove_waiting(index);
  const Flight flight{.fence = *history.holder,
                      .task = step.id_of(index),
                      .step = &step,
                      .attempt = history.attempts + 1,
                      .sent_at = state.now,
                      .started_at = state.now,
                      .started = true};
  if (Worker* worker = state.fleet.find(history.worker)) {
    worker->add(flight);
    step.job->workers.insert(worker->id);
  } else {
    lose_attempt(state, flight, history.worker, "the store was restored from a backup");
  }
}

void drop_flights(State& state, Job& job, Worker& worker) {
  wire::Drop drop;
  for (Flights* flights : {&worker.running, &worker.queued}) {
    for (auto& entry : *flights) {
      Flight& flight = entry.second;
      if (!belongs_to(flight, job)) continue;
      if (flight.started) {
        flight.step->tasks[flight.task.index].history.attempts = flight.attempt;
        write_history(state, *flight.step, flight.task.index);
      }
      worker.amend(flight, [&] { flight.step = nullptr; });
      add_stray(state, flight);
      drop.fences.push_back(flight.fence);
    }
  }
  if (drop.fences.empty()) return;
  state.send_after_commit(worker, std::move(drop));
  state.fleet.mark_changed(worker);
}

}  // namespace

std::optional<Error> submit_job(State& state, JobId id, stored::Definition definition, std::string idempotency_key) {
  if (auto error = refuse_if_crowded(state)) return error;
  const JobSpec& spec = definition.spec;
  stored::Summary summary{.id = id,
                          .name = spec.name,
                          .priority = spec.priority,
                          .limit = spec.limit,
                          .submitted_at = state.wall,
                          .idempotency_key = std::move(idempotency_key)};
  for (const StepSpec& step : spec.steps) summary.total += step.task_count();
  state.batch.emplace_back(Put{keys::definition(id), encode(definition)});
  Job& job = add_job(state, {std::move(definition), std::move(summary)});
  announce(state, EventType::job_submitted, job, job.summary.name);
  open_after_commit(state, job);
  return std::nullopt;
}

std::optional<Error> retry_job(State& state, stored::Job stored) {
  stored::Summary& summary = stored.summary;
  if (summary.failed == 0 && summary.unended() == 0) return std::nullopt;
  if (auto error = refuse_if_crowded(state)) return error;
  for (auto& [page, outcomes] : stored.outcomes) {
    if (outcomes.failed.empty()) continue;
    outcomes.failed.clear();
    state.batch.emplace_back(Put{keys::outcomes(summary.id, page.first, page.second), encode(outcomes)});
  }
  for (auto& [index, record] : stored.steps) {
    record.skipped = record.sealed = false;
    state.batch.emplace_back(Put{keys::step(summary.id, index), encode(record)});
  }
  summary.state = JobState::running;
  summary.failed = summary.skipped = 0;
  summary.ended_at.reset();
  summary.reason.reset();
  summary.floor = state.take_fences(1) + 1;
  Job& job = add_job(state, std::move(stored));
  job.inherited = true;
  for (Step& step : job.steps) {
    std::swap(step.retried, step.entrance());
    requeue(state, step);
  }
  announce(state, EventType::job_retried, job);
  open_after_commit(state, job);
  return std::nullopt;
}

void inherit_job(State& state, stored::Job stored) {
  Job& job = add_job(state, std::move(stored));
  job.arrived_at = state.now - std::max(state.wall - job.summary.submitted_at, Duration{});
  job.durable = job.inherited = true;
  for (Step& step : job.steps) {
    for (auto next = step.tasks.begin(); next != step.tasks.end() && !job.has_ended();) {
      // It may end the task.
      restore_task(state, step, (next++)->first);
    }
    requeue(state, step);
  }
}

void end_recovery(State& state) {
  state.recovering = false;
  assume_recent_starts(state);
  for (auto& [id, job] : state.jobs) {
    if (!job.inherited || job.has_ended()) continue;
    for (Step& step : job.steps) resume_backoffs(state, step);
  }
}

void end_job_if_done(State& state, Step& step) {
  end_step_if_done(state, step);
  Job& job = *step.job;
  stored::Summary& summary = job.summary;
  const auto reached = [](std::optional<std::uint64_t> most, std::uint64_t failed) { return most && failed >= *most; };
  if (summary.unended() == 0) {
    end_job(state, job, summary.failed > 0 ? JobState::failed : JobState::succeeded);
  } else if (reached(job.definition.spec.max_fails, summary.failed) || reached(step.spec->max_fails, step.failed)) {
    summary.reason = fmt::format("gave up after {} failed, as max_fails says", summary.failed);
    end_job(state, job, JobState::failed);
  }
}

void end_job(State& state, Job& job, JobState outcome) {
  stored::Summary& summary = job.summary;
  summary.state = outcome;
  summary.ended_at = state.wall;
  state.effects.tally.cancelled += summary.unended();
  state.effects.tally.jobs_ended.push_back(outcome);
  announce(state,
           outcome == JobState::succeeded ? EventType::job_succeeded
           : outcome == JobState::failed  ? EventType::job_failed
                                          : EventType::job_cancelled,
           job, summary.reason.value_or(""));
  state.batch.emplace_back(Erase{keys::only(keys::active(job.id()))});
  state.unflushed.insert(job.id());
  for (Step& step : job.steps) leave_keys(state, step);
  leave_queues(job);
  for_each_worker(state, job, [&](Worker& worker) {
    if (job.in_flight > 0) drop_flights(state, job, worker);
    worker.orders.erase(job.id());
    state.send_after_commit(worker, wire::Forget{job.id()});
  });
  invariant(job.in_flight == 0, "a job knows every worker that holds its attempts");
  state.after_next_commit.emplace_back(RetireJob{job.id()});
}

void pause_job(State& state, Job& job) {
  if (job.summary.state != JobState::paused) announce(state, EventType::job_paused, job);
  job.summary.state = JobState::paused;
  state.unflushed.insert(job.id());
  recall_job(state, job);
  requeue(state, job);
}

void resume_job(State& state, Job& job) {
  if (job.summary.state != JobState::paused) return;
  announce(state, EventType::job_resumed, job);
  job.summary.state = JobState::running;
  job.served_at = state.now;
  state.unflushed.insert(job.id());
  requeue(state, job);
}

void change_job(State& state, Job& job, const JobChange& change) {
  stored::Summary& summary = job.summary;
  if (change.priority) {
    summary.priority = *change.priority;
    for_each_worker(state, job, [&](Worker& worker) {
      for (auto& entry : worker.queued) {
        Flight& flight = entry.second;
        if (belongs_to(flight, job))
          worker.amend(flight, [&] { flight.level = flight.step->priority() + flight.boost; });
      }
      if (worker.orders.contains(job.id())) state.send(worker, wire::Reprioritise{job.id(), summary.priority});
    });
  }
  if (change.limit) {
    summary.limit = *change.limit > 0 ? change.limit : std::nullopt;
    if (summary.limit && job.in_flight > *summary.limit) recall_job(state, job);
  }
  if (change.key_limit || change.key_interval) {
    if (change.key_limit) summary.key_limit = change.key_limit;
    if (change.key_interval) summary.key_interval = change.key_interval;
    // What was sent ahead went under the old limits.
    recall_job(state, job);
    for (const Step& step : job.steps) {
      if (change.key_interval == Duration{}) lift_holds(step);
      review_keys(state, step);
    }
  }
  announce(
      state, EventType::job_changed, job,
      fmt::format("priority {}, limit {}", summary.priority, summary.limit ? std::to_string(*summary.limit) : "none"));
  state.unflushed.insert(job.id());
  requeue(state, job);
}

}  // namespace dorami::core
