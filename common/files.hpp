#pragma once
#include <sys/types.h>

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

/// Small file helpers. Each throws an Error that names the path.
namespace dorami {

using Path = std::filesystem::path;

/// Owns a file descriptor.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Fd& operator=(Fd other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Fd();

  [[nodiscard]] int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

/// open(2) with O_CLOEXEC.
Fd open_file(const Path& path, int flags, mode_t mode = 0600);
/// Up to `size` bytes; fewer only at the end of the file. `name` is for the error.
std::string read_up_to(int fd, std::size_t size, const std::string& name);
void write_all(int fd, std::string_view bytes, const std::string& name);
/// Refuses a file of more than `limit` bytes.
std::string read_file(const Path& path, std::size_t limit);
/// Readers see the old content or the new, never a part.
void replace_file(const Path& path, std::string_view bytes, mode_t mode);
/// Of a file or a folder.
void sync_to_disk(const Path& path);

/// Makes the folder, for its owner alone, if it is missing, and locks it for as long as the result lives.
Fd lock_data_folder(const Path& folder);
/// $XDG_STATE_HOME/dorami, or ~/.local/state/dorami.
Path state_folder();

}  // namespace dorami
