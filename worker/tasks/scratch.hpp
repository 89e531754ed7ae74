#pragma once
#include <optional>
#include <string_view>

#include "common/files.hpp"
#include "worker/tasks/user.hpp"

namespace dorami::tasks {

/// The files that last only as long as the worker. They are removed at its end, or else at its next start.
///
/// They are in its data folder. If tasks run as a user who can't get there, as under /root, they are in /var/tmp.
class Scratch {
 public:
  /// The caller must hold the data folder's lock. Throws Error.
  Scratch(const Path& data, const std::optional<User>& user);
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  [[nodiscard]] Path jobs() const { return root_ / "jobs"; }
  [[nodiscard]] Path spool() const { return root_ / "spool"; }
  [[nodiscard]] Path socket() const { return root_ / "socket"; }
  /// Holds this program as `dorami`, and nothing else that could hide a task's own.
  [[nodiscard]] Path programs() const { return root_ / "bin"; }

 private:
  void clear() const;

  /// In the data folder: `root_` itself, or a link to it.
  Path anchor_;
  Path root_;
};

/// A new private folder in the system's temporary one, which goes with this.
class TempFolder {
 public:
  /// Its name starts with "dorami-" and `purpose`. Throws Error.
  explicit TempFolder(std::string_view purpose);
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;
  ~TempFolder();

  /// Absolute.
  [[nodiscard]] const Path& path() const { return path_; }

 private:
  Path path_;
};

/// With exactly this mode. Throws an Error, also if it exists.
void make_folder(const Path& path, mode_t mode);
/// Also what a task has made read-only. It follows no link, and logs a failure.
void remove_tree(const Path& path);

}  // namespace dorami::tasks
