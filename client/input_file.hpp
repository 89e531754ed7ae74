#pragma once
#include <functional>
#include <string_view>

#include "serialization/job_json.hpp"

namespace dorami::client {

/// Gives `take` each input of a file of any length, in the form in which `step` stores it. Throws an Error that names
/// the file and the line, also for a record that lacks a field which the step names.
void read_input_file(const InputFile& file, const StepSpec& step, const std::function<void(std::string_view)>& take);

}  // namespace dorami::client
