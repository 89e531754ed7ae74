#pragma once
#include <cstdint>
#include <list>
#include <string>
#include <unordered_map>

#include "common/files.hpp"
#include "common/limits.hpp"
#include "common/spec.hpp"

namespace dorami::tasks {

/// Shipped files by content. It outlasts the worker, and gives up the least recently used to stay within its limits.
/// Files are copied in and out, and checked on the way out, so neither a task nor a power cut can spoil a later job.
class FileCache {
 public:
  /// Throws Error.
  FileCache(Path folder, std::uint64_t capacity, std::uint64_t most_files = limits::cached_files);

  [[nodiscard]] std::uint64_t size() const { return size_; }
  /// Writes over `target`. False if it has no good copy, or the target can't take it.
  bool copy_out(const FileSpec& file, const Path& target);
  /// A file that does not fit, in the cache or on the disk, is just not kept.
  void copy_in(const FileSpec& file, const Path& source);

 private:
  struct Entry {
    std::string sha256;
    /// On disk, so that empty and tiny files count too.
    std::uint64_t size = 0;
  };
  using Entries = std::list<Entry>;

  void remember(const std::string& sha256, std::uint64_t size);
  void evict(Entries::iterator entry);
  void shrink_to(std::uint64_t size, std::uint64_t files);

  Path folder_;
  std::uint64_t capacity_;
  std::uint64_t most_files_;
  std::uint64_t size_ = 0;
  /// The least recently used first.
  Entries entries_;
  std::unordered_map<std::string, Entries::iterator> index_;
};

/// Whether the file at `path` has the content that `file` names. Throws Error.
bool has_content(const Path& path, const FileSpec& file);

}  // namespace dorami::tasks
