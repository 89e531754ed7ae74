#include "client/cli/progress.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "client/cli/wording.hpp"
#include "common/net/loop.hpp"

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

}  // namespace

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
