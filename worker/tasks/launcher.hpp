#pragma once
#include <sys/types.h>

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

  /// From here on, this process must not start to handle or ignore further signals.
  explicit Launcher(Group group = Group::own);

  /// The new process, or why there is none. It gets `descriptors` under the numbers from 0 on.
  std::variant<pid_t, Done> launch(Run& run, std::span<const int> descriptors);

 private:
  struct Variable {
    std::string name;
    std::string entry;
  };
  struct Child {
    const char* program = nullptr;
    char* const* arguments = nullptr;
    char* const* environment = nullptr;
    std::span<const int> descriptors;
  };

  /// Returns -1, and sets errno, if the program did not start.
  [[nodiscard]] pid_t start(const Child& child) const;
  /// Returns only on a failure.
  void become(const Child& child) const;

  Group group_;
  std::vector<Variable> inherited_;
  std::vector<int> altered_signals_;
};

/// Tells a status from waitpid as a shell would.
Done describe_status(int status);

}  // namespace dorami::tasks
