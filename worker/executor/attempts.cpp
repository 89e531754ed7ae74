#include "worker/executor/attempts.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace dorami::exec {
namespace {

Error superseded() { return {Fault::conflict, "this attempt was cancelled or superseded"}; }

}  // namespace

TimePoint Attempts::Attempt::timeout_at() const {
  return order->spec.timeout && !verdict ? started + *order->spec.timeout : never;
}

TimePoint Attempts::Attempt::stall_at() const {
  // A task that waits out an outage in `checkpoint save` is not the one that has stalled.
  return order->spec.stall_timeout && !verdict && saves.empty() ? last_active + *order->spec.stall_timeout : never;
}

void Attempts::begin(Assignment assignment, TimePoint now) {
  const Fence fence = assignment.fence;
  const std::uint64_t max_output = assignment.order->spec.max_output;
  Attempt attempt{.fence = fence,
                  .task = assignment.task,
                  .number = assignment.attempt,
                  .order = std::move(assignment.order),
                  .checkpoint = std::move(assignment.checkpoint),
                  .output_room = max_output - std::min(max_output, assignment.kept_output),
                  .output = StreamBuffer({fence, Stream::output}),
                  .log = StreamBuffer({fence, Stream::log}),
                  .started = now,
                  .last_active = now};
  set_timer(attempts_.emplace_hint(attempts_.end(), fence, std::move(attempt))->second);
  unannounced_.push_back(fence);
}

bool Attempts::end(Fence fence, Exit exit, TimePoint now) {
  Attempt& attempt = attempts_.at(fence);
  const bool success = !attempt.verdict && exit.ending == Ending::exited && exit.code == 0;
  attempt.exit = std::move(exit);
  attempt.took = now - attempt.started;
  clear_timer(attempt);
  if (!attempt.dropped) attempt.log.append(attempt.clip.finish());
  try_finish(attempt);
  if (!attempt.finished) {
    give_turn(attempt);
    overflowing_.push_back(fence);
  }
  return success;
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
  if (wrote.stream == Stream::log) {
    attempt->log.append(attempt->clip.pass(std::move(wrote.bytes)));
  } else if (!attempt->truncated) {
    if (wrote.bytes.size() > attempt->output_room) {
      wrote.bytes.resize(attempt->output_room);
      attempt->truncated = true;
      stop(*attempt, Ending::output_too_large,
           fmt::format("its output is larger than {}; raise --max-output, or write to a file",
                       format_size(attempt->order->spec.max_output)),
           now);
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

void Attempts::on(SaveCheckpoint save, TimePoint /*now*/) {
  Attempt* attempt = caller(save.call, save.fence);
  if (attempt == nullptr) return;
  const auto refuse = [&](Fault fault, const std::string& why) {
    actions_.emplace_back(Answer{save.call, Error(fault, why + "; the previous checkpoint is kept")});
  };
  if (save.bytes.size() > limits::checkpoint) {
    refuse(Fault::too_large, "a checkpoint may hold at most " + format_size(limits::checkpoint));
  } else if (attempt->truncated) {
    refuse(Fault::conflict, "some of this attempt's output was not kept");
  } else if (attempt->saves.size() >= saves_at_once) {
    refuse(Fault::unavailable, fmt::format("this attempt already has {} checkpoints under way", saves_at_once));
  } else {
    attempt->saves.push_back({save.call, {save.fence, attempt->output.size(), std::move(save.bytes)}});
    attempt->output.flush();
    give_turn(*attempt);
  }
}

void Attempts::on(const LoadCheckpoint& load, TimePoint /*now*/) {
  if (const Attempt* attempt = caller(load.call, load.fence)) {
    actions_.emplace_back(Answer{load.call, std::nullopt, attempt->checkpoint});
  }
}

void Attempts::on(const ReportProgress& report, TimePoint now) {
  Attempt* attempt = caller(report.call, report.progress.fence);
  if (attempt == nullptr) return;
  attempt->progress = report.progress;
  attempt->progress_changed = true;
  note_activity(*attempt, now);
  actions_.emplace_back(Answer{report.call});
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

Attempts::Attempt* Attempts::caller(CallId call, Fence fence) {
  Attempt* attempt = find(fence);
  if (attempt != nullptr && !attempt->exit && !attempt->dropped) return attempt;
  actions_.emplace_back(Answer{call, superseded()});
  return nullptr;
}

void Attempts::stop(Attempt& attempt, Ending ending, std::string error, TimePoint now) {
  if (attempt.verdict) return;
  attempt.verdict = {ending, 0, std::move(error)};
  if (attempt.exit) return;
  actions_.emplace_back(Terminate{attempt.fence});
  attempt.kill_at = now + limits::kill_grace;
  set_timer(attempt);
}

void Attempts::abandon(Attempt& attempt, std::size_t first_save, const Error& why) {
  attempt.truncated = true;
  attempt.output.discard(actions_);
  attempt.log.discard(actions_);
  if (reading_ && reading_->fence == attempt.fence) reading_.reset();
  for (std::size_t i = first_save; i < attempt.saves.size(); ++i) {
    actions_.emplace_back(Answer{attempt.saves[i].call, why});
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

void Attempts::clear_timer(Attempt& attempt) { timers_.erase({std::exchange(attempt.timer, never), attempt.fence}); }

}  // namespace dorami::exec
