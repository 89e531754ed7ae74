#pragma once
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "common/net/loop.hpp"
#include "worker/executor/events.hpp"
#include "worker/tasks/channel.hpp"
#include "worker/tasks/messages.hpp"
#include "worker/tasks/user.hpp"

namespace dorami::tasks {

/// The worker's end of the Unix socket that its tasks call (task_client.hpp). Only their user can connect, and a call
/// counts only with its attempt's secret.
class TaskSocket {
 public:
  /// Takes a request, unless the secret is not its attempt's. It must not answer inside the call.
  using Relay = std::function<bool(Fence fence, std::string_view secret, exec::Event request)>;

  /// With more than `most_calls` open at once, a further one is refused. Throws Error.
  TaskSocket(net::Loop& loop, const Path& path, const std::optional<User>& user, std::size_t most_calls, Relay relay);

  /// Harmless if the caller has gone.
  void answer(exec::Answer answer);

 private:
  struct Caller {
    Fd socket;
    std::optional<net::ReadWatch> watch;
    Inbox inbox;
    bool has_called = false;
    std::string unsent;
  };

  void accept_caller();
  void read(exec::CallId id);
  void dispatch(exec::CallId id, Call call);
  static void send_some(Caller& caller);

  net::Loop& loop_;
  std::size_t most_calls_;
  Relay relay_;
  Fd listener_;
  std::optional<net::ReadWatch> watch_;
  std::map<exec::CallId, Caller> callers_;
  std::uint64_t calls_ = 0;
};

}  // namespace dorami::tasks
