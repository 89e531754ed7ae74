#include "worker/tasks/task_client.hpp"

#include <sys/socket.h>

#include <cstdlib>

#include "common/text.hpp"
#include "worker/tasks/channel.hpp"
#include "worker/tasks/messages.hpp"

namespace dorami::in_task {
namespace {

using namespace tasks;

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

Reply ask(Call call) {
  if (!inside_task()) throw Error(Fault::bad_input, "this works only inside a task that a Dorami worker runs");
  if (variable(fence_variable).empty()) {
    throw Error(Fault::bad_input, "a handler serves many tasks, so it must say this in a line of its protocol");
  }
  call.step.resize(std::min<std::size_t>(call.step.size(), limits::name + 1));
  call.fence = Fence{parse_integer<std::uint64_t>(variable(fence_variable)).value_or(0)};
  call.secret = variable(secret_variable);
  const SocketAddress address(variable(socket_variable));
  const Fd worker(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!worker || connect(worker.get(), address.get(), SocketAddress::size) != 0) {
    throw system_error("can't reach this task's worker", Fault::unavailable);
  }
  // Even if this fails, a refusal may be there to read.
  send_message(worker.get(), call);
  for (Inbox inbox; inbox.fill(worker.get()); send_all(worker.get(), "+")) {
    if (auto reply = inbox.next<Reply>()) {
      if (!reply->error.empty()) throw Error(reply->fault, reply->error);
      return std::move(*reply);
    }
  }
  throw Error(Fault::unavailable, "this task's worker has gone");
}

}  // namespace

bool inside_task() { return !variable(socket_variable).empty(); }

void save_checkpoint(std::string_view bytes) {
  // One byte too many is enough for the worker to refuse it.
  ask({.verb = Verb::save, .bytes = std::string(bytes.substr(0, limits::checkpoint + 1))});
}

std::string load_checkpoint() { return ask({.verb = Verb::load}).bytes; }

void report_progress(std::uint64_t done, std::uint64_t total) {
  ask({.verb = Verb::progress, .done = done, .total = total});
}

void spawn(std::string_view step, const std::vector<std::string>& texts) {
  auto text = texts.begin();
  do {
    Call call{.verb = Verb::spawn, .step = std::string(step)};
    for (std::uint64_t size = 0; text != texts.end() && size < limits::piece; ++text) {
      size += call.inputs.emplace_back(*text, 0, limits::input + 1).size() + sizeof(std::uint64_t);
    }
    ask(std::move(call));
  } while (text != texts.end());
}

void read_outputs(std::string_view step, const std::function<void(std::string_view)>& take) {
  for (std::optional<wire::OutputCursor> from(std::in_place); from;) {
    const Reply reply = ask({.verb = Verb::input, .step = std::string(step), .from = *from});
    if (!reply.bytes.empty()) take(reply.bytes);
    from = reply.next;
  }
}

void retry_after(Duration wait) { ask({.verb = Verb::retry_after, .wait = wait}); }

}  // namespace dorami::in_task
