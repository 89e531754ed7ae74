#pragma once
#include <cstdint>
#include <map>
#include <optional>
#include <stdexcept>
#include <string_view>
#include <vector>

#include "worker/executor/events.hpp"
#include "worker/tasks/file_cache.hpp"
#include "worker/tasks/user.hpp"

namespace dorami::tasks {

/// A shipped file that no worker could use: it has a bad path, or is not what its digest says.
struct BadFile : std::runtime_error {
  using runtime_error::runtime_error;
};

/// Fills a job's folder with its shipped files. It throws BadFile, or another exception if the disk fails.
class FolderBuilder {
 public:
  /// Makes the folder, with all that the cache has. Once complete, it belongs to `user`.
  FolderBuilder(Path folder, std::vector<FileSpec> files, FileCache& cache, std::optional<User> user);

  [[nodiscard]] bool complete() const { return missing_.empty(); }
  /// The parts of the bundle that it was made without, none of them empty.
  [[nodiscard]] std::vector<exec::Extent> lacks() const;
  /// Takes each byte that it lacks once, in any order.
  void write(std::uint64_t offset, std::string_view bytes);

 private:
  struct Missing {
    FileSpec file;
    std::uint64_t written = 0;
  };

  /// False if its bytes must be fetched.
  bool create(const FileSpec& file);
  void set_mode(const FileSpec& file) const;
  void hand_over() const;

  Path folder_;
  FileCache& cache_;
  std::optional<User> user_;
  /// By offset in the bundle.
  std::map<std::uint64_t, Missing> missing_;
};

}  // namespace dorami::tasks
