#include "common/files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "common/error.hpp"
#include "common/units.hpp"

namespace dorami {

Fd::~Fd() {
  if (fd_ >= 0) close(fd_);
}

Fd open_file(const Path& path, int flags, mode_t mode) {
  Fd file(open(path.c_str(), flags | O_CLOEXEC, mode));
  if (!file) throw system_error("can't open " + path.string(), Fault::bad_input);
  return file;
}

std::string read_up_to(int fd, std::size_t size, const std::string& name) {
  std::string bytes;
  for (std::size_t have = 0; have < size;) {
    if (have == bytes.size()) bytes.resize(std::min<std::size_t>(size, std::max<std::size_t>(2 * have, 16 * KiB)));
    const ssize_t got = read(fd, bytes.data() + have, bytes.size() - have);
    if (got < 0 && errno != EINTR) throw system_error("can't read " + name, Fault::bad_input);
    if (got == 0) return bytes.erase(have);
    if (got > 0) have += static_cast<std::size_t>(got);
  }
  return bytes;
}

void write_all(int fd, std::string_view bytes, const std::string& name) {
  while (!bytes.empty()) {
    const ssize_t put = write(fd, bytes.data(), bytes.size());
    if (put < 0 && errno != EINTR) throw system_error("can't write " + name);
    if (put > 0) bytes.remove_prefix(static_cast<std::size_t>(put));
  }
}

std::string read_file(const Path& path, std::size_t limit) {
  std::string bytes = read_up_to(open_file(path, O_RDONLY).get(), limit + 1, path);
  if (bytes.size() > limit) {
    throw Error(Fault::too_large, fmt::format("{} is larger than {}", path.string(), format_size(limit)));
  }
  return bytes;
}

void replace_file(const Path& path, std::string_view bytes, mode_t mode) {
  std::string draft = path.string() + ".XXXXXX";
  const Fd file(mkostemp(draft.data(), O_CLOEXEC));
  if (!file) throw system_error("can't write " + path.string());
  try {
    write_all(file.get(), bytes, path);
    if (fchmod(file.get(), mode) != 0 || rename(draft.c_str(), path.c_str()) != 0) {
      throw system_error("can't write " + path.string());
    }
  } catch (const Error&) {
    unlink(draft.c_str());
    throw;
  }
}

void sync_to_disk(const Path& path) {
  if (fsync(open_file(path, O_RDONLY).get()) != 0) throw system_error("can't write " + path.string());
}

Fd lock_data_folder(const Path& folder) {
  std::error_code failure;
  if (std::filesystem::create_directories(folder, failure)) chmod(folder.c_str(), 0700);
  Fd lock(failure ? -1 : open((folder / "lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (!lock) {
    if (failure) errno = failure.value();
    throw system_error(fmt::format("the data folder {} must be writable by user {}", folder.string(), geteuid()),
                       Fault::bad_input);
  }
  // A process that was just killed holds its lock until the kernel has taken it apart.
  for (int tries = 0; flock(lock.get(), LOCK_EX | LOCK_NB) != 0; ++tries) {
    if (errno != EWOULDBLOCK) throw system_error("can't lock the data folder " + folder.string());
    if (tries == 50) {
      throw Error(Fault::conflict, fmt::format("the data folder {} is locked: another dorami process is using it. "
                                               "Stop that one, or choose another folder with --data",
                                               folder.string()));
    }
    usleep(10'000);
  }
  return lock;
}

Path state_folder() {
  if (const char* state = std::getenv("XDG_STATE_HOME"); state != nullptr && *state != '\0') {
    return Path(state) / "dorami";
  }
  const char* home = std::getenv("HOME");
  if (home == nullptr) throw Error(Fault::bad_input, "neither XDG_STATE_HOME nor HOME is set");
  return Path(home) / ".local/state/dorami";
}

}  // namespace dorami
