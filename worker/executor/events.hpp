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
};

/// Nothing of the attempt runs any more, and all that it wrote has been told.
struct Ended {
  Fence fence{};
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

using Event =
    std::variant<LinkOpened, LinkClosed, Received, StopRequested, Wrote, Ended, SaveCheckpoint, LoadCheckpoint,
                 ReportProgress, SpoolRead, SpoolFailed, FolderLacks, FolderWritten, FolderReady, FolderFailed>;

}  // namespace dorami::exec
