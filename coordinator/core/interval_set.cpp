#include "coordinator/core/interval_set.hpp"

#include <algorithm>

#include "common/error.hpp"

namespace dorami::core {

void IntervalSet::add(Interval span) {
  if (span.count == 0) return;
  size_ += span.count;
  auto next = runs_.lower_bound(span.first);
  std::uint64_t first = span.first;
  if (next != runs_.end() && next->first == span.first) {
    first = next->second;
    next = runs_.erase(next);
  }
  invariant(next == runs_.end() || next->second >= span.end(), "a task is added to a set once");
  if (next != runs_.end() && next->second == span.end()) {
    next->second = first;
  } else {
    runs_.emplace_hint(next, span.end(), first);
  }
}

void IntervalSet::remove(Interval span) {
  // Loading a job cuts its outcomes out of the last run, in order.
  const bool in_last = !runs_.empty() && runs_.rbegin()->second <= span.first;
  const auto run = in_last ? std::prev(runs_.end()) : runs_.upper_bound(span.first);
  invariant(run != runs_.end() && run->second <= span.first && span.end() <= run->first,
            "a removed task is in its set");
  size_ -= span.count;
  if (run->second < span.first) runs_.emplace_hint(run, span.first, run->second);
  if (span.end() == run->first) {
    runs_.erase(run);
  } else {
    run->second = span.end();
  }
}

bool IntervalSet::contains(std::uint64_t index) const {
  const auto run = runs_.upper_bound(index);
  return run != runs_.end() && run->second <= index;
}

Interval IntervalSet::front() const {
  const auto [end, first] = *runs_.begin();
  return {first, end - first};
}

std::vector<Interval> IntervalSet::intervals() const {
  std::vector<Interval> all;
  all.reserve(runs_.size());
  for (const auto& [end, first] : runs_) all.push_back({first, end - first});
  return all;
}

void add_index(std::vector<Interval>& runs, std::uint64_t index) {
  auto next = std::ranges::upper_bound(runs, index, {}, &Interval::first);
  const bool has_previous = next != runs.begin();
  invariant(!has_previous || std::prev(next)->end() <= index, "a task is added to a list once");
  if (has_previous && std::prev(next)->end() == index) {
    ++std::prev(next)->count;
  } else {
    next = std::next(runs.insert(next, {index, 1}));
  }
  if (next == runs.end() || next->first != index + 1) return;
  std::prev(next)->count += next->count;
  runs.erase(next);
}

}  // namespace dorami::core
