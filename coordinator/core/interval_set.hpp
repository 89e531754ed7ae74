#pragma once
#include <cstdint>
#include <map>
#include <vector>

#include "serialization/records.hpp"

namespace dorami::core {

using stored::Interval;

/// A set of task indexes whose size in memory follows its gaps, not its members.
class IntervalSet {
 public:
  /// None of `span` may be in the set.
  void add(Interval span);
  /// All of `span` must be in the set.
  void remove(Interval span);

  [[nodiscard]] bool contains(std::uint64_t index) const;
  [[nodiscard]] std::uint64_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  /// The lowest run of a set that is not empty.
  [[nodiscard]] Interval front() const;
  [[nodiscard]] std::vector<Interval> intervals() const;

 private:
  /// From each run's end to its first index. Runs never touch.
  std::map<std::uint64_t, std::uint64_t> runs_;
  std::uint64_t size_ = 0;
};

/// The same for a short sorted list, as the store keeps them. `index` must not be in it.
void add_index(std::vector<Interval>& runs, std::uint64_t index);

}  // namespace dorami::core
