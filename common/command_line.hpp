#pragma once
#include <string>
#include <string_view>
#include <vector>

#include "common/spec.hpp"

namespace dorami {

/// Throws an Error if an input could turn into code, or a placeholder can't be filled.
void check_command(const StepSpec& step);

/// The argument vector of one task. `input` is read only if the step has `inputs`.
std::vector<std::string> command_line(const StepSpec& step, TaskIndex index, std::string_view input);

}  // namespace dorami
