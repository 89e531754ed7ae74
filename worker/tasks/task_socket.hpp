#pragma once
#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "worker/tasks/command_runner.hpp"

namespace dorami::tasks {

/// The worker's end of the Unix socket that its tasks call (task_client.hpp). Only their user can connect, and a call
/// counts only with its attempt's secret.
class TaskSocket {
 public:
  /// With more than `most_calls` open at once, a further one is refused. Throws Error.
  TaskSocket(net::Loop& loop, const Path& path, const std::optional<User>& user, std::size_t most_calls,
             CommandRunner& runner, Emit emit);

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
  CommandRunner& runner_;
  Emit emit_;
  Fd listener_;
  std::optional<net::ReadWatch> watch_;
  std::map<exec::CallId, Caller> callers_;
  std::uint64_t calls_ = 0;
};

}  // namespace dorami::tasks
