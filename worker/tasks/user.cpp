#include "worker/tasks/user.hpp"

#include <fmt/core.h>
#include <grp.h>
#include <pwd.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <cstdlib>

#include "common/error.hpp"
#include "common/text.hpp"

namespace dorami::tasks {

void User::become() const {
  if (setgroups(groups.size(), groups.data()) != 0 || setgid(gid) != 0 || setuid(uid) != 0 ||
      prctl(PR_SET_DUMPABLE, 0) != 0) {
    throw system_error("can't become user " + name);
  }
  setenv("HOME", home.c_str(), 1);
  setenv("USER", name.c_str(), 1);
  setenv("LOGNAME", name.c_str(), 1);
}

void User::own(const Path& path) const {
  if (lchown(path.c_str(), uid, gid) != 0) throw system_error(fmt::format("can't give {} to {}", path.string(), name));
}

std::optional<User> find_task_user(const std::string& name) {
  if (name.empty()) return std::nullopt;
  const auto number = parse_integer<uid_t>(name);
  const passwd* entry = number ? getpwuid(*number) : getpwnam(name.c_str());
  if (entry == nullptr) throw Error(Fault::bad_input, fmt::format("--run-as: there is no user {}", printable(name)));
  if (entry->pw_uid == geteuid()) return std::nullopt;
  if (geteuid() != 0) {
    throw Error(Fault::bad_input, fmt::format("--run-as {} needs a worker that is started as root", printable(name)));
  }
  User user{entry->pw_name, entry->pw_uid, entry->pw_gid, {}, entry->pw_dir};
  int count = 0;
  while (getgrouplist(user.name.c_str(), user.gid, user.groups.data(), &count) < 0) {
    user.groups.resize(static_cast<std::size_t>(count));
  }
  return user;
}

}  // namespace dorami::tasks
