#include "coordinator/core/attempts.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "coordinator/core/events.hpp"
#include "coordinator/core/jobs.hpp"
#include "coordinator/core/key_limits.hpp"
#include "coordinator/core/queues.hpp"
#include "coordinator/core/spawning.hpp"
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
  history.retry_after.reset();
  history.key.reset();
  return history;
}

/// The worker that an attempt ran on, as far as its record goes.
struct Runner {
  const std::string& name;
  Duration rtt{};
};

void set_back(State& state, const Flight& flight, Runner runner, std::string error, Duration backoff = {}) {
  Step& step = *flight.step;
  write_history(state, step, flight.task.index);
  announce(state, EventType::task_set_back, flight, runner.name, error);
  step.job->add_to_feed(stored::SetbackEntry{step.index, flight.task.index, flight.attempt, runner.name,
                                             std::move(error), timing_of(state, flight, runner.rtt)},
                        state.batch);
  state.unflushed.insert(step.job->id());
  park(state, step, flight.task.index, backoff);
}

stored::Content content_of(std::vector<stored::Segment> kept, Fence fence, wire::Tail tail) {
  std::erase_if(kept, [&](const stored::Segment& segment) { return segment.fence == fence; });
  if (tail.offset > 0) kept.push_back({fence, tail.offset});
  return {std::move(kept), std::move(tail.bytes)};
}

void end_task(State& state, const Flight& flight, Runner runner, stored::Result result) {
  Step& step = *flight.step;
  result.index = flight.task.index;
  result.attempts = flight.attempt;
  result.worker = runner.name;
  result.timing = timing_of(state, flight, runner.rtt);
  announce(state, result.succeeded() ? EventType::task_succeeded : EventType::task_failed, flight, runner.name,
           result.error);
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
  } else if (report.ending != Ending::interrupted && !report.retry_after &&
             worker.doubts.add_failure(step.profile, state.now)) {
    recall(state, worker, [&](const Flight& flight) { return flight.step->profile == step.profile; });
  }
}

void count_start(State& state, const Worker& worker, const Flight& flight, Duration ago) {
  announce(state, EventType::task_started, flight, worker.name(), flight.resumes ? "from a checkpoint" : "");
  const Task* task = flight.step->find(flight.task.index);
  if (task != nullptr && task->history.has_checkpoint && task->history.holder != flight.fence) {
    ++state.effects.tally.resumes;
  }
  if (flight.attempt == 1) {
    state.effects.tally.waits.push_back(std::max(state.now - ago - flight.step->job->arrived_at, Duration{}));
  }
}

/// Blames a loss on its task. Returns false if that has ended the task.
bool survives_loss(State& state, const Flight& flight, Runner runner, std::string& error) {
  ++state.effects.tally.losses;
  stored::History& history = close_attempt(*flight.step, flight);
  const bool at_most_once = flight.step->spec->on_lost == OnLost::fail;
  if (!at_most_once && ++history.losses < limits::losses) return true;
  error += at_most_once
               ? "; the task may have run, and on_lost is fail"
               : fmt::format("; the task was lost {} times with no new checkpoint, so it may be what kills its workers",
                             history.losses);
  end_task(state, flight, runner, {.ending = Ending::lost, .output = {history.kept}, .error = std::move(error)});
  return false;
}

/// How long the task of an attempt that did not succeed waits for its next one; empty if it gets none.
std::optional<Duration> wait_for_next_attempt(State& state, const Worker& worker, const Flight& flight,
                                              const wire::Finished& report) {
  Step& step = *flight.step;
  stored::History& history = close_attempt(step, flight);
  if (report.ending == Ending::interrupted || report.ending == Ending::worker_fault) {
    return step.spec->on_lost == OnLost::resume ? std::optional(Duration{}) : std::nullopt;
  }
  if (report.retry_after) {
    history.retry_after = std::clamp<Duration>(*report.retry_after, 10ms, limits::retry_after);
    history.retry_at = state.wall + *history.retry_after;
    if (flight.key != nullptr) {
      history.key = *flight.key->name;
      hold_key(state, *flight.key, state.now + *history.retry_after);
    }
    return history.retry_after;
  }
  if (++history.failures > step.spec->retries) return std::nullopt;
  ++state.effects.tally.retries;
  const Duration backoff = backoff_after(*step.spec, history.failures, flight.fence);
  history.retry_at = state.wall + backoff;
  Task& task = *step.find(flight.task.index);
  task.failed_on = worker.id;
  task.shun_until = state.now + backoff + 2s;
  return backoff;
}

void judge_attempt(State& state, Worker& worker, const Flight& flight, wire::Finished report) {
  Step& step = *flight.step;
  const Runner runner{worker.name(), worker.rtt};
  step.job->served_at = state.now;
  state.effects.tally.durations.push_back(report.took);
  learn_from(state, worker, step, report);
  if (report.ending == Ending::lost) {
    if (survives_loss(state, flight, runner, report.error)) set_back(state, flight, runner, std::move(report.error));
    return;
  }
  if (report.succeeded()) {
    if (auto refusal = commit_spawns(state, worker, flight)) {
      report.ending = Ending::error;
      report.exit_code = 1;
      report.error = std::move(*refusal);
    }
  } else if (const auto wait = wait_for_next_attempt(state, worker, flight, report)) {
    // No result will carry the end of this log, which most likely says what went wrong.
    if (wire::Tail& log = report.log; !log.bytes.empty()) {
      store_piece(state, flight, {flight.fence, Stream::log, log.offset, std::move(log.bytes)});
    }
    return set_back(state, flight, runner, std::move(report.error), *wait);
  }
  const Task* task = step.find(flight.task.index);
  end_task(state, flight, runner,
           {.ending = report.ending,
            .exit_code = report.exit_code,
            .took = report.took,
            .output = content_of(task != nullptr ? task->history.kept : std::vector<stored::Segment>{}, flight.fence,
                                 std::move(report.output)),
            .log = content_of({}, flight.fence, std::move(report.log)),
            .error = std::move(report.error),
            .files = content_of({}, flight.fence, std::move(report.files))});
}

}  // namespace

/// `flight.started_at` is in send time, half a round trip before the start itself.
stored::Timing timing_of(const State& state, const Flight& flight, Duration rtt) {
  const Duration age = state.wall - flight.step->job->summary.submitted_at;
  return {age - (state.now - flight.sent_at), std::min(age, age - (state.now - flight.started_at) + rtt / 2), age,
          flight.resumes};
}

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
  // Only now that it counts against its step's limit again, since this may let the key's next task go.
  confirm_start(state, worker, worker.running.at(fence), ago + worker.link_estimate.least_one_way());
  if (flight.step != nullptr) count_start(state, worker, flight, ago + worker.rtt / 2);
}

void finish_attempt(State& state, Worker& worker, wire::Finished report) {
  if (worker.find(report.fence) == nullptr) return;
  Flight flight = worker.remove(report.fence);
  if (!std::exchange(flight.started, true)) {
    flight.started_at = std::max(flight.sent_at, state.now - worker.rtt - report.took);
    confirm_start(state, worker, flight, report.took + worker.link_estimate.least_one_way());
    if (flight.step != nullptr) count_start(state, worker, flight, report.took + worker.rtt / 2);
  }
  if (flight.step == nullptr) {
    remove_stray(state, flight);
  } else {
    judge_attempt(state, worker, flight, std::move(report));
  }
  worker.spawns.erase(flight.fence);
  vacate_key(state, flight);
}

void abort_attempt(State& state, Worker& worker, Flight& flight, std::string error) {
  const Flight before = flight;
  worker.amend(flight, [&] { flight.step = nullptr; });
  add_stray(state, flight);
  state.send_after_commit(worker, wire::Drop{{flight.fence}});
  const std::vector<stored::Segment> kept = before.step->tasks[before.task.index].history.kept;
  end_task(state, before, {worker.name(), worker.rtt},
           {.ending = Ending::error, .exit_code = 1, .output = {kept}, .error = std::move(error)});
}

void store_piece(State& state, const Flight& flight, wire::Piece piece) {
  const TaskId task = flight.task;
  stored::PieceEntry entry{task.step,   task.index,   flight.attempt,
                           piece.fence, piece.stream, {piece.offset, piece.bytes.size()}};
  if (const Task* known = flight.step->find(task.index); known != nullptr && piece.stream == Stream::output) {
    for (const stored::Segment& kept : known->history.kept) entry.base += kept.fence == piece.fence ? 0 : kept.size;
  }
  state.batch.emplace_back(
      Put{keys::part(keys::stream(task, piece.fence, piece.stream), entry.bytes), std::move(piece.bytes)});
  if (piece.stream == Stream::files) return;
  flight.step->job->add_to_feed(entry, state.batch);
  state.unflushed.insert(task.job);
}

void give_back(State& state, Worker& worker, Fence fence) {
  if (worker.find(fence) == nullptr) return;
  const Flight flight = worker.remove(fence);
  vacate_key(state, flight);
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
  vacate_key(state, flight);
  if (flight.step == nullptr) return remove_stray(state, flight);
  Step& step = *flight.step;
  if (!flight.started && step.spec->on_lost == OnLost::resume) return park(state, step, flight.task.index);
  std::string error = fmt::format("worker {} was lost: {}", worker, why);
  if (!survives_loss(state, flight, {worker}, error)) return;
  // If the worker comes back before the task has gone elsewhere, the attempt may go on.
  step.find(flight.task.index)->history.holder = flight.fence;
  set_back(state, flight, {worker}, std::move(error));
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
  for (const auto& [index, task] : step.tasks) {
    const stored::History& history = task.history;
    if (!history.retry_at || *history.retry_at <= state.wall || !step.is_waiting(index)) continue;
    const Duration whole = history.retry_after.value_or(backoff_after(*step.spec, history.failures, history.floor));
    const TimePoint end = state.now + std::min(*history.retry_at - state.wall, whole);
    step.remove_waiting(index);
    state.backoffs.insert({end, step.id_of(index), step.job->summary.floor});
    if (history.key) hold_key(state, key_named(state, *history.key), end);
  }
  requeue(state, step);
}

}  // namespace dorami::core
