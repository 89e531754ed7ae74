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

std::string ask(Call call) {
  if (!inside_task()) throw Error(Fault::bad_input, "this works only inside a task that a Dorami worker runs");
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
      return std::move(reply->bytes);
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

std::string load_checkpoint() { return ask({.verb = Verb::load}); }

void report_progress(std::uint64_t done, std::uint64_t total) {
  ask({.verb = Verb::progress, .done = done, .total = total});
}

}  // namespace dorami::in_task
