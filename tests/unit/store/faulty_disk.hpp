#pragma once
#include <cstdint>
#include <limits>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "common/files.hpp"

namespace dorami::test {

/// While it lives it is SQLite's default VFS, for one thread. It passes everything to the real one, and remembers which
/// writes were synced.
class FaultyDisk {
 public:
  static constexpr std::uint64_t unlimited = std::numeric_limits<std::uint64_t>::max();

  FaultyDisk();
  FaultyDisk(const FaultyDisk&) = delete;
  FaultyDisk& operator=(const FaultyDisk&) = delete;
  ~FaultyDisk();

  /// Writes into `folder` what a power cut would leave now: all that was synced, and some sectors of the rest.
  void leave_remains(const Path& folder, std::mt19937& random) const;

  /// Writes, truncations and syncs so far.
  std::uint64_t operations = 0;
  std::uint64_t syncs = 0;
  /// The operations from the first number up to, and without, the second fail.
  std::uint64_t fail_from = unlimited;
  std::uint64_t fail_until = unlimited;
  bool fail_syncs = false;
  /// The most that the files of a store's folder may hold together.
  std::uint64_t capacity = unlimited;

  /// With no bytes, a truncation.
  struct Change {
    std::size_t offset = 0;
    std::string bytes;
  };
  struct Image {
    std::string synced;
    std::vector<Change> unsynced;
  };
  std::map<Path, Image> images;
};

}  // namespace dorami::test
