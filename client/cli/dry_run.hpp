#pragma once
#include "client/cli/console.hpp"
#include "client/submit.hpp"

namespace dorami::cli {

/// Prints each task's command, quoted for a shell. The inputs come from `list` if there is one, or else from the job.
void print_commands(const Submission& job, client::InputList* list, Console& console);

}  // namespace dorami::cli
