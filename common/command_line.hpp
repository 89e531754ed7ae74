#pragma once
#include <string>
#include <string_view>
#include <vector>

#include "common/spec.hpp"

namespace dorami {

/// Throws an Error if an input could turn into code, or a placeholder can't be filled.
void check_command(const StepSpec& step);

/// Throws an Error if a placeholder of a `key`, `dedup` or `collect` could never be filled.
void check_template(const StepSpec& step, std::string_view pattern);
/// The {words} that the command and the templates of a step with `records` name, each once.
std::vector<std::string> named_fields(const StepSpec& step);

/// The argument vector of one task. `input` is as stored, and is read only if the step has `inputs` or the task was
/// spawned. Throws an Error if a record lacks a field that the command names.
std::vector<std::string> command_line(const StepSpec& step, TaskIndex index, std::string_view input);

/// `pattern` with its placeholders filled in for one task, as for `key`, `dedup` and `collect`. It never throws: what a
/// record lacks is empty. {host} is the lower-case host of a URL, with its port unless that is the scheme's own.
std::string fill_template(const StepSpec& step, std::string_view pattern, TaskIndex index, std::string_view input);
/// What `dedup` tells a task by. An input that lacks a field of the template is a duplicate only of an equal input.
std::string dedup_value(const StepSpec& step, TaskIndex index, std::string_view input);

}  // namespace dorami
