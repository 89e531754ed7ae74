#include "coordinator/server/timetable.hpp"

#include <algorithm>

#include "common/cron.hpp"

namespace dorami::server {
namespace {

/// Those later than `after`, up to `now`. It looks back only until it has enough, so a long outage costs no more.
std::vector<WallTime> latest_firings(const Cron& cron, WallTime after, WallTime now) {
  for (Duration span = 24h;; span *= 2) {
    const WallTime from = std::max(after, now - span);
    std::vector<WallTime> firings;
    for (WallTime at = cron.next_after(from); at <= now; at = cron.next_after(at)) firings.push_back(at);
    if (from == after || firings.size() >= most_waiting_firings) return firings;
  }
}

}  // namespace

PassedOver decide_firings(stored::Schedule& schedule, WallTime now, bool is_busy) {
  const std::optional<WallTime> first = next_firing(schedule);
  if (!first || *first > now) return {};
  const Duration patience = std::max(schedule.spec.catch_up.value_or(Duration{}), firing_grace);
  const WallTime too_old = now - patience - Duration{1};
  const std::vector<WallTime> due = latest_firings(Cron(schedule.spec), std::max(schedule.decided_until, too_old), now);
  schedule.decided_until = now;

  PassedOver passed{.missed_since = *first <= too_old ? first : std::nullopt};
  std::vector<WallTime>& waiting = schedule.waiting;
  if (schedule.spec.overlap == Overlap::skip && (is_busy || !waiting.empty())) {
    passed.overlapping = due.size();
    return passed;
  }
  waiting.insert(waiting.end(), due.begin(), due.end());
  const std::size_t most = schedule.spec.overlap == Overlap::replace ? 1 : most_waiting_firings;
  passed.overlapping = waiting.size() - std::min(waiting.size(), most);
  waiting.erase(waiting.begin(), waiting.begin() + static_cast<std::ptrdiff_t>(passed.overlapping));
  return passed;
}

bool runs_alone(const stored::Schedule& schedule) {
  return schedule.spec.overlap == Overlap::skip || schedule.spec.overlap == Overlap::queue;
}

std::optional<WallTime> next_firing(const stored::Schedule& schedule) {
  if (schedule.paused) return std::nullopt;
  return Cron(schedule.spec).next_after(schedule.decided_until);
}

void set_spec(stored::Schedule& schedule, ScheduleSpec spec, WallTime now) {
  if (spec.cron != schedule.spec.cron || spec.tz != schedule.spec.tz) {
    schedule.decided_until = std::max(schedule.decided_until, now);
    schedule.waiting.clear();
  }
  schedule.spec = std::move(spec);
}

void set_paused(stored::Schedule& schedule, bool paused, WallTime now) {
  if (std::exchange(schedule.paused, paused) == paused) return;
  schedule.decided_until = std::max(schedule.decided_until, now);
  schedule.waiting.clear();
}

ScheduleStatus schedule_status(const stored::Schedule& schedule) {
  return {.name = schedule.name,
          .cron = schedule.spec.cron,
          .tz = schedule.spec.tz,
          .overlap = schedule.spec.overlap,
          .paused = schedule.paused,
          .next_at = next_firing(schedule),
          .last_at = schedule.last_at,
          .last_job = schedule.last_job};
}

void fill_dates(JobSpec& job, const std::string& date) {
  for (StepSpec& step : job.steps) {
    if (step.date && step.date->empty()) step.date = date;
  }
}

}  // namespace dorami::server
