#pragma once
#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "worker/executor/effects.hpp"

/// What the executor is told. An event about an attempt or a folder that is gone is harmless.
namespace dorami::exec {

struct LinkOpened {};
struct LinkClosed {};
struct Received {
  wire::ToWorker message;
};

/// SIGTERM or SIGINT. The first drains the worker, and a second cuts the grace period short.
struct StopRequested {};

struct Wrote {
  Fence fence{};
  Stream stream = Stream::output;
  std::string bytes;
};

struct Exit {
  Ending ending = Ending::exited;
  std::int32_t code = 0;
  /// May be empty when the code says it all.
  std::string error;

  [[nodiscard]] bool succeeded() const { return ending == Ending::exited && code == 0; }
};

/// Nothing of the attempt runs any more, and all that it wrote has been told.
struct Ended {
  Fence fence{};
  Exit exit;
  /// More output, which is kept whole or not at all.
  std::string output;
  /// How many ends of its slot came to light at once, from this one on.
  std::uint32_t together = 1;
};

/// The slot takes more tasks of its step: `at_once` that run, and `ahead` more that start in order as others end.
struct Room {
  SlotId slot{};
  std::uint32_t at_once = 1;
  std::uint32_t ahead = 0;
};

/// An attempt's time limits run only while it is `running`, and start anew when it enters that.
enum class Phase : std::uint8_t { preparing, running, wrapping_up };

struct Entered {
  Fence fence{};
  Phase phase = Phase::running;
};

/// The attempt has left its slot through no fault of its own, started or not. It goes back to the coordinator.
struct Withdrawn {
  Fence fence{};
  std::string why;
};

/// The attempt has left its slot, and may or may not be to blame: start it again, in a slot of its own.
struct Restart {
  Start start;
  /// How it ends if it may not run again.
  Exit exit;
};

/// Comes after Wrote events for all the output that the task wrote before it called.
struct SaveCheckpoint {
  CallId call{};
  Fence fence{};
  std::string bytes;
};

struct LoadCheckpoint {
  CallId call{};
  Fence fence{};
};

struct ReportProgress {
  CallId call{};
  wire::Progress progress;
};

/// If they are refused, the attempt fails too.
struct Spawned {
  CallId call{};
  Fence fence{};
  /// Empty for its own.
  std::string step;
  /// Tagged.
  std::vector<std::string> inputs;
};

/// For the case that the attempt fails.
struct RetryAfter {
  CallId call{};
  Fence fence{};
  Duration wait{};
};

struct ReadOutputs {
  CallId call{};
  Fence fence{};
  std::string step;
  wire::OutputCursor from;
};

struct SpoolRead {
  SpoolId spool;
  std::string bytes;
};

/// A failed write must be told before the answer to any later read.
struct SpoolFailed {
  SpoolId spool;
  std::string error;
};

/// A part of a job's bundle.
struct Extent {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  bool operator==(const Extent&) const = default;
};

struct FolderLacks {
  FolderId folder{};
  std::vector<Extent> extents;
};

struct FolderWritten {
  std::uint64_t size = 0;
};

struct FolderReady {
  FolderId folder{};
};

struct FolderFailed {
  FolderId folder{};
  /// How the attempts that wait for it end.
  Exit exit;
};

/// Something that outlives its slot is using the folder, until one FolderLeft.
struct FolderKept {
  FolderId folder{};
};

struct FolderLeft {
  FolderId folder{};
};

using Event = std::variant<LinkOpened, LinkClosed, Received, StopRequested, Wrote, Ended, Room, Entered, Withdrawn,
                           Restart, SaveCheckpoint, LoadCheckpoint, Spawned, RetryAfter, ReadOutputs, ReportProgress,
                           SpoolRead, SpoolFailed, FolderLacks, FolderWritten, FolderReady, FolderFailed, FolderKept,
                           FolderLeft, wire::Probed>;

}  // namespace dorami::exec
