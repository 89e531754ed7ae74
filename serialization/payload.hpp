#pragma once
#include "serialization/records.hpp"

namespace dorami {

/// A list of inputs is stored in parts of about this size.
inline constexpr std::size_t input_part_size = 32 * KiB;

/// Where in the store a message's bytes are: in its job's input list or bundle, or among its step's spawned inputs.
struct Payload {
  stored::Interval span;
  bool spawned = false;
};

/// The inputs of some tasks, all of them the step's own or all spawned. It is empty for tasks with no stored input.
inline Payload inputs_of(const StepSpec& step, stored::Interval tasks) {
  if (const std::uint64_t own = step.task_count(); tasks.first >= own) return {{tasks.first - own, tasks.count}, true};
  return step.inputs ? Payload{{step.inputs->first + tasks.first, tasks.count}} : Payload{};
}

}  // namespace dorami
