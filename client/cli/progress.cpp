#include "client/cli/progress.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "common/net/loop.hpp"
#include "common/text.hpp"

namespace dorami::cli {
namespace {

/// A job that is over sooner gets no bar, and a reason that passes sooner is not told.
constexpr Duration settle_time = 400ms;
constexpr Duration sample_interval = 100ms;
constexpr Duration rate_window = 30s;
constexpr std::size_t most_reasons = 16;

/// A job of one task is measured by what that task reports.
TaskProgress extent(const JobStatus& job) {
  if (job.tasks.total == 1 && job.progress && job.progress->total > 0) return *job.progress;
  return {job.tasks.total - job.tasks.waiting - job.tasks.running, job.tasks.total};
}

std::string list_counts(const TaskCounts& tasks) {
  std::string text;
  for_each_field(tasks, [&](std::string_view name, std::uint64_t count) {
    if (count == 1 && name == "duplicates") name.remove_suffix(1);
    if (count > 0 && name != "total") text += fmt::format("{}{} {}", text.empty() ? "" : ", ", count, name);
  });
  return text;
}

}  // namespace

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

Progress::Progress(Console& console) : console_(console), started_(net::now()) {}

Progress::~Progress() { console_.status(""); }

Duration Progress::next_wait() const {
  if (console_.has_status_line()) return 500ms;
  return std::clamp<Duration>(net::now() - started_, 500ms, 10s);
}

void Progress::update(const JobStatus& job) {
  if (has_ended(job.state)) return;
  const TimePoint now = net::now();
  explain(job, now);
  if (console_.has_status_line()) draw(job, now);
}

void Progress::explain(const JobStatus& job, TimePoint now) {
  const std::string reason = job.state == JobState::paused ? "it is paused" : job.reason.value_or("");
  held_since_ = reason.empty() ? never : std::min(held_since_, now);
  if (reason.empty() || now - held_since_ < settle_time || explained_.size() == most_reasons) return;
  // A reason whose figures change is still the same reason.
  std::string kind = reason;
  std::erase_if(kind, [](unsigned char c) { return std::isdigit(c) != 0; });
  if (explained_.insert(kind).second) console_.note(fmt::format("job {} is waiting: {}", to_string(job.id), reason));
}

void Progress::draw(const JobStatus& job, TimePoint now) {
  const auto [done, total] = extent(job);
  if (!samples_.empty() && done < samples_.back().done) samples_.clear();
  if (samples_.empty() || now - samples_.back().time >= sample_interval) {
    samples_.push_back({now, done});
    // The window stretches back to the last change, so that slow tasks still have a rate.
    while (samples_.size() > 2 && now - samples_[1].time > rate_window && samples_[1].done < done) samples_.pop_front();
    if (samples_.size() > 2 && samples_[samples_.size() - 3].done == done) samples_.erase(samples_.end() - 2);

    const double share = total == 0 ? 0 : std::min(1.0, static_cast<double>(done) / static_cast<double>(total));
    const std::size_t width = console_.columns() >= 100 ? 30 : 15;
    line_ =
        fmt::format("[{:<{}}] {}/{}", std::string(static_cast<std::size_t>(share * static_cast<double>(width)), '#'),
                    width, done, total);
    if (const Sample& first = samples_.front(); done > first.done && done <= total) {
      const double rate = static_cast<double>(done - first.done) / seconds(now - first.time);
      const double left = std::clamp(static_cast<double>(total - done) / rate, 1.0, 1e9);
      line_ += fmt::format("  {:.{}f}/s  ETA {}", rate, rate < 10 ? 2 : 0, rounded(scaled(1s, left)));
    }
    line_ += fmt::format("  {} running", job.tasks.running);
    if (job.tasks.total > 1 && job.progress) line_ += fmt::format(" at {}/{}", job.progress->done, job.progress->total);
    TaskCounts others = job.tasks;
    others.waiting = others.running = others.succeeded = 0;
    if (const std::string text = list_counts(others); !text.empty()) line_ += ", " + text;
  }
  if (now - started_ >= settle_time) console_.status(line_);
}

}  // namespace dorami::cli
