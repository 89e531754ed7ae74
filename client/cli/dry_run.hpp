#pragma once
#include "client/cli/console.hpp"
#include "client/submit.hpp"

/// What can be said of a job with no coordinator.
namespace dorami::cli {

/// Prints each task's command, quoted for a shell. A handler's is printed once, followed by its inputs as JSON.
void print_commands(client::LocalJob job, Console& console);

/// Reads all its inputs, and returns a line such as "3 steps, 12 tasks". Throws the Error that a submit would.
std::string check_job(const client::LocalJob& job);

}  // namespace dorami::cli
