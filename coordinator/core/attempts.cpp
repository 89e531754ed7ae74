#include "coordinator/core/attempts.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "coordinator/core/jobs.hpp"
#include "coordinator/core/queues.hpp"
#include "serialization/codec.hpp"
#include "serialization/keys.hpp"

namespace dorami::core {
namespace {

/// Doubles up to ten minutes, and adds up to half again so that tasks that failed together come back apart.
Duration backoff_after(const StepSpec& spec, std::uint32_t failures, Fence fence) {
  const Duration longest = std::max<Duration>(spec.backoff, 10min);
  Duration wait = spec.backoff;
  for (std::uint32_t doubling = 1; doubling < std::min(failures, 32U) && wait < longest; ++doubling) wait *= 2;
  const std::uint64_t scrambled = number(fence) * 0x9e3779b97f4a7c15 >> 54;
  return scaled(std::min(wait, longest), 1 + static_cast<double>(scrambled) / 2048);
}

void requeue_strays_step(State& state, TaskId task) {
  Job* job = state.live_job(task.job);
  if (job == nullptr) return;
  if (task.step < job->steps.size()) requeue(state, job->steps[task.step]);
}

void remove_stray(State& state, const Flight& flight) {
  const auto strays = state.strays.find(flight.task.job);
  if (strays == state.strays.end()) return;
  strays->second.erase(flight.fence);
  if (strays->second.empty()) state.strays.erase(strays);
  requeue_strays_step(state, flight.task);
}

/// The task waits again once the next commit is done, so that a restart never finds two valid attempts of it.
void park(State& state, Step& step, TaskIndex index, Duration backoff = {}) {
  state.after_next_commit.emplace_back(Release{state.now + backoff, step.id_of(index), step.job->summary.floor});
  requeue(state, step);
}

stored::History& close_attempt(Step& step, const Flight& flight) {
  stored::History& history = step.tasks[flight.task.index].history;
  history.attempts = flight.attempt;
  history.holder.reset();
  history.worker.clear();
  history.retry_at.reset();
  return history;
}

void set_back(State& state, const Flight& flight, const std::string& worker, std::string error, Duration backoff = {}) {
  Step& step = *flight.step;
  write_history(state, step, flight.task.index);
  step.job->add_to_feed(stored::SetbackEntry{step.index, flight.task.index, flight.attempt, worker, std::move(error)},
                        state.batch);
  state.unflushed.insert(step.job->id());
  park(state, step, flight.task.index, backoff);
}

stored::Content content_of(std::vector<stored::Segment> kept, Fence fence, wire::Tail tail) {
  std::erase_if(kept, [&](const stored::Segment& segment) { return segment.fence == fence; });
  if (tail.offset > 0) kept.push_back({fence, tail.offset});
  return {std::move(kept), std::move(tail.bytes)};
}

void end_task(State& state, const Flight& flight, stored::Result result) {
  Step& step = *flight.step;
  result.index = flight.task.index;
  result.attempts = flight.attempt;
  if (!result.succeeded()) {
    ++state.effects.tally.failed;
    // For `retry`, which counts on from here and starts from the checkpoint.
    close_attempt(step, flight);
    write_history(state, step, result.index);
  } else {
    ++state.effects.tally.succeeded;
    if (const Task* task = step.find(result.index)) {
      state.batch.emplace_back(Erase{keys::only(keys::history(flight.task))});
      if (task->history.has_checkpoint) state.batch.emplace_back(Erase{keys::only(keys::checkpoint(flight.task))});
    }
  }
  step.tasks.erase(result.index);
  step.job->add_result(step, std::move(result));
  state.unflushed.insert(step.job->id());
  end_job_if_done(state, step);
  requeue(state, step);
}

void learn_from(State& state, Worker& worker, const Step& step, const wire::Finished& report) {
  if (report.succeeded()) {
    const std::uint32_t failures_before = worker.doubts.add_success(*step.profile);
    step.profile->add_success(worker.id, worker.pace, report.took, report.output.end() + report.log.end(),
                              failures_before, state.now);
  } else if (report.ending == Ending::worker_fault) {
    if (state.now >= worker.doubts.rests_until())
      state.warn(fmt::format("worker {} rests: {}", worker.name(), report.error));
    worker.doubts.add_fault(report.error, state.now);
    recall(state, worker, [](const Flight&) { return true; });
  } else if (report.ending != Ending::interrupted && worker.doubts.add_failure(step.profile, state.now)) {
    recall(state, worker, [&](const Flight& flight) { return flight.step->profile == step.profile; });
  }
}

void count_start(State& state, const Flight& flight, Duration ago) {
  const Task* task = flight.step->find(flight.task.index);
  if (task != nullptr && task->history.has_checkpoint && task->history.holder != flight.fence) {
    ++state.effects.tally.resumes;
  }
  if (flight.attempt == 1) {
    state.effects.tally.waits.push_back(std::max(state.now - ago - flight.step->job->arrived_at, Duration{}));
  }
}

}  // namespace

stored::History& claim_task(State& state, const Worker& worker, const Flight& flight) {
  stored::History& history = flight.step->tasks[flight.task.index].history;
  history.attempts = flight.attempt - 1;
  history.holder = flight.fence;
  history.worker = worker.name();
  history.floor = state.next_fence;
  history.retry_at.reset();
  return history;
}

void write_history(State& state, Step& step, TaskIndex index) {
  stored::History& history = step.tasks.at(index).history;
  history.floor = state.next_fence;
  state.batch.emplace_back(Put{keys::history(step.id_of(index)), encode(history)});
}

void start_attempt(State& state, Worker& worker, Fence fence, Duration ago) {
  if (!worker.queued.contains(fence)) return;
  Flight flight = worker.remove(fence);
  flight.started = true;
  flight.recalled = false;
  flight.started_at = std::max(flight.sent_at, state.now - worker.rtt - ago);
  worker.add(flight);
  if (flight.step != nullptr) count_start(state, flight, ago + worker.rtt / 2);
}

void finish_attempt(State& state, Worker& worker, wire::Finished report) {
  if (worker.find(report.fence) == nullptr) return;
  const Flight flight = worker.remove(report.fence);
  if (flight.step == nullptr) return remove_stray(state, flight);
  Step& step = *flight.step;
  if (!flight.started) count_start(state, flight, report.took + worker.rtt / 2);
  step.job->served_at = state.now;
  state.effects.tally.durations.push_back(report.took);
  learn_from(state, worker, step, report);

  if (report.ending == Ending::interrupted || report.ending == Ending::worker_fault) {
    if (step.spec->on_lost == OnLost::resume) {
      close_attempt(step, flight);
      return set_back(state, flight, worker.name(), std::move(report.error));
    }
  } else if (!report.succeeded()) {
    stored::History& history = close_attempt(step, flight);
    if (++history.failures <= step.spec->retries) {
      ++state.effects.tally.retries;
      const Duration backoff = backoff_after(*step.spec, history.failures, flight.fence);
      history.retry_at = state.wall + backoff;
      Task& task = *step.find(flight.task.index);
      task.failed_on = worker.id;
      task.shun_until = state.now + backoff + 2s;
      return set_back(state, flight, worker.name(), std::move(report.error), backoff);
    }
  }
  const Task* task = step.find(flight.task.index);
  end_task(state, flight,
           {.ending = report.ending,
            .exit_code = report.exit_code,
            .worker = worker.name(),
            .took = report.took,
            .output = content_of(task != nullptr ? task->history.kept : std::vector<stored::Segment>{}, flight.fence,
                                 std::move(report.output)),
            .log = content_of({}, flight.fence, std::move(report.log)),
            .error = std::move(report.error)});
}

void give_back(State& state, Worker& worker, Fence fence) {
  if (worker.find(fence) == nullptr) return;
  const Flight flight = worker.remove(fence);
  if (flight.step == nullptr) return remove_stray(state, flight);
  Step& step = *flight.step;
  if (Task* task = step.find(flight.task.index); task != nullptr && task->history.holder == fence) {
    task->history.holder.reset();
    task->history.worker.clear();
    write_history(state, step, flight.task.index);
    return park(state, step, flight.task.index);
  }
  step.add_waiting(flight.task.index);
  requeue(state, step);
}

void lose_attempt(State& state, const Flight& flight, const std::string& worker, const std::string& why) {
  if (flight.step == nullptr) return remove_stray(state, flight);
  Step& step = *flight.step;
  const bool at_most_once = step.spec->on_lost == OnLost::fail;
  if (!flight.started && !at_most_once) return park(state, step, flight.task.index);

  ++state.effects.tally.losses;
  stored::History& history = close_attempt(step, flight);
  std::string error = fmt::format("worker {} was lost: {}", worker, why);
  if (!at_most_once && ++history.losses < limits::losses) {
    // If the worker comes back before the task has gone elsewhere, the attempt may go on.
    history.holder = flight.fence;
    return set_back(state, flight, worker, std::move(error));
  }
  error += at_most_once
               ? "; the task may have run, and on_lost is fail"
               : fmt::format("; the task was lost {} times with no new checkpoint, so it may be what kills its workers",
                             history.losses);
  end_task(state, flight,
           {.ending = Ending::lost, .worker = worker, .output = {history.kept}, .error = std::move(error)});
}

void add_stray(State& state, const Flight& flight) {
  state.strays[flight.task.job][flight.fence] = flight.task.step;
  requeue_strays_step(state, flight.task);
}

void release(State& state, const Release& parked) {
  Job* job = state.live_job(parked.task.job);
  if (job == nullptr || job->summary.floor != parked.round) return;
  if (parked.not_before > state.now) {
    state.backoffs.insert(parked);
    return;
  }
  Step& step = job->steps[parked.task.step];
  step.add_waiting(parked.task.index);
  requeue(state, step);
}

void resume_backoffs(State& state, Step& step) {
  std::erase_if(step.again, [&](TaskIndex index) {
    const stored::History& history = step.tasks.at(index).history;
    if (!history.retry_at || *history.retry_at <= state.wall) return false;
    const Duration whole = backoff_after(*step.spec, history.failures, history.floor);
    const TimePoint end = state.now + std::min(*history.retry_at - state.wall, whole);
    state.backoffs.insert({end, step.id_of(index), step.job->summary.floor});
    return true;
  });
  requeue(state, step);
}

}  // namespace dorami::core
