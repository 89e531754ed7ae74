#pragma once
#include <cstdint>

#include "common/fields.hpp"

namespace dorami {

enum class JobState : std::uint8_t { running, paused, succeeded, failed, cancelled };
BOOST_DESCRIBE_ENUM(JobState, running, paused, succeeded, failed, cancelled)

constexpr bool has_ended(JobState state) { return state != JobState::running && state != JobState::paused; }

enum class TaskState : std::uint8_t { waiting, running, succeeded, failed, cancelled, skipped };
BOOST_DESCRIBE_ENUM(TaskState, waiting, running, succeeded, failed, cancelled, skipped)

enum class WorkerState : std::uint8_t { ready, draining, suspect, lost };
BOOST_DESCRIBE_ENUM(WorkerState, ready, draining, suspect, lost)

/// A task's standard output is its result; its standard error is its log; `files` holds what it collected, in the form
/// of serialization/collected.hpp.
enum class Stream : std::uint8_t { output, log, files };
BOOST_DESCRIBE_ENUM(Stream, output, log, files)

/// How an attempt ended. Only `exited` with code 0 is a success.
enum class Ending : std::uint8_t {
  exited,
  signalled,
  /// By `timeout` or `stall_timeout`.
  timed_out,
  /// The program is missing or can't be run, or `cwd` is.
  not_started,
  output_too_large,
  /// Stopped by a drain or a Drop. It spends no retry.
  interrupted,
  /// The worker itself failed, as with a full disk. It spends no retry.
  worker_fault,
  /// The worker went away, or the task killed the process that watched it. It counts against the loss budget.
  lost,
  /// A handler answered with an error or broke its protocol, or what the task spawned or collected was refused.
  error,
};
BOOST_DESCRIBE_ENUM(Ending, exited, signalled, timed_out, not_started, output_too_large, interrupted, worker_fault,
                    lost, error)

}  // namespace dorami
