#include "worker/tasks/handler.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <ranges>

#include "common/log.hpp"
#include "common/text.hpp"

namespace dorami::tasks {
namespace {

constexpr Duration usual_time_to_start = 30s;
constexpr Duration least_time_to_start = 10s;
/// For one that has closed a pipe.
constexpr Duration time_to_exit = 1s;
/// By then, no earlier task can be the cause of a crash.
constexpr Duration long_alone = 1s;
/// One that has lived this long, or taken this many tasks, may be replaced at once.
constexpr Duration grown_up = 1s;
constexpr std::uint64_t many_tasks = 8;

}  // namespace

Handler::Handler(Common& common, Run order, Events events)
    : common_(common),
      order_(std::move(order)),
      program_(order_.arguments.empty() ? "" : order_.arguments.front().substr(0, limits::name)),
      events_(std::move(events)),
      timer_(common.loop, [this] { on_timer(); }) {
  order_.attached = true;
}

void Handler::launch_at(TimePoint when) { timer_.set(when); }

void Handler::call_off(const exec::Exit& why) {
  for (const auto& [id, task] : tasks_) common_.emit(exec::Ended{task.start.fence, why});
  std::exchange(events_.gone, {})({});
}

void Handler::retire_at(TimePoint when) { timer_.set(when); }

void Handler::retire() {
  close(Cause::not_needed, {});
  input_.reset();
  timer_.set(net::now() + limits::kill_grace);
}

void Handler::on_timer() {
  switch (state_) {
    case State::planned:
      return launch();
    case State::starting:
      return kill(Cause::crash,
                  fmt::format(R"(did not write and flush {{"ready": N}} within {})", format_duration(time_to_start_)));
    case State::ready:
      if (tasks_.empty()) retire();
      return;
    case State::closing:
      return kill(cause_);
  }
}

void Handler::launch() {
  state_ = State::starting;
  try {
    PipeEnds input;
    PipeEnds output;
    PipeEnds errors;
    // The tasks' user may open them again, as by /dev/stderr.
    for (const Fd* end : {&input.read, &output.write, &errors.write}) fchmod(end->get(), 0666);
    input_.emplace(common_.loop, std::move(input.write));
    output_.emplace(common_.loop, std::move(output.read), [this] { read_output(); });
    errors_.emplace(common_.loop, std::move(errors.read), [this] { read_errors(); });
    keeper_ = common_.keepers.hire(std::move(order_), {.done = [this](Done done) { end(std::move(done)); }},
                                   std::array{input.read.get(), output.write.get(), errors.write.get()});
  } catch (const Error& error) {
    return call_off({Ending::worker_fault, cannot_run, error.what()});
  }
  timer_.set(net::now() + time_to_start_);
}

void Handler::become_ready(const HandlerLine::Greeting& greeting) {
  greeting_ = greeting;
  if (state_ != State::starting) return;
  state_ = State::ready;
  timer_.set(never);
  ready_at_ = tasks_changed_at_ = net::now();
  for (const auto& [id, task] : tasks_) {
    common_.emit(exec::Entered{task.start.fence, exec::Phase::running});
    append_task_line(input_->unsent(), id, task.start, greeting.details);
  }
  offer_room();
  flush();
}

void Handler::offer_room() const {
  if (greeting_->at_once + greeting_->ahead == 1) return;
  common_.emit(exec::Room{tasks_.begin()->second.start.slot, greeting_->at_once, greeting_->ahead});
}

void Handler::give(exec::Start&& start) {
  const exec::Start& task = tasks_.emplace_hint(tasks_.end(), ++last_id_, Task{std::move(start)})->second.start;
  const bool is_first = tasks_.size() == 1;
  if (is_first) longest_line_ = std::max(task.step->max_output, limits::spawn_bytes) + limits::piece;
  if (state_ != State::ready) {
    time_to_start_ = std::max(task.step->timeout.value_or(usual_time_to_start), least_time_to_start);
    return common_.emit(exec::Entered{task.fence, exec::Phase::preparing});
  }
  append_task_line(input_->unsent(), last_id_, task, greeting_->details);
  if (!is_first) return;
  last_errors_.clear();
  tasks_changed_at_ = net::now();
  offer_room();
}

Handler::Tasks::iterator Handler::find(Fence fence) {
  for (auto task = tasks_.upper_bound(std::exchange(last_indexed_, last_id_)); task != tasks_.end(); ++task) {
    ids_[task->second.start.fence] = task->first;
  }
  const auto id = ids_.find(fence);
  return id == ids_.end() ? tasks_.end() : tasks_.find(id->second);
}

bool Handler::stop(Fence fence, int signal) {
  const auto task = find(fence);
  if (task == tasks_.end()) return false;
  const bool was_cancelled = std::exchange(task->second.cancelled, true);
  if (state_ == State::planned) {
    call_off({Ending::interrupted, 0, "the start of its handler was called off"});
  } else if (state_ == State::starting) {
    kill(Cause::not_needed);
  } else if (signal == SIGKILL) {
    kill(Cause::ignored_cancel,
         fmt::format("was killed, since it had not answered a cancel after {}", format_duration(limits::kill_grace)));
  } else if (state_ == State::ready && !was_cancelled) {
    append_flag_line(input_->unsent(), task->first, "cancel");
    silent_since_cancel_ = true;
  }
  return true;
}

bool Handler::recall(Fence fence) {
  const auto task = find(fence);
  if (task == tasks_.end()) return false;
  if (state_ == State::ready && !std::exchange(task->second.recalled, true)) {
    append_flag_line(input_->unsent(), task->first, "recall");
  }
  return true;
}

void Handler::flush() {
  if (state_ == State::ready && !input_->flush()) expect_exit("closed its standard input");
}

void Handler::close(Cause cause, std::string complaint) {
  if (std::exchange(state_, State::closing) == State::closing) return;
  cause_ = cause;
  complaint_ = std::move(complaint);
  if (!tasks_.empty()) common_.emit(exec::Room{tasks_.begin()->second.start.slot, 1, 0});
  events_.closing();
}

void Handler::kill(Cause cause, std::string complaint) {
  close(cause, std::move(complaint));
  if (!std::exchange(killed_, true)) keeper_.tell(Stop{SIGKILL});
}

void Handler::expect_exit(std::string complaint) {
  if (state_ == State::closing) return;
  close(Cause::crash, std::move(complaint));
  timer_.set(net::now() + time_to_exit);
}

void Handler::end(Done done) {
  keeper_ = {};
  // Its pipes hold its last words. Nothing that still has their other ends may keep this going.
  for (int reads = 0; reads < 32 && (read_errors() || read_output()); ++reads) {
  }
  close(Cause::crash, {});
  const exec::Exit exit = explain(std::move(done));
  Fate fate;
  if (cause_ != Cause::not_needed) {
    log::warn("{}: {}", program_, exit.error);
    if (!greeting_) fate.failed_start = exit;
    fate.died_young = !greeting_ || (last_id_ < many_tasks && net::now() - ready_at_ < grown_up);
  }
  hand_back(exit);
  std::exchange(events_.gone, {})(std::move(fate));
}

exec::Exit Handler::explain(Done done) const {
  exec::Exit exit{done.ending, done.code, std::move(done.error)};
  const std::string_view when = greeting_ ? "" : " before it was ready";
  if (killed_) {
    exit = {Ending::error, 1, "the handler " + (complaint_.empty() ? "was not needed any more" : complaint_)};
  } else if (done.ending == Ending::exited) {
    exit = {Ending::error, std::max(done.code, 1), fmt::format("the handler exited with code {}{}", done.code, when)};
  } else if (done.ending == Ending::signalled) {
    exit.error = fmt::format("the handler was {}{}", exit.error, when);
  }
  if (const std::size_t last = last_errors_.find_last_not_of(" \t\r\n"); last != std::string::npos) {
    exit.error += "; its standard error ends:";
    for (const std::string_view line : split(std::string_view(last_errors_).substr(0, last + 1), '\n')) {
      exit.error.append("\n").append(is_utf8(line) ? line : printable(line));
    }
  }
  return exit;
}

void Handler::hand_back(const exec::Exit& exit) {
  const bool alone = tasks_.size() == 1;
  const bool blamed = !greeting_ || (alone && cause_ != Cause::stale_answer &&
                                     (last_id_ == 1 || net::now() - tasks_changed_at_ > long_alone));
  // One task that blocks a whole process makes the others time out with it.
  const bool blocked = cause_ == Cause::ignored_cancel && silent_since_cancel_ && !alone && greeting_->at_once > 1;
  const bool innocent = cause_ == Cause::ignored_cancel || cause_ == Cause::not_needed;
  // The last first, or each would seem to start when the one before it leaves.
  for (Task& task : tasks_ | std::views::reverse | std::views::values) {
    const Fence fence = task.start.fence;
    if (task.cancelled ? !blocked : blamed && !innocent) {
      common_.emit(exec::Ended{fence, exit});
    } else if (!task.cancelled && innocent) {
      common_.emit(exec::Withdrawn{fence, "its handler was stopped because of another task"});
    } else {
      task.start.needs_new_process = alone;
      common_.emit(
          exec::Restart{std::move(task.start), {alone ? exit.ending : Ending::interrupted, exit.code, exit.error}});
    }
  }
}

}  // namespace dorami::tasks
