#pragma once
#include <sys/types.h>

#include <functional>
#include <vector>

namespace dorami::tasks {

/// From now on, a process below this one that loses its parent becomes this one's child. Throws an Error if the system
/// can't do that, or can't list a process's children.
void adopt_orphans();

/// Every process below this one, parents first.
std::vector<pid_t> descendants();

/// Kills and reaps every process below this one, except the children that `spare` names and what is below those. It
/// passes over a process that it may not signal. Needs `adopt_orphans`.
void kill_descendants(const std::function<bool(pid_t)>& spare = {});

/// Calls `reaped(pid, status)` for each child that has ended. Returns whether any child is left.
bool reap_children(const std::function<void(pid_t, int)>& reaped);

}  // namespace dorami::tasks
