#include "client/cli/wording.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ctime>

#include "common/net/loop.hpp"
#include "common/text.hpp"

namespace dorami::cli {

std::string list_counts(const TaskCounts& tasks) {
  std::string text;
  for_each_field(tasks, [&](std::string_view name, std::uint64_t count) {
    if (count == 1 && name == "duplicates") name.remove_suffix(1);
    if (count > 0 && name != "total") text += fmt::format("{}{} {}", text.empty() ? "" : ", ", count, name);
  });
  return text;
}

std::string describe(const TaskCounts& tasks) {
  const std::string text = list_counts(tasks);
  return text.empty() ? "no tasks" : text;
}

std::string describe(const ScheduleStatus& schedule) {
  if (schedule.paused || !schedule.next_at) return fmt::format("schedule {} is paused", printable(schedule.name));
  return fmt::format("schedule {} runs next at {}, in {}", printable(schedule.name), local_time(*schedule.next_at),
                     rounded(std::max<Duration>(*schedule.next_at - net::wall_now(), {})));
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string local_time(WallTime time) {
  const std::time_t seconds = std::chrono::system_clock::to_time_t(time);
  std::tm parts{};
  localtime_r(&seconds, &parts);
  std::string text(32, '\0');
  return text.erase(std::strftime(text.data(), text.size(), "%F %T", &parts));
}

std::string rounded(Duration span) {
  const Duration unit = span < 1s    ? Duration(1ms)
                        : span < 1h  ? Duration(1s)
                        : span < 24h ? Duration(1min)
                                     : Duration(1h);
  return format_duration(span - span % unit);
}

}  // namespace dorami::cli
