#pragma once
#include <sys/types.h>

#include <cstdint>
#include <optional>

#include "common/files.hpp"
#include "worker/tasks/user.hpp"

namespace dorami::tasks {

/// The worker's one child, which makes the keepers (keeper.hpp) that run its tasks:
///
///     worker ── guardian ─┬─ keeper ── command
///                         └─ keeper ── command
///
/// All three are child subreapers. If the worker dies, the guardian kills everything below it; if the guardian dies,
/// the worker does; if a keeper dies, the guardian kills what was below that one. The guardian has its own session, so
/// a terminal's signals reach the worker alone.
class Guardian {
 public:
  /// Forks, so no other thread may exist. Keepers run as `user`, with this process's present limit on open files.
  explicit Guardian(const std::optional<User>& user);
  Guardian(const Guardian&) = delete;
  Guardian& operator=(const Guardian&) = delete;
  /// Returns once every process below it is gone.
  ~Guardian();

  [[nodiscard]] pid_t pid() const { return pid_; }
  /// A socket to a new keeper. It closes only once the keeper and all below it are gone. Throws Error.
  Fd new_keeper();
  /// Reaps this process's children: as PID 1 it is left all sorts. Returns whether the guardian still lives.
  bool reap();

 private:
  Fd socket_;
  pid_t pid_ = 0;
  std::optional<int> status_;
};

/// Raises this process's limit on open files as far as it may, and returns the new limit.
std::uint64_t raise_file_limit();

}  // namespace dorami::tasks
