#pragma once
#include "client/cli/command.hpp"

namespace dorami::cli {

inline constexpr Option follow_option{"follow", "", "Go on until the task or the job ends", false, 'f'};

/// `dorami logs`.
int print_logs(const Arguments& arguments, Console& console);

}  // namespace dorami::cli
