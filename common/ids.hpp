#pragma once
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/fields.hpp"

namespace dorami {

/// Rises with each job and is never used twice. Users see it in base 36.
enum class JobId : std::uint64_t {};

/// An attempt's identity: the coordinator's epoch in the upper half and a sequence number below. It only rises.
enum class Fence : std::uint64_t {};

template <class Id>
constexpr auto number(Id id) {
  return static_cast<std::underlying_type_t<Id>>(id);
}
constexpr Fence operator+(Fence fence, std::uint64_t count) { return Fence{number(fence) + count}; }

/// A step's position in its job.
using StepIndex = std::uint32_t;
/// A task's position in its step.
using TaskIndex = std::uint64_t;

struct TaskId {
  JobId job{};
  StepIndex step = 0;
  TaskIndex index = 0;
  auto operator<=>(const TaskId&) const = default;
};
DORAMI_FIELDS(TaskId, job, step, index)

std::string to_string(JobId job);
std::optional<JobId> parse_job_id(std::string_view text);

}  // namespace dorami
