#pragma once
#include <spawn.h>

#include <string>
#include <variant>
#include <vector>

#include "worker/tasks/messages.hpp"

namespace dorami::tasks {

/// Starts commands, each in its own process group and with default signals. They inherit this process's standard input
/// and its environment, less Dorami's own settings. It changes the working folder, so it is for a keeper alone.
class Launcher {
 public:
  Launcher();
  Launcher(const Launcher&) = delete;
  Launcher& operator=(const Launcher&) = delete;
  ~Launcher();

  /// The new process, or why there is none.
  std::variant<pid_t, Done> launch(Run& run, int output, int log);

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
