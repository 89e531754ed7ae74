#pragma once
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/files.hpp"
#include "common/spec.hpp"

namespace dorami {

struct Replay {
  TaskId task;
  std::uint32_t attempt = 1;
  StepSpec step;
  /// As stored.
  std::string input;
  std::optional<std::string> checkpoint;
  /// Holds the job's files.
  Path folder;
  /// Goes in front of the task's command, as in `gdb --args`.
  std::vector<std::string> wrapper;
  /// Passes the outputs of a step to the second argument, in pieces. Throws Error.
  std::function<void(std::string_view step, const std::function<void(std::string_view)>&)> read_outputs;
};

/// Runs one task here, in the foreground, and returns its exit code. What it saves, reports and spawns is noted on
/// standard error and goes nowhere else. Throws Error if it can't be started.
int replay_task(const Replay& replay);

}  // namespace dorami
