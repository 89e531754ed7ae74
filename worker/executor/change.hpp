#pragma once
#include <cstdint>
#include <memory>
#include <string>

#include "serialization/wire.hpp"

namespace dorami::exec {

/// Where an attempt stands on this worker:
///
///     waiting ─┬─ running ── succeeded | failed | interrupted
///              └─ returned
///
/// One that was interrupted by a crash of the process that it shared may be waiting again.
enum class Stage : std::uint8_t { waiting, running, succeeded, failed, interrupted, returned };
BOOST_DESCRIBE_ENUM(Stage, waiting, running, succeeded, failed, interrupted, returned)

/// `count` attempts, of consecutive tasks and fences, have come to a stage. Only `waiting` has more than one.
struct Change {
  Stage stage = Stage::waiting;
  TimePoint at;
  Fence fence{};
  TaskId task;
  std::uint32_t attempt = 1;
  std::shared_ptr<const wire::StepOrder> order;
  std::uint32_t count = 1;
  // Of one that has ended.
  Duration took{};
  Ending ending = Ending::exited;
  std::int32_t code = 0;
  std::string error;
};

}  // namespace dorami::exec
