#include "common/spec.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace dorami {
namespace {

/// `to - from`, which may not fit a signed number.
std::uint64_t width(const Range& range) {
  return static_cast<std::uint64_t>(range.to) - static_cast<std::uint64_t>(range.from);
}

}  // namespace

std::uint64_t StepSpec::task_count() const {
  if (inputs) return inputs->count;
  if (!range) return 1;
  if (range->to < range->from) return 0;
  // Saturates just past the limit, so that the widest range is refused and does not wrap to nothing.
  return std::min(width(*range) / range->chunk.value_or(1), limits::tasks_per_step) + 1;
}

std::uint64_t JobSpec::bundle_size() const {
  std::uint64_t size = 0;
  for (const FileSpec& file : files) size += file.size;
  return size;
}

std::uint64_t JobSpec::input_count() const {
  std::uint64_t count = 0;
  for (const StepSpec& step : steps) count += step.inputs ? step.inputs->count : 0;
  return count;
}

Bounds bounds_of(const Range& range, TaskIndex index) {
  const std::uint64_t chunk = range.chunk.value_or(1);
  const std::uint64_t lo = static_cast<std::uint64_t>(range.from) + index * chunk;
  const std::uint64_t hi = lo + std::min(chunk - 1, width(range) - index * chunk);
  return {static_cast<std::int64_t>(lo), static_cast<std::int64_t>(hi)};
}

std::string input_of(const Range& range, TaskIndex index) {
  const auto [lo, hi] = bounds_of(range, index);
  return range.chunk ? fmt::format("{}..{}", lo, hi) : std::to_string(lo);
}

}  // namespace dorami
