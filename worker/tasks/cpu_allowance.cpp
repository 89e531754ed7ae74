#include "worker/tasks/cpu_allowance.hpp"

#include <sched.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <string>

#include "common/limits.hpp"
#include "common/text.hpp"

namespace dorami::tasks {
namespace {

/// No quota reads "max" in v2 and -1 in v1.
std::optional<std::uint32_t> quota_in(const Path& group) {
  std::int64_t quota = 0;
  std::int64_t period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<std::uint32_t>(std::min<std::int64_t>((quota + period - 1) / period, limits::slots));
}

}  // namespace

std::optional<std::uint32_t> cgroup_cpu_quota(const Path& root) {
  std::optional<std::uint32_t> tightest;
  std::ifstream memberships(root / "proc/self/cgroup");
  for (std::string id, controllers, path; std::getline(memberships, id, ':') &&
                                          std::getline(memberships, controllers, ':') &&
                                          std::getline(memberships, path);) {
    if (!controllers.empty() && std::ranges::count(split(controllers, ','), "cpu") == 0) continue;
    const Path mount = root / "sys/fs/cgroup" / (controllers.empty() ? "" : "cpu");
    // In a container the path may be the host's, with the container's own group mounted as the top.
    for (Path group = Path(path).relative_path();; group = group.parent_path()) {
      if (const auto quota = quota_in(mount / group)) tightest = std::min(*quota, tightest.value_or(*quota));
      if (group.empty()) break;
    }
  }
  return tightest;
}

std::uint32_t cpu_allowance() {
  // The kernel refuses a mask with fewer bits than it has CPUs, and it has at most 8192.
  std::array<cpu_set_t, 8> mask{};
  sched_getaffinity(0, sizeof mask, mask.data());
  const auto cpus = static_cast<std::uint32_t>(std::max(1, CPU_COUNT_S(sizeof mask, mask.data())));
  return std::min(cpus, cgroup_cpu_quota("/").value_or(limits::slots));
}

}  // namespace dorami::tasks
