#pragma once
#include <algorithm>
#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "common/error.hpp"
#include "serialization/wire.hpp"

/// What a worker says to its keepers and its tasks, and they to it.
namespace dorami::tasks {

/// Only for a keeper that is idle. An idle keeper ignores the other orders: they crossed its Done.
struct Run {
  std::vector<std::string> arguments;
  /// The job's.
  std::string folder;
  /// As in the step.
  std::string cwd;
  /// Set on top of what the keeper inherited. It holds PATH.
  StringMap environment;
  /// Its standard input, output and error come with this message, and the keeper relays nothing.
  bool attached = false;
};
DORAMI_FIELDS(Run, arguments, folder, cwd, environment, attached)

struct Glob {
  std::string pattern;
  /// It differs from task to task.
  bool is_tasks_own = false;
};
DORAMI_FIELDS(Glob, pattern, is_tasks_own)

/// Only for a keeper that is idle. Answered by Output of the `files` stream, and Done.
struct Gather {
  std::string folder;
  std::vector<Glob> globs;
  std::uint64_t most_bytes = 0;
  /// A glob that is not the task's own passes over files that have not changed since.
  std::int64_t since_ns = 0;
};
DORAMI_FIELDS(Gather, folder, globs, most_bytes, since_ns)

struct Stop {
  /// SIGTERM or SIGKILL.
  std::int32_t signal = 0;
};
DORAMI_FIELDS(Stop, signal)

/// Answered by Flushed, after all that the task has written so far.
struct Flush {};
BOOST_DESCRIBE_STRUCT(Flush, (), ())

using ToKeeper = std::variant<Run, Stop, Flush, Gather>;

/// A keeper's first message.
struct Awake {};
BOOST_DESCRIBE_STRUCT(Awake, (), ())

struct Output {
  Stream stream = Stream::output;
  std::string bytes;
};
DORAMI_FIELDS(Output, stream, bytes)

struct Flushed {};
BOOST_DESCRIBE_STRUCT(Flushed, (), ())

/// The codes that a shell gives.
inline constexpr int cannot_run = 126;
inline constexpr int no_such_program = 127;

/// No process of the attempt is left.
struct Done {
  Ending ending = Ending::exited;
  std::int32_t code = 0;
  std::string error;
};
DORAMI_FIELDS(Done, ending, code, error)

using FromKeeper = std::variant<Output, Flushed, Done, Awake>;

inline constexpr const char* socket_variable = "DORAMI_TASK_SOCKET";
inline constexpr const char* secret_variable = "DORAMI_TASK_SECRET";
inline constexpr const char* fence_variable = "DORAMI_FENCE";

enum class Verb : std::uint8_t { save, load, progress, spawn, input, retry_after };
BOOST_DESCRIBE_ENUM(Verb, save, load, progress, spawn, input, retry_after)

/// A connection to the task socket carries one Call and its Reply. The worker never waits for a caller to read, so
/// after each read that leaves the Reply incomplete, the caller sends a byte to ask for more.
struct Call {
  Verb verb = Verb::load;
  Fence fence{};
  std::string secret;
  std::string bytes;
  std::uint64_t done = 0;
  std::uint64_t total = 0;
  std::string step;
  /// Plain text.
  std::vector<std::string> inputs;
  wire::OutputCursor from;
  Duration wait{};
};
DORAMI_FIELDS(Call, verb, fence, secret, bytes, done, total, step, inputs, from, wait)

/// A Call has one checkpoint, or one input and a piece's worth of others.
inline constexpr std::uint64_t largest_call = std::max(limits::checkpoint, limits::input) + 2 * limits::piece;

struct Reply {
  /// Empty for a success.
  std::string error;
  Fault fault = Fault::internal;
  std::string bytes;
  std::optional<wire::OutputCursor> next;
};
DORAMI_FIELDS(Reply, error, fault, bytes, next)

}  // namespace dorami::tasks
