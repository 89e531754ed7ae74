#pragma once
#include <optional>

#include "common/views.hpp"
#include "coordinator/store/schedules.hpp"

/// Decides when a schedule runs. It has no clock and no store.
namespace dorami::server {

/// A firing this late still runs with no `catch_up`, so that a restart or a failover loses none.
inline constexpr Duration firing_grace = 1min;
/// Past this, the oldest are dropped.
inline constexpr std::size_t most_waiting_firings = 1000;

/// What `decide_firings` passed over.
struct PassedOver {
  /// The oldest firing that came too late to be made up for.
  std::optional<WallTime> missed_since;
  std::size_t overlapping = 0;
};

/// Adds the firings that are due and should run to `waiting`. `is_busy` tells whether the last job has yet to end.
PassedOver decide_firings(stored::Schedule& schedule, WallTime now, bool is_busy);

/// Whether a run has to wait until the last job has ended.
bool runs_alone(const stored::Schedule& schedule);
std::optional<WallTime> next_firing(const stored::Schedule& schedule);

/// Firings from before a change of the times, and those that fall in a pause, never run.
void set_spec(stored::Schedule& schedule, ScheduleSpec spec, WallTime now);
void set_paused(stored::Schedule& schedule, bool paused, WallTime now);

ScheduleStatus schedule_status(const stored::Schedule& schedule);
/// Gives `date` to the steps that have been given none.
void fill_dates(JobSpec& job, const std::string& date);

}  // namespace dorami::server
