#include "coordinator/core/reasons.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "coordinator/core/key_limits.hpp"
#include "coordinator/core/queues.hpp"
#include "coordinator/core/workflow.hpp"

namespace dorami::core {
namespace {

constexpr std::size_t most_named = 3;
/// Lanes that are counted ahead of a step, and steps that each status looks through.
constexpr std::size_t most_looked_at = 1000;

Reason reason(Cause cause, std::string text) { return {.cause = cause, .text = std::move(text)}; }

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

std::string list_open_needs(const Step& step) {
  std::string names;
  std::size_t named = 0;
  for (const StepIndex index : step.spec->needs) {
    const Step& need = step.job->steps[index];
    if (need.phase == Phase::ended) continue;
    names += fmt::format("{}{} ({} to go)", named == 0 ? "" : ", ", need.spec->name,
                         count_of(need.size() - need.ended, "task"));
    if (++named == most_named) break;
  }
  const std::size_t more = step.spec->needs.size() - step.needs_ended - named;
  return more == 0 ? names : fmt::format("{} and {} more", names, more);
}

/// For a job that has nothing to send, since nothing else explains its silence.
std::optional<std::string> why_nothing_is_ready(const State& state, const Job& job) {
  // A status is asked for after each commit, so a large workflow is looked through only once it has stood still.
  if (job.steps.size() > most_looked_at && state.now < job.served_at + 1s) return std::nullopt;
  for (const Step& step : job.steps) {
    if (step.phase != Phase::open) continue;
    if (!step.released && delay_left(state, step) > Duration{}) {
      return fmt::format("step {} has a delay of {}", step.spec->name, format_duration(step.spec->delay));
    }
    if (step.queued > 0 && step.offered == 0 && job.in_flight == 0) {
      return fmt::format("the keys of step {} are at their limit or rate; `dorami explain` names them",
                         step.spec->name);
    }
  }
  return std::nullopt;
}

}  // namespace

std::string count_of(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string roughly(Duration span) {
  if (span >= 10s) return format_duration(std::chrono::round<std::chrono::seconds>(span));
  if (span >= 1s) return fmt::format("{:.1f}s", seconds(span));
  return format_duration(std::chrono::ceil<std::chrono::milliseconds>(std::max(span, Duration{})));
}

std::optional<Reason> why_job_is_held(const State& state, const Job& job) {
  if (state.settings.disk_full) return reason(Cause::disk_full, "the coordinator's disk is full");
  if (job.summary.state == JobState::paused) return reason(Cause::paused, "the job is paused");
  if (job.inherited && !state.awaited.empty()) {
    return reason(Cause::recovering, "waiting for workers to report after the coordinator's restart");
  }
  return std::nullopt;
}

std::optional<Reason> why_not_released(const State& state, const Step& step) {
  if (step.phase == Phase::blocked) return reason(Cause::needs, "it needs " + list_open_needs(step));
  if (step.released) return std::nullopt;
  const Duration left = delay_left(state, step);
  if (left == Duration{}) return reason(Cause::imminent, "it starts after the next commit");
  return reason(Cause::delay,
                fmt::format("its delay of {} ends in {}", format_duration(step.spec->delay), roughly(left)));
}

std::optional<Reason> why_backing_off(const State& state, const Task& task) {
  const stored::History& history = task.history;
  if (!history.retry_at || *history.retry_at <= state.wall) return std::nullopt;
  const std::string left = roughly(*history.retry_at - state.wall);
  if (history.retry_after) {
    return reason(Cause::retry_after, fmt::format("attempt {} asked to wait, and {} is left", history.attempts, left));
  }
  return reason(Cause::backoff, fmt::format("attempt {} failed, and its backoff ends in {}", history.attempts, left));
}

std::optional<Reason> why_key_holds(const State& state, const KeyQueue& queue) {
  const Key& key = *queue.key;
  const std::string waiting = fmt::format("{} waiting", queue.tasks.size());
  switch (hold_on(state, queue)) {
    case KeyHold::asked:
      return reason(Cause::retry_after, fmt::format("a task asked key {} to rest, and {} is left; {}", *key.name,
                                                    roughly(key.held_until - state.now), waiting));
    case KeyHold::limit:
      return reason(Cause::key_limit, fmt::format("key {} is at its limit of {} at once, over all jobs; {}", *key.name,
                                                  key.limit, waiting));
    case KeyHold::rate:
      return reason(Cause::key_rate, fmt::format("key {} allows one start in {}, over all jobs; {}", *key.name,
                                                 format_duration(key.interval), waiting));
    case KeyHold::none:
      break;
  }
  return std::nullopt;
}

std::optional<Reason> why_limited(const State& state, const Step& step) {
  const Job& job = *step.job;
  if (room_of(state, step) == 0) {
    return reason(Cause::limit, fmt::format("the step is at its limit of {} at once", step.spec->limit.value_or(0)));
  }
  if (room_of(state, job) > 0) return std::nullopt;
  if (job.in_flight < job.summary.limit.value_or(unlimited)) {
    return reason(Cause::limit, "attempts that were cancelled have yet to stop");
  }
  return reason(Cause::limit, fmt::format("the job is at its limit of {} at once; `dorami set {} -j N` changes it",
                                          job.summary.limit.value_or(0), to_string(job.id())));
}

std::optional<Reason> why_no_worker(const State& state, const Pool& pool) {
  if (pool.members.empty()) {
    const auto why = why_unplaceable(state, *pool.requirement);
    return why ? reason(Cause::no_worker, *why) : reason(Cause::imminent, "the workers' distances are being measured");
  }
  const auto rests = [&](const Worker* worker) { return state.now < worker->doubts.rests_until(); };
  if (!std::ranges::all_of(pool.members, rests)) return std::nullopt;
  const Worker& worker = **pool.members.begin();
  return reason(Cause::no_worker, fmt::format("worker {} can't run tasks: {}", worker.name(),
                                              worker.doubts.reason().value_or("it failed")));
}

std::vector<Reason> who_is_ahead(const State& state, const Step& step) {
  std::vector<Reason> reasons;
  const Lane& lane = *step.lane;
  if (!lane.turn) return reasons;
  std::uint64_t higher = 0;
  std::uint64_t equal_jobs = 0;
  std::size_t looked_at = 0;
  // Jobs of one level take turns, so those that are behind now count too.
  for (const auto& [turn, other] : lane.pool->queue) {
    if (turn.minus_level > lane.turn->minus_level || ++looked_at > most_looked_at) break;
    if (turn.minus_level < lane.turn->minus_level) {
      higher += other->backlog;
    } else if (other != &lane) {
      ++equal_jobs;
    }
  }
  const std::string_view at_least = looked_at > most_looked_at ? "at least " : "";
  if (higher > 0) {
    const auto& [turn, first] = *lane.pool->queue.begin();
    const std::int32_t boost = boost_of(state, *step.job);
    reasons.push_back(reason(
        Cause::higher_priority,
        fmt::format("behind {}{} of higher priority, first job {} at {}; this one is at {}{}", at_least,
                    count_of(higher, "task"), to_string(first->job->id()), -turn.minus_level, step.priority() + boost,
                    boost > 0 ? fmt::format(", having gained {} by waiting", boost) : "")));
  }
  if (equal_jobs > 0) {
    reasons.push_back(reason(Cause::in_line, fmt::format("it shares the workers with {}{} of the same priority",
                                                         at_least, count_of(equal_jobs, "other job"))));
  }
  if (const Step& first = step.job->steps[lane.ready.begin()->step]; &first != &step) {
    const bool by_priority = first.priority() > step.priority();
    const std::string_view why = by_priority              ? "its priority is higher"
                                 : first.path > step.path ? "more work depends on it"
                                                          : "it comes first in the job";
    reasons.push_back(reason(by_priority ? Cause::higher_priority : Cause::in_line,
                             fmt::format("step {} goes first, since {}", first.spec->name, why)));
  }
  return reasons;
}

Reason why_not_placed(const Need& need) {
  const Pool& pool = *need.step.lane->pool;
  switch (choose(need).verdict) {
    case Verdict::no_room:
      return reason(Cause::busy,
                    fmt::format("no worker that could run it has {} free ({}, {})",
                                pool.requirement->resources.empty() ? "a slot" : "a slot and its resources",
                                count_of(pool.members.size(), "worker"), count_of(pool.slots, "slot")));
    case Verdict::doubted:
      return reason(Cause::doubted, "the only free workers keep failing this command, so it waits for another");
    case Verdict::nearer_soon:
      return reason(Cause::nearer_soon, "a farther worker is free, but a nearer one will have the result sooner");
    case Verdict::send:
      break;
  }
  return reason(Cause::imminent, "a worker is free, and is about to be sent a task");
}

std::optional<std::string> why_job_waits(const State& state, const Job& job) {
  if (const auto held = why_job_is_held(state, job)) {
    return held->cause == Cause::paused ? std::nullopt : std::optional(held->text);
  }
  bool any_ready = false;
  for (const auto& [id, lane] : job.lanes) {
    if (lane.ready.empty()) continue;
    any_ready = true;
    if (auto why = why_no_worker(state, *lane.pool); why && why->cause == Cause::no_worker) return std::move(why->text);
  }
  return any_ready ? std::nullopt : why_nothing_is_ready(state, job);
}

}  // namespace dorami::core
