#pragma once
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "coordinator/core/step.hpp"

namespace dorami::core {

inline constexpr std::uint64_t unlimited = std::numeric_limits<std::uint64_t>::max();

/// One value of a `key` template, across all jobs. It is forgotten once it has no task and holds nothing back.
struct Key {
  const std::string* name = nullptr;
  std::vector<KeyQueue*> queues;
  /// The strictest of those queues' steps.
  std::uint64_t limit = unlimited;
  Duration interval{};

  /// Strays too.
  std::uint64_t in_flight = 0;
  /// Under a rate, flights whose start is too unsure to time the next one by until it is reported.
  std::uint64_t unconfirmed = 0;
  /// At its worker, by our clock. It is a forecast, and may lie ahead, until the start is reported.
  std::optional<TimePoint> last_start;
  TimePoint held_until = TimePoint::min();
  TimePoint review_at = never;

  [[nodiscard]] bool is_paced() const { return interval > Duration{}; }
};

}  // namespace dorami::core
