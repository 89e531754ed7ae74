#pragma once
#include <functional>

#include "client/cli/command.hpp"
#include "client/cli/follow.hpp"
#include "client/submit.hpp"

namespace dorami::cli {

inline constexpr Option file_option{
    .name = "file", .value = "PATH", .help = "Ship a file or a folder to the job's folder", .repeat = Repeat::list};
inline constexpr Option detach_option{"detach", "", "Print the job's id once it is durable, and do not wait", false,
                                      'd'};
inline constexpr Option dry_run_option{"dry-run", "", "Print the commands, and run nothing"};

/// Applies the options to the job, submits it, and returns the exit code that `watch` gives.
/// Ctrl-C and a closed standard output cancel the job. A job with a schedule is not run now, and so not watched.
int launch(const Arguments& arguments, Console& console, client::LocalJob job,
           const std::function<int(Follower&)>& watch);

}  // namespace dorami::cli
