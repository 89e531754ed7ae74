#pragma once
#include "client/api.hpp"
#include "serialization/task_setup.hpp"

/// Fetches what it takes to run one task on this machine. It changes nothing in the cluster. Each call throws Error.
namespace dorami::client {

/// `task` is "step/index", or the index alone in a job of one step.
TaskSetup fetch_setup(Api& api, JobId job, std::string_view task);

/// Writes the job's shipped files below `folder`.
void fetch_files(Api& api, const TaskSetup& setup, const Path& folder);

/// Gives `sink` what `dorami input STEP` would print in that task.
void fetch_outputs(Api& api, const TaskSetup& setup, std::string_view step,
                   const std::function<void(std::string_view)>& sink);

}  // namespace dorami::client
