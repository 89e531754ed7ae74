#pragma once
#include <cstdint>
#include <string>
#include <string_view>

#include "common/files.hpp"

namespace dorami::client {

/// Writes files whose paths come from another machine, and never outside one folder: a path must be relative with no
/// "..", and no link below the folder is followed. Each method throws an Error that names the path.
class OutputFolder {
 public:
  /// Makes the folder if it is missing.
  explicit OutputFolder(Path folder);
  OutputFolder(const OutputFolder&) = delete;
  /// Removes a file that was begun and not finished.
  ~OutputFolder();

  void make_folder(std::string_view path);

  /// The file replaces whatever has its name, a link too, only once it is finished.
  void begin(std::string_view path, bool executable);
  void write(std::string_view bytes);
  void finish();

 private:
  /// Makes and opens the folders of `path` up to its last "/".
  [[nodiscard]] Fd open_parent(std::string_view path) const;

  Path folder_;
  Fd root_;
  std::string draft_name_;
  Fd parent_;
  Fd draft_;
  Path target_;
};

}  // namespace dorami::client
