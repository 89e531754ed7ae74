#pragma once
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "common/error.hpp"
#include "serialization/wire.hpp"
#include "worker/executor/change.hpp"

/// What the executor asks of the code around it. Each action names the events (events.hpp) that answer it.
namespace dorami::exec {

/// One making of a job's folder. A job that starts afresh gets another, so late events can't be taken for its own.
enum class FolderId : std::uint64_t {};
/// One request of a running task, numbered by whoever carries it.
enum class CallId : std::uint64_t {};
/// For a request whose Answer nobody waits for.
inline constexpr CallId no_call{};
/// One use of a slot, from its first task until it has none.
enum class SlotId : std::uint64_t {};

/// Answered by any number of Wrote, and then one Ended, Withdrawn or Restart. A slot gets a second task only after a
/// Room.
struct Start {
  Fence fence{};
  TaskId task;
  std::uint32_t attempt = 1;
  std::shared_ptr<const StepSpec> step;
  std::string input;
  FolderId folder{};
  SlotId slot{};
  std::uint32_t depth = 0;
  /// Empty if there is none.
  std::string checkpoint;
  /// It has been through a Restart, and must share its process with no earlier task either.
  bool needs_new_process = false;
};

/// Take back an attempt that waits ahead in its slot, unless it has started. Answered by Withdrawn, or not at all.
struct Recall {
  Fence fence{};
};

/// Ask the attempt to stop, as SIGTERM does.
struct Terminate {
  Fence fence{};
};

/// Make it stop, as SIGKILL does.
struct Kill {
  Fence fence{};
};

/// Each call gets exactly one.
struct Answer {
  CallId call{};
  std::optional<Error> error;
  /// The checkpoint for a LoadCheckpoint, and the outputs for a ReadOutputs.
  std::string bytes;
  /// Where further outputs begin.
  std::optional<wire::OutputCursor> next;
};

/// A file for bytes that the link can't take yet.
struct SpoolId {
  Fence fence{};
  Stream stream = Stream::output;
  auto operator<=>(const SpoolId&) const = default;
};

/// Append to it, and create it if need be. Answered only by SpoolFailed.
struct WriteSpool {
  SpoolId spool;
  std::string bytes;
  /// Its size so far.
  std::uint64_t offset = 0;
};

/// Answered by SpoolRead, in full, or by SpoolFailed.
struct ReadSpool {
  SpoolId spool;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};

struct RemoveSpool {
  SpoolId spool;
};

/// Make a folder that holds these files. Answered by FolderReady, FolderLacks or FolderFailed.
struct OpenFolder {
  FolderId folder{};
  JobId job{};
  std::vector<FileSpec> files;
};

/// Bytes that the folder lacks, by their place in the job's bundle. Always answered by FolderWritten. FolderReady
/// follows the last of them, and FolderFailed may follow any.
struct WriteFolder {
  FolderId folder{};
  std::uint64_t offset = 0;
  std::string bytes;
};

struct RemoveFolder {
  FolderId folder{};
};

/// Time a TCP connect to this "host:port". Answered by wire::Probed.
struct Probe {
  std::string target;
};

/// Close the link and dial again. No LinkClosed is needed.
struct HangUp {
  std::string reason;
};

/// Kill whatever still runs and exit. It is the last action.
struct Quit {
  /// Empty after a drain.
  std::optional<Error> error;
};

using Action = std::variant<Start, Recall, Terminate, Kill, Answer, WriteSpool, ReadSpool, RemoveSpool, OpenFolder,
                            WriteFolder, RemoveFolder, Probe, HangUp, Quit>;

/// To be performed in the order of its fields.
struct Effects {
  /// They go ahead of the frames that are waiting.
  std::vector<wire::Pong> pongs;
  std::vector<wire::FromWorker> messages;
  std::vector<Action> actions;
  /// Each change of an attempt's stage, for whoever watches.
  std::vector<Change> changes;
  /// When to call `step` again if no event comes first. It replaces the earlier one.
  TimePoint wake = never;
};

}  // namespace dorami::exec
