#pragma once
#include "client/cli/command.hpp"

namespace dorami::cli {

inline constexpr Option folder_option{"folder", "DIR",
                                      "Put the job's files here and keep them (default: a temporary one)"};

/// `dorami replay JOB TASK`.
int replay_here(const Arguments& arguments, Console& console);

}  // namespace dorami::cli
