#pragma once
#include <string>

#include "serialization/wire.hpp"

/// Values as lines of a trace.
namespace dorami::sim {

std::string show(const wire::ToWorker& message);
std::string show(const wire::FromWorker& message);
std::string show(const JobSpec& spec);
std::string show(TaskId task);
/// "epoch.sequence"
std::string show(Fence fence);

}  // namespace dorami::sim
