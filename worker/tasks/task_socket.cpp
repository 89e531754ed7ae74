#include "worker/tasks/task_socket.hpp"

#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "common/inputs.hpp"
#include "common/log.hpp"

namespace dorami::tasks {
namespace {

exec::Event request_of(exec::CallId id, Call& call) {
  switch (call.verb) {
    case Verb::save:
      return exec::SaveCheckpoint{id, call.fence, std::move(call.bytes)};
    case Verb::progress:
      return exec::ReportProgress{id, {call.fence, call.done, call.total}};
    case Verb::spawn:
      for (std::string& input : call.inputs) input = tag_text(input);
      return exec::Spawned{id, call.fence, std::move(call.step), std::move(call.inputs)};
    case Verb::input:
      return exec::ReadOutputs{id, call.fence, std::move(call.step), call.from};
    case Verb::retry_after:
      return exec::RetryAfter{id, call.fence, call.wait};
    case Verb::load:
      break;
  }
  return exec::LoadCheckpoint{id, call.fence};
}

}  // namespace

TaskSocket::TaskSocket(net::Loop& loop, const Path& path, const std::optional<User>& user, std::size_t most_calls,
                       Relay relay)
    : loop_(loop),
      most_calls_(most_calls),
      relay_(std::move(relay)),
      listener_(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  const SocketAddress address(path);
  if (!listener_ || bind(listener_.get(), address.get(), SocketAddress::size) != 0 || chmod(path.c_str(), 0600) != 0 ||
      listen(listener_.get(), SOMAXCONN) != 0) {
    throw system_error("can't listen on " + path.string());
  }
  if (user) user->own(path);
  watch_.emplace(loop, listener_.get(), [this] { accept_caller(); });
}

void TaskSocket::answer(exec::Answer answer) {
  const auto caller = callers_.find(answer.call);
  if (caller == callers_.end()) return;
  append_message(caller->second.unsent, answer.error ? Reply{answer.error->what(), answer.error->fault()}
                                                     : Reply{.bytes = std::move(answer.bytes), .next = answer.next});
  send_some(caller->second);
}

void TaskSocket::accept_caller() {
  Fd socket(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (!socket) return;
  if (callers_.size() >= most_calls_) {
    send_message(socket.get(), Reply{fmt::format("the worker already has {} calls from tasks open", most_calls_),
                                     Fault::unavailable});
    return;
  }
  const exec::CallId id{++calls_};
  Caller& caller = callers_[id];
  caller.socket = std::move(socket);
  caller.watch.emplace(loop_, caller.socket.get(), [this, id] { read(id); });
}

void TaskSocket::read(exec::CallId id) {
  Caller& caller = callers_.at(id);
  if (!caller.inbox.fill(caller.socket.get()) || caller.inbox.size() > largest_call) {
    callers_.erase(id);
    return;
  }
  if (caller.has_called) {
    caller.inbox = {};
    return send_some(caller);
  }
  try {
    if (auto call = caller.inbox.next<Call>()) {
      caller.has_called = true;
      caller.inbox = {};
      dispatch(id, std::move(*call));
    }
  } catch (const Error& error) {
    log::debug("a task made a malformed call: {}", error.what());
    callers_.erase(id);
  }
}

void TaskSocket::dispatch(exec::CallId id, Call call) {
  if (!relay_(call.fence, call.secret, request_of(id, call))) {
    answer({id, Error(Fault::conflict, "this attempt is not running on its worker any more")});
  }
}

void TaskSocket::send_some(Caller& caller) {
  if (caller.unsent.empty()) return;
  const ssize_t sent = send(caller.socket.get(), caller.unsent.data(), caller.unsent.size(), MSG_NOSIGNAL);
  if (sent > 0) caller.unsent.erase(0, static_cast<std::size_t>(sent));
}

}  // namespace dorami::tasks
