#pragma once
#include <optional>
#include <string>
#include <vector>

#include "common/spec.hpp"

namespace dorami {

/// What a task's next attempt would start from. `dorami replay` reads it.
struct TaskSetup {
  TaskId task;
  std::uint32_t attempt = 1;
  StepSpec step;
  /// As stored.
  std::string input;
  std::optional<std::string> checkpoint;
  std::vector<FileSpec> files;
  /// The names of the steps that it needs.
  std::vector<std::string> needs;
};
DORAMI_FIELDS(TaskSetup, task, attempt, step, input, checkpoint, files, needs)

}  // namespace dorami
