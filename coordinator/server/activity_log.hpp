#pragma once
#include <deque>
#include <map>
#include <optional>
#include <string>

#include "coordinator/core/core.hpp"

namespace dorami::server {

/// The last five minutes of throughput, backlog and round-trip times, for the web page. It has no timer: it takes a
/// sample when the engine is awake anyway, as it is for each heartbeat.
class ActivityLog {
 public:
  void count(const core::Tally& tally);
  void sample_if_due(const core::Core& core);
  /// `cursor` is an earlier answer's `next`, or 0.
  [[nodiscard]] Activity after(std::uint64_t cursor) const;

 private:
  ActivitySample next_;
  std::optional<TimePoint> sampled_at_;
  std::deque<ActivitySample> samples_;
  /// Each ends with the latest sample.
  std::map<std::string, std::deque<std::optional<double>>> rtts_;
};

}  // namespace dorami::server
