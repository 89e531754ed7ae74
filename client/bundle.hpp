#pragma once
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "common/files.hpp"
#include "common/spec.hpp"

namespace dorami::client {

/// The local files that a job ships.
class Bundle {
 public:
  /// Adds a file, or a folder with all that is in it; links are followed. A path below `base` keeps its place in the
  /// job's folder, and any other goes there under its last name. Throws Error.
  void add(const Path& path, const Path& base = {});

  [[nodiscard]] std::vector<FileSpec> files() const;
  /// Gives `sink` the files' bytes, in the order of `files`. Throws an Error if one has changed since `add`.
  void read(const std::function<void(std::string_view)>& sink) const;

 private:
  struct Entry {
    FileSpec spec;
    Path source;
  };
  void add_tree(const Path& source, const Path& place);
  void add_file(const Path& source, const Path& place, std::filesystem::perms permissions);
  void insert(Entry entry);

  std::map<std::string, Entry> entries_;
  std::uint64_t bytes_ = 0;
};

}  // namespace dorami::client
