#pragma once
#include <bitset>
#include <string>

#include "common/spec.hpp"

namespace dorami {

/// The times that a cron line names, in a time zone.
///
/// When the clocks change, a line that covers every hour, or whose minutes start with "*", keeps its pace. Any other
/// line names times of day, and each fires once: a skipped one at the change, a repeated one the first time round.
class Cron {
 public:
  /// Throws an Error whose field is "cron" or "tz". A line that can never fire is refused.
  explicit Cron(const ScheduleSpec& spec);

  /// The first firing later than `time`.
  [[nodiscard]] WallTime next_after(WallTime time) const;

  /// The values that one field allows.
  using Values = std::bitset<64>;

 private:
  struct Search;

  Values minutes_;
  Values hours_;
  Values days_;
  Values months_;
  /// Sunday is 0.
  Values weekdays_;
  /// Both fields for the day are restricted, and then it is enough that one matches.
  bool either_day_ = false;
  bool keeps_pace_ = false;
  std::string zone_;
};

/// Throws an Error whose field is "cron" or "tz".
void check_schedule(const ScheduleSpec& spec);

/// Such as "2025-03-30". Throws an Error whose field is "tz".
std::string date_in(const std::string& zone, WallTime time);

}  // namespace dorami
