#pragma once
#include <functional>
#include <string>

#include "worker/tasks/messages.hpp"

namespace dorami::tasks {

/// Passes the files that match to `take`, in pieces, in the form of serialization/collected.hpp. A folder that matches
/// stands for all the files below it, and so does `**` for any depth of folders. It stops before a file that it
/// refuses.
Done gather_files(const Gather& order, const std::function<void(std::string)>& take);

}  // namespace dorami::tasks
