#pragma once
#include <array>
#include <vector>

#include "coordinator/core/placement.hpp"

namespace dorami::core {

/// Where a run of tasks was sent, and how the workers compared at that moment.
struct Decision {
  TaskId first;
  std::uint64_t count = 0;
  std::uint32_t attempt = 1;
  WallTime at;
  std::uint64_t backlog = 0;
  bool duration_known = false;
  std::vector<Prediction> predictions;
};

/// Fills in all but `first`, `count` and `at`. `chosen` may be null.
void weigh(const Need& need, const Worker* chosen, Decision& decision);

/// The latest decisions, for `explain`. Those about short tasks are kept apart, so that a flood of them does not push
/// out the placement of a task that runs for an hour.
class Decisions {
 public:
  static constexpr std::size_t kept = 8192;

  /// Takes the place of the oldest, whose memory it uses again.
  Decision& add(const Need& need, const Worker& chosen);
  /// Oldest first.
  [[nodiscard]] std::vector<const Decision*> about(TaskId task) const;

 private:
  struct Ring {
    std::vector<Decision> entries;
    std::size_t added = 0;
  };
  std::array<Ring, 2> rings_;
};

}  // namespace dorami::core
