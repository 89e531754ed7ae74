#include "worker/tasks/scratch.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "common/error.hpp"
#include "common/log.hpp"

namespace dorami::tasks {
namespace {

namespace fs = std::filesystem;

constexpr mode_t passable = 0711;
constexpr std::string_view outside_prefix = "/var/tmp/dorami-worker-";

bool anyone_can_reach(const Path& path) {
  for (Path step = path; step.has_relative_path(); step = step.parent_path()) {
    struct stat info{};
    if (stat(step.c_str(), &info) != 0 || (info.st_mode & S_IXOTH) == 0) return false;
  }
  return true;
}

void make_writable(const Path& path) {
  std::error_code failure;
  if (!fs::is_directory(fs::symlink_status(path, failure))) return;
  chmod(path.c_str(), 0700);
  for (fs::directory_iterator entry(path, failure), end; entry != end; entry.increment(failure)) {
    make_writable(entry->path());
  }
}

}  // namespace

Scratch::Scratch(const Path& data, const std::optional<User>& user) {
  try {
    const Path folder = fs::canonical(data);
    root_ = anchor_ = folder / "dorami-scratch";
    clear();
    if (user && !anyone_can_reach(folder.parent_path())) {
      std::string outside = std::string(outside_prefix) + "XXXXXX";
      if (mkdtemp(outside.data()) == nullptr) throw system_error("can't make a folder for tasks in /var/tmp");
      root_ = outside;
      fs::create_symlink(root_, anchor_);
      fs::permissions(root_, fs::perms{passable});
    } else {
      if (user) fs::permissions(folder, fs::perms::group_exec | fs::perms::others_exec, fs::perm_options::add);
      make_folder(root_, user ? passable : 0700);
    }
    make_folder(jobs(), passable);
    make_folder(spool(), 0700);
    make_folder(programs(), 0755);
    const Path self = fs::read_symlink("/proc/self/exe");
    if (user && !anyone_can_reach(self)) {
      fs::copy_file(self, programs() / "dorami");
      fs::permissions(programs() / "dorami", fs::perms{0755});
    } else {
      fs::create_symlink(self, programs() / "dorami");
    }
  } catch (const fs::filesystem_error& error) {
    errno = error.code().value();
    throw system_error("can't prepare the data folder " + data.string());
  }
}

Scratch::~Scratch() { clear(); }

void Scratch::clear() const {
  std::error_code not_a_link;
  const Path outside = fs::read_symlink(anchor_, not_a_link);
  struct stat info{};
  if (outside.native().starts_with(outside_prefix) && lstat(outside.c_str(), &info) == 0 && info.st_uid == geteuid()) {
    remove_tree(outside);
  }
  remove_tree(anchor_);
}

TempFolder::TempFolder(std::string_view purpose) {
  std::string name = fs::absolute(fs::temp_directory_path()) / fmt::format("dorami-{}-XXXXXX", purpose);
  if (mkdtemp(name.data()) == nullptr) throw system_error("can't make " + name);
  path_ = name;
}

TempFolder::~TempFolder() { remove_tree(path_); }

void make_folder(const Path& path, mode_t mode) {
  // The umask takes nothing from a mode for the owner alone.
  if (mkdir(path.c_str(), mode) != 0 || (mode != 0700 && chmod(path.c_str(), mode) != 0)) {
    throw system_error("can't make the folder " + path.string());
  }
}

void remove_tree(const Path& path) {
  std::error_code failure;
  fs::remove_all(path, failure);
  if (failure == std::errc::permission_denied) {
    make_writable(path);
    fs::remove_all(path, failure);
  }
  if (failure) log::warn("can't remove {}: {}", path.string(), failure.message());
}

}  // namespace dorami::tasks
