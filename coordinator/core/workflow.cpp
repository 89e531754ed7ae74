#include "coordinator/core/workflow.hpp"

#include <algorithm>

#include "coordinator/core/key_limits.hpp"
#include "coordinator/core/queues.hpp"

namespace dorami::core {
namespace {

/// Gives each step the longest way from it to the job's end, by what is known of durations now.
void rank_steps(Job& job) {
  job.unranked = 0;
  if (job.steps.size() == 1) return;
  std::vector<std::size_t> unranked_dependents;
  std::vector<Step*> next;
  for (Step& step : job.steps) {
    unranked_dependents.push_back(step.dependents.size());
    if (step.dependents.empty()) next.push_back(&step);
  }
  while (!next.empty()) {
    Step& step = *next.back();
    next.pop_back();
    Duration after{};
    for (const StepIndex dependent : step.dependents) after = std::max(after, job.steps[dependent].path);
    // A century, so that no chain of long estimates can overflow.
    set_path(step, std::min<Duration>(after + step.profile->duration_at(Pace{}), 876'000h));
    for (const StepIndex need : step.spec->needs) {
      if (--unranked_dependents[need] == 0) next.push_back(&job.steps[need]);
    }
  }
}

bool should_run(const Step& step) {
  if (step.spec->when == When::succeeded) return step.needs_succeeded == step.needs_ended;
  return step.spec->when == When::always || step.needs_failed > 0;
}

void change_record(State& state, Step& step, bool stored::StepRecord::* flag) {
  if (std::exchange(step.record.*flag, true)) return;
  step.job->mark_changed(step);
  state.unflushed.insert(step.job->id());
}

void open_step(State& state, Step& step) {
  const Job& job = *step.job;
  step.phase = Phase::open;
  const ReleaseStep order{state.now + delay_left(state, step), job.id(), step.index, job.summary.floor};
  // A restart must never find a step's task running while what it needs has yet to end.
  if (job.durable) {
    state.after_next_commit.emplace_back(order);
  } else {
    release(state, order);
  }
}

void skip_step(State& state, Step& step) {
  if (!step.record.skipped) {
    step.job->summary.skipped += step.size() - step.ended;
    state.effects.tally.skipped += step.size() - step.ended;
  }
  change_record(state, step, &stored::StepRecord::skipped);
  step.clear_waiting();
}

/// Adds what an ended step means for one that needs it, or takes it back.
void count_need(Step& dependent, const Step& need, int sign) {
  const auto add = [sign](std::size_t& sum) { sum = sign > 0 ? sum + 1 : sum - 1; };
  add(dependent.needs_ended);
  if (need.record.skipped ? need.needs_failed > 0 : need.failed > 0) {
    add(dependent.needs_failed);
  } else if (!need.record.skipped) {
    add(dependent.needs_succeeded);
  }
}

/// `next` are steps whose needs have all ended. It loops and does not recurse, since a chain may be long.
void settle(State& state, Job& job, std::vector<Step*> next) {
  while (!next.empty()) {
    Step& step = *next.back();
    next.pop_back();
    if (step.phase == Phase::blocked) {
      for (const StepIndex need : step.spec->needs) change_record(state, job.steps[need], &stored::StepRecord::sealed);
      should_run(step) ? open_step(state, step) : skip_step(state, step);
    }
    if (!step.record.skipped && step.ended < step.size()) continue;
    step.phase = Phase::ended;
    ++job.unranked;
    leave_keys(state, step);
    for (const StepIndex index : step.dependents) {
      Step& dependent = job.steps[index];
      count_need(dependent, step, 1);
      if (dependent.needs_ended == dependent.spec->needs.size()) next.push_back(&dependent);
    }
  }
}

}  // namespace

void begin_workflow(State& state, Job& job) {
  std::vector<Step*> roots;
  for (Step& step : job.steps) {
    for (const StepIndex need : step.spec->needs) job.steps.at(need).dependents.push_back(step.index);
    if (step.spec->needs.empty()) roots.push_back(&step);
  }
  rank_steps(job);
  settle(state, job, std::move(roots));
}

void end_step_if_done(State& state, Step& step) {
  if (step.phase != Phase::open || step.ended < step.size()) return;
  Job& job = *step.job;
  settle(state, job, {&step});
  // Often enough to use what has been learnt, and seldom enough that the cost grows in step with the job.
  if (job.unranked > job.steps.size() / 16) rank_steps(job);
}

void reopen(Step& step) {
  if (step.phase != Phase::ended || step.record.skipped) return;
  for (const StepIndex dependent : step.dependents) count_need(step.job->steps[dependent], step, -1);
  step.phase = Phase::open;
}

Duration delay_left(const State& state, const Step& step) {
  const Duration delay = step.spec->delay;
  return std::clamp<Duration>(step.job->summary.submitted_at + delay - state.wall, {}, delay);
}

void release(State& state, const ReleaseStep& order) {
  Job* job = state.live_job(order.job);
  if (job == nullptr || job->summary.floor != order.round) return;
  if (order.not_before > state.now) {
    state.delays.insert(order);
    return;
  }
  Step& step = job->steps[order.step];
  step.released = true;
  // Waiting for its time is not starving.
  if (step.spec->delay > Duration{}) job->served_at = state.now;
  requeue(state, step);
}

}  // namespace dorami::core
