#pragma once
#include <spawn.h>

#include <span>
#include <string>
#include <variant>
#include <vector>

#include "worker/tasks/messages.hpp"

namespace dorami::tasks {

/// Starts commands, with default signals. They inherit this process's environment, less Dorami's own settings. It
/// changes the working folder, so it is not for the worker itself.
class Launcher {
 public:
  enum class Group : std::uint8_t { own, ours };

  explicit Launcher(Group group = Group::own);
  Launcher(const Launcher&) = delete;
  Launcher& operator=(const Launcher&) = delete;
  ~Launcher();

  /// The new process, or why there is none. It gets `descriptors` under the numbers from 0 on.
  std::variant<pid_t, Done> launch(Run& run, std::span<const int> descriptors);

 private:
  struct Variable {
    std::string name;
    std::string entry;
  };

  std::vector<Variable> inherited_;
  posix_spawnattr_t attributes_{};
};

/// Tells a status from waitpid as a shell would.
Done describe_status(int status);

}  // namespace dorami::tasks
