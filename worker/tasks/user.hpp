#pragma once
#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "common/files.hpp"

namespace dorami::tasks {

/// An account that tasks run as, other than the worker's own.
struct User {
  std::string name;
  uid_t uid = 0;
  gid_t gid = 0;
  std::vector<gid_t> groups;
  std::string home;

  /// Makes the calling process this user for good, with its memory closed to the user's other processes.
  void become() const;
  void own(const Path& path) const;
};

/// By name or number. Empty for an empty name and for the worker's own user. Throws an Error if there is no such user,
/// or the worker is not root.
std::optional<User> find_task_user(const std::string& name);

}  // namespace dorami::tasks
