#pragma once
#include <string>

#include "common/files.hpp"
#include "worker/executor/effects.hpp"
#include "worker/tasks/messages.hpp"

namespace dorami::tasks {

/// What every process is told about its worker.
struct Surroundings {
  std::string worker;
  std::string region;
  Path socket;
  /// A folder that goes first on the PATH.
  Path programs;

  /// The step's command for this task, in an environment that says nothing of the task. Throws Error.
  [[nodiscard]] Run process_for(const exec::Start& start, const std::string& folder) const;
  /// The same for a process that serves this attempt alone.
  [[nodiscard]] Run command_for(const exec::Start& start, const std::string& folder, const std::string& secret) const;
};

}  // namespace dorami::tasks
