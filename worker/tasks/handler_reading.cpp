#include <fmt/core.h>

#include <algorithm>

#include "common/json_text.hpp"
#include "worker/tasks/handler.hpp"

namespace dorami::tasks {
namespace {

constexpr std::size_t errors_kept = 1536;
/// A handler that asks for more with this much unread is not reading.
constexpr std::uint64_t most_unread = 4 * most_outputs;

}  // namespace

bool Handler::read_output() {
  const std::size_t old_size = unfinished_line_.size();
  if (!output_->read(unfinished_line_)) {
    if (output_->ended()) expect_exit("closed its standard output");
    return false;
  }
  // After the read above, so that what it wrote there before an answer is in that task's log.
  read_errors();
  const std::size_t last_newline = std::string_view(unfinished_line_).substr(old_size).rfind('\n');
  if (last_newline != std::string_view::npos) {
    take_lines(std::string_view(unfinished_line_).substr(0, old_size + last_newline + 1));
    unfinished_line_.erase(0, old_size + last_newline + 1);
    if (old_size > MiB) unfinished_line_.shrink_to_fit();
  } else if (unfinished_line_.size() > (unfinished_line_.starts_with('{') ? longest_line_ : limits::piece)) {
    kill(Cause::crash, unfinished_line_.starts_with('{')
                           ? fmt::format("wrote a line of over {}; raise --max-output", format_size(longest_line_))
                           : "wrote an endless line that is no JSON object");
    unfinished_line_ = std::string();
  }
  return true;
}

bool Handler::read_errors() {
  std::string bytes;
  if (!errors_->read(bytes)) return false;
  last_errors_ += bytes;
  if (last_errors_.size() > errors_kept) last_errors_.erase(0, last_errors_.size() - errors_kept);
  if (!tasks_.empty()) common_.emit(exec::Wrote{tasks_.begin()->second.start.fence, Stream::log, std::move(bytes)});
  return true;
}

void Handler::take_lines(std::string_view lines) {
  if (killed_) return;
  silent_since_cancel_ = false;
  std::optional<Error> malformed;
  lines_.clear();
  try {
    for (std::size_t end = 0; !lines.empty(); lines.remove_prefix(end + 1)) {
      end = lines.find('\n');
      lines_.emplace_back(lines.substr(0, end));
    }
  } catch (const Error& error) {
    malformed = error;
  }
  auto answers = static_cast<std::uint32_t>(std::ranges::count_if(lines_, &HandlerLine::is_answer));
  if (answers > 0) tasks_changed_at_ = net::now();
  const bool was_busy = !tasks_.empty();
  try {
    for (const HandlerLine& line : lines_) take(line, line.is_answer() ? answers-- : answers);
    if (malformed) kill(Cause::crash, malformed->what());
  } catch (const Error& error) {
    kill(error.fault() == Fault::conflict ? Cause::stale_answer : Cause::crash, error.what());
  }
  if (was_busy && tasks_.empty() && state_ == State::ready) events_.idle();
}

void Handler::take(const HandlerLine& line, std::uint32_t answers_left) {
  if (!greeting_) return become_ready(line.greeting());
  if (line.kind == HandlerLine::Kind::ready) throw line.complaint("said twice that it is ready");
  const auto task = !tasks_.empty() && tasks_.begin()->first == line.id ? tasks_.begin() : tasks_.find(line.id);
  if (task != tasks_.end()) return line.is_answer() ? take_answer(task, line, answers_left) : take_request(task, line);
  if (line.id == 0 || line.id > last_id_) throw line.complaint("named an id that it was never given");
  // A task's threads may log a little after its end, and a `cancelled` may answer a cancel that crossed its end.
  if (line.is_answer() && line.kind != HandlerLine::Kind::cancelled) {
    throw Error(Fault::conflict, line.complaint("answered a task twice").what());
  }
}

void Handler::take_request(Tasks::iterator task, const HandlerLine& line) {
  using Kind = HandlerLine::Kind;
  const Fence fence = task->second.start.fence;
  if (line.kind == Kind::log) return common_.emit(exec::Wrote{fence, Stream::log, log_text(line.value)});
  if (line.kind == Kind::progress) return common_.emit(exec::ReportProgress{exec::no_call, line.progress(fence)});
  if (line.kind == Kind::spawn) {
    return common_.emit(exec::Spawned{exec::no_call, fence, json::text_of(line.step), line.spawned()});
  }
  std::vector<Request>& requests = task->second.requests;
  if (requests.size() >= requests_at_once || (input_ && input_->unsent().size() > most_unread)) {
    throw line.complaint(fmt::format("did not wait for the replies to {} requests", requests_at_once));
  }
  Request& request = requests.emplace_back(exec::CallId{++common_.last_call});
  callers_.emplace(request.call, task->first);
  if (line.kind == Kind::checkpoint) {
    return common_.emit(exec::SaveCheckpoint{request.call, fence, std::string(line.value)});
  }
  request.step = json::text_of(line.value);
  common_.emit(exec::ReadOutputs{request.call, fence, *request.step});
}

void Handler::take_answer(Tasks::iterator task, const HandlerLine& line, std::uint32_t answers_left) {
  using Kind = HandlerLine::Kind;
  const Fence fence = task->second.start.fence;
  if (line.kind == Kind::cancelled) {
    if (!task->second.cancelled && !task->second.recalled) throw line.complaint("dropped a task unasked");
    common_.emit(exec::Withdrawn{fence, "it was taken back from its handler"});
  } else if (line.kind == Kind::output) {
    common_.emit(exec::Ended{fence, {}, std::string(line.value), answers_left});
  } else {
    if (const auto wait = line.retry_after()) common_.emit(exec::RetryAfter{exec::no_call, fence, *wait});
    if (!line.details.empty()) common_.emit(exec::Wrote{fence, Stream::log, log_text(line.details)});
    const Ending ending = task->second.cancelled ? Ending::interrupted : Ending::error;
    common_.emit(exec::Ended{fence, {ending, 1, line.error()}, {}, answers_left});
  }
  if (!ids_.empty()) ids_.erase(fence);
  tasks_.erase(task);
}

bool Handler::answer(const exec::Answer& answer) {
  const auto caller = callers_.find(answer.call);
  if (caller == callers_.end()) return false;
  const auto task = tasks_.find(caller->second);
  if (task == tasks_.end() || state_ != State::ready) {
    callers_.erase(caller);
    return true;
  }
  std::vector<Request>& requests = task->second.requests;
  Request& request = *std::ranges::find(requests, answer.call, &Request::call);
  request.outputs += answer.bytes;
  if (answer.next && request.outputs.size() <= most_outputs) {
    common_.emit(exec::ReadOutputs{answer.call, task->second.start.fence, *request.step, *answer.next});
    return true;
  }
  callers_.erase(caller);
  if (answer.error) {
    append_error_line(request.reply, task->first, answer.error->what());
  } else if (request.step) {
    append_outputs_line(request.reply, task->first, request.outputs);
  } else {
    append_flag_line(request.reply, task->first, "saved");
  }
  for (; !requests.empty() && !requests.front().reply.empty(); requests.erase(requests.begin())) {
    input_->unsent() += requests.front().reply;
  }
  return true;
}

}  // namespace dorami::tasks
