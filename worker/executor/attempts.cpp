#include "worker/executor/attempts.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace dorami::exec {
namespace {

Exit too_much_output(const StepSpec& step) {
  return {Ending::output_too_large, 0,
          fmt::format("its output is larger than {}; raise --max-output, or write to a file",
                      format_size(step.max_output))};
}

Stage last_stage(const Attempts::Attempt& attempt) {
  if (attempt.is_waiting()) return Stage::returned;
  if (attempt.outcome().succeeded()) return Stage::succeeded;
  return attempt.outcome().ending == Ending::interrupted ? Stage::interrupted : Stage::failed;
}

void describe_end(Change& change, const Exit& outcome, std::int32_t code, Duration took) {
  change.took = took;
  change.ending = outcome.ending;
  change.code = code;
  if (!outcome.error.empty()) change.error = outcome.error;
}

}  // namespace

Attempts::Attempt::Attempt(Assignment& assignment, TimePoint now)
    : fence(assignment.fence),
      task(assignment.task),
      order(std::move(assignment.order)),
      run(std::move(assignment.run)),
      output_room(order->spec.max_output - std::min(order->spec.max_output, run->kept_output)),
      output({fence, Stream::output}),
      log({fence, Stream::log}),
      files({fence, Stream::files}),
      started(now),
      last_active(now) {}

TimePoint Attempts::Attempt::timeout_at() const {
  return order->spec.timeout && phase == Phase::running && !verdict ? started + *order->spec.timeout : never;
}

TimePoint Attempts::Attempt::stall_at() const {
  // A task that waits out an outage in a call is not the one that has stalled.
  const bool can_stall =
      order->spec.stall_timeout && phase == Phase::running && !verdict && saves.empty() && reads == 0;
  return can_stall ? last_active + *order->spec.stall_timeout : never;
}

bool Attempts::overlaps(Fence first, std::uint32_t count) const {
  for (Fence fence = first; fence < first + count && fence <= highest_; fence = fence + 1) {
    if (attempts_.contains(fence)) return true;
  }
  return false;
}

Attempts::Attempt& Attempts::add(Assignment& assignment, TimePoint now) {
  highest_ = std::max(highest_, assignment.fence);
  return attempts_.try_emplace(assignment.fence, assignment, now).first->second;
}

void Attempts::begin(Attempt& attempt, TimePoint now) {
  if (attempt.verdict) attempt.kill_at = now + limits::kill_grace;
  enter(attempt, Phase::running, now);
  unannounced_.push_back(attempt.fence);
  announce(attempt, Stage::running, now);
}

void Attempts::enter(Attempt& attempt, Phase phase, TimePoint now) {
  attempt.phase = phase;
  if (phase == Phase::running) attempt.started = attempt.last_active = now;
  set_timer(attempt);
}

void Attempts::rewind(Attempt& attempt, const Exit& why, TimePoint now) {
  if (!attempt.is_waiting()) {
    describe_end(announce(attempt, Stage::interrupted, now), why, why.code, now - attempt.started);
    announce(attempt, Stage::waiting, now);
  }
  if (attempt.brood && !attempt.brood->spawns.empty()) *attempt.brood = {.count = attempt.brood->spawns.front().offset};
  fail_reads(attempt, superseded());
  attempt.phase.reset();
  attempt.verdict.reset();
  attempt.retry_after.reset();
  attempt.kill_at = never;
}

void Attempts::add_last_output(Attempt& attempt, std::string&& output) {
  if (attempt.verdict) return;
  if (output.size() > attempt.output_room) {
    attempt.verdict = too_much_output(attempt.order->spec);
  } else {
    attempt.output.append(std::move(output));
  }
}

bool Attempts::end(Attempt& attempt, Exit exit, TimePoint now) {
  if (attempt.verdict && attempt.verdict->ending == Ending::timed_out && exit.ending == Ending::error) {
    attempt.verdict->error += ", and " + exit.error;
  }
  attempt.exit = std::move(exit);
  attempt.took = now - attempt.started;
  describe_end(announce(attempt, last_stage(attempt), now), attempt.outcome(), attempt.exit->code, attempt.took);
  clear_timer(attempt);
  if (attempt.reads > 0) fail_reads(attempt, superseded());
  if (!attempt.dropped && attempt.clip.has_tail()) attempt.log.append(attempt.clip.finish());
  try_finish(attempt);
  if (!attempt.finished) {
    give_turn(attempt);
    overflowing_.push_back(attempt.fence);
  }
  return attempt.outcome().succeeded();
}

void Attempts::forget(Attempt& attempt, TimePoint now) {
  if (attempt.is_waiting()) {
    announce(attempt, Stage::returned, now);
  } else {
    announce(attempt, Stage::interrupted, now).ending = Ending::interrupted;
  }
  clear_timer(attempt);
  attempts_.erase(Fence{attempt.fence});
}

Change& Attempts::announce(const Attempt& attempt, Stage stage, TimePoint now) {
  return changes_.emplace_back(stage, now, attempt.fence, attempt.task, attempt.run->attempt, attempt.order);
}

void Attempts::drop(Fence fence, TimePoint now) {
  Attempt* attempt = find(fence);
  if (attempt == nullptr || attempt->dropped) return;
  attempt->dropped = true;
  abandon(*attempt, 0, superseded());
  stop(*attempt, Ending::interrupted, {}, now);
  attempt->verdict = {Ending::interrupted, 0, "cancelled or superseded"};
  try_finish(*attempt);
}

void Attempts::interrupt_all(TimePoint now) {
  for (auto& [fence, attempt] : attempts_) {
    if (!attempt.exit) stop(attempt, Ending::interrupted, "interrupted, because its worker was drained", now);
  }
}

void Attempts::expire(TimePoint now) {
  while (next_deadline() <= now) {
    Attempt& attempt = attempts_.at(timers_.begin()->second);
    const StepSpec& step = attempt.order->spec;
    if (attempt.timeout_at() <= now) {
      stop(attempt, Ending::timed_out, "timed out after " + format_duration(*step.timeout), now);
    } else if (attempt.stall_at() <= now) {
      stop(attempt, Ending::timed_out,
           "stalled: no output, progress or checkpoint for " + format_duration(*step.stall_timeout), now);
    }
    if (attempt.kill_at <= now) {
      attempt.kill_at = never;
      actions_.emplace_back(Kill{attempt.fence});
    }
    if (attempt.flush_at <= now) {
      attempt.flush_at = never;
      attempt.output.flush();
      attempt.log.flush();
      give_turn(attempt);
      if (std::exchange(attempt.progress_changed, false)) progressed_.insert(attempt.fence);
    }
    clear_timer(attempt);
    set_timer(attempt);
  }
}

void Attempts::on(Wrote wrote, TimePoint now) {
  Attempt* attempt = find(wrote.fence);
  if (attempt == nullptr || attempt->exit || attempt->dropped) return;
  attempt->known = true;
  if (wrote.stream == Stream::log) {
    attempt->log.append(attempt->clip.pass(std::move(wrote.bytes)));
  } else if (wrote.stream == Stream::files) {
    if (!attempt->truncated) attempt->files.append(std::move(wrote.bytes));
  } else if (!attempt->truncated) {
    if (wrote.bytes.size() > attempt->output_room) {
      wrote.bytes.resize(attempt->output_room);
      attempt->truncated = true;
      stop(*attempt, Ending::output_too_large, too_much_output(attempt->order->spec).error, now);
    }
    attempt->output_room -= wrote.bytes.size();
    attempt->output.append(std::move(wrote.bytes));
  }
  if (!attempt->buffer(wrote.stream).fits_inline()) {
    give_turn(*attempt);
    overflowing_.push_back(wrote.fence);
  }
  note_activity(*attempt, now);
}

void Attempts::on(const SpoolFailed& failure, TimePoint now) {
  Attempt* attempt = find(failure.spool.fence);
  if (attempt == nullptr || attempt->finished) return;
  abandon(*attempt, attempt->saves_reported, Error(Fault::internal, failure.error));
  stop(*attempt, Ending::worker_fault, failure.error, now);
  try_finish(*attempt);
}

Attempts::Attempt* Attempts::find(Fence fence) {
  const auto entry = attempts_.find(fence);
  return entry == attempts_.end() ? nullptr : &entry->second;
}

void Attempts::stop(Attempt& attempt, Ending ending, std::string error, TimePoint now) {
  if (attempt.verdict) return;
  attempt.verdict = {ending, 0, std::move(error)};
  if (attempt.exit) return;
  actions_.emplace_back(Terminate{attempt.fence});
  // One that waits ahead gets its grace when it begins: to kill it now would kill the task before it.
  if (!attempt.is_waiting()) attempt.kill_at = now + limits::kill_grace;
  set_timer(attempt);
}

void Attempts::abandon(Attempt& attempt, std::size_t first_save, const Error& why) {
  attempt.truncated = true;
  attempt.output.discard(actions_);
  attempt.log.discard(actions_);
  attempt.files.discard(actions_);
  fail_reads(attempt, why);
  if (reading_ && reading_->fence == attempt.fence) reading_.reset();
  for (std::size_t i = first_save; i < attempt.saves.size(); ++i) {
    answer({attempt.saves[i].call, why});
  }
  attempt.saves.resize(first_save);
  attempt.saves_reported = first_save;
}

void Attempts::note_activity(Attempt& attempt, TimePoint now) {
  attempt.last_active = now;
  attempt.flush_at = std::min(attempt.flush_at, now + stream_delay);
  set_timer(attempt);
}

void Attempts::set_timer(Attempt& attempt) {
  const TimePoint next = std::min({attempt.flush_at, attempt.kill_at, attempt.timeout_at(), attempt.stall_at()});
  if (attempt.exit || next >= attempt.timer) return;
  clear_timer(attempt);
  attempt.timer = next;
  timers_.emplace(next, attempt.fence);
}

void Attempts::clear_timer(Attempt& attempt) {
  if (attempt.timer != never) timers_.erase({std::exchange(attempt.timer, never), attempt.fence});
}

}  // namespace dorami::exec
