#pragma once
#include <cstdint>
#include <string>

#include "common/fields.hpp"

namespace dorami {

/// A task's `files` stream is, for each file, an encoded CollectedFile and then its bytes. It comes from a worker, so a
/// reader checks the path.
struct CollectedFile {
  /// Relative to the task's working folder.
  std::string path;
  std::uint64_t size = 0;
  bool executable = false;
  /// By the worker's calendar. Tasks of a job share a folder, so one may collect a file that another is still writing.
  /// Of several copies of a path, the one that was changed last holds, and of those the largest.
  std::int64_t changed_ns = 0;
};
DORAMI_FIELDS(CollectedFile, path, size, executable, changed_ns)

}  // namespace dorami
