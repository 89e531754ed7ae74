#pragma once
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "common/files.hpp"
#include "serialization/task_setup.hpp"

namespace dorami {

struct Replay {
  TaskSetup setup;
  /// Absolute. It holds the job's files.
  Path folder;
  /// Goes in front of the task's command, as in `gdb --args`.
  std::vector<std::string> wrapper;
  /// Passes the outputs of a step to the second argument, in pieces. Throws Error.
  std::function<void(std::string_view step, const std::function<void(std::string_view)>&)> read_outputs;
};

/// Runs one task here, in the foreground, and returns its exit code. What it saves, reports and spawns is noted on
/// standard error and goes nowhere else. It changes the working folder. Throws Error if it can't be started.
int replay_task(const Replay& replay);

}  // namespace dorami
