#pragma once
#include <cstdint>
#include <string>
#include <string_view>

#include "common/views.hpp"

/// Counts, times and states, as people read them.
namespace dorami::cli {

/// "7 succeeded, 1 failed": the counts that are not 0.
std::string list_counts(const TaskCounts& tasks);
/// The same, or "no tasks".
std::string describe(const TaskCounts& tasks);
/// "schedule nightly runs next at …".
std::string describe(const ScheduleStatus& schedule);
/// "1 file", "2 files".
std::string counted(std::uint64_t count, std::string_view noun);
/// In this machine's zone.
std::string local_time(WallTime time);
/// Rounded for people: "350ms", "12s", "1h5m".
std::string rounded(Duration span);

}  // namespace dorami::cli
