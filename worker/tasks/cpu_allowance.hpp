#pragma once
#include <cstdint>
#include <optional>

#include "common/files.hpp"

namespace dorami::tasks {

/// The CPUs that this process may keep busy, by its affinity and its cgroup's quota. At least 1.
std::uint32_t cpu_allowance();

/// The tightest quota of this process's cgroup (v1 or v2) and those above it, in CPUs, rounded up. `root` holds "proc"
/// and "sys".
std::optional<std::uint32_t> cgroup_cpu_quota(const Path& root);

}  // namespace dorami::tasks
