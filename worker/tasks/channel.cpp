#include "worker/tasks/channel.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>

#include "common/limits.hpp"

namespace dorami::tasks {
namespace {

/// Bytes, with room for three descriptors beside them.
struct Envelope {
  Envelope(const char* bytes, std::size_t size) : data{const_cast<char*>(bytes), size} {}

  void enclose(std::span<const int> descriptors) {
    header.msg_controllen = descriptors.empty() ? 0 : CMSG_SPACE(descriptors.size_bytes());
    if (descriptors.empty()) return;
    cmsghdr* rights = CMSG_FIRSTHDR(&header);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    rights->cmsg_len = CMSG_LEN(descriptors.size_bytes());
    std::memcpy(CMSG_DATA(rights), descriptors.data(), descriptors.size_bytes());
  }

  [[nodiscard]] std::vector<Fd> enclosed() const {
    const cmsghdr* rights = CMSG_FIRSTHDR(&header);
    if (rights == nullptr) return {};
    std::vector<int> numbers((rights->cmsg_len - CMSG_LEN(0)) / sizeof(int));
    std::memcpy(numbers.data(), CMSG_DATA(rights), numbers.size() * sizeof(int));
    return std::vector<Fd>(numbers.begin(), numbers.end());
  }

  iovec data;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(3 * sizeof(int))> control{};
  msghdr header{.msg_iov = &data, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
};

}  // namespace

bool send_all(int socket, std::string_view bytes, std::span<const int> descriptors) {
  while (!bytes.empty()) {
    Envelope envelope(bytes.data(), bytes.size());
    envelope.enclose(descriptors);
    const ssize_t sent = sendmsg(socket, &envelope.header, MSG_NOSIGNAL);
    if (sent >= 0) {
      descriptors = {};
      bytes.remove_prefix(static_cast<std::size_t>(sent));
    } else if (errno == EAGAIN) {
      pollfd room{socket, POLLOUT, 0};
      poll(&room, 1, -1);
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

bool Inbox::fill(int socket) {
  bytes_.erase(0, std::exchange(taken_, 0));
  std::array<char, 2 * limits::piece> buffer;
  Envelope envelope(buffer.data(), buffer.size());
  const ssize_t got = recvmsg(socket, &envelope.header, MSG_CMSG_CLOEXEC);
  if (got <= 0) return got < 0 && (errno == EAGAIN || errno == EINTR);
  if (std::vector<Fd> enclosed = envelope.enclosed(); !enclosed.empty()) descriptors_ = std::move(enclosed);
  bytes_.append(buffer.data(), static_cast<std::size_t>(got));
  return true;
}

std::optional<std::string_view> Inbox::next_body() {
  MessageSize length = 0;
  if (size() < sizeof length) return std::nullopt;
  std::memcpy(&length, bytes_.data() + taken_, sizeof length);
  if (size() - sizeof length < length) return std::nullopt;
  const std::string_view body = std::string_view(bytes_).substr(taken_ + sizeof length, length);
  taken_ += sizeof length + length;
  return body;
}

std::pair<Fd, Fd> socket_pair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) throw system_error("can't make a socket");
  return {Fd(ends[0]), Fd(ends[1])};
}

bool send_descriptor(int socket, int fd) { return send_all(socket, "+", std::array{fd}); }

Fd receive_descriptor(int socket) {
  char byte = 0;
  Envelope envelope(&byte, 1);
  if (recvmsg(socket, &envelope.header, MSG_CMSG_CLOEXEC) != 1) return {};
  std::vector<Fd> enclosed = envelope.enclosed();
  return enclosed.empty() ? Fd() : std::move(enclosed.front());
}

SocketAddress::SocketAddress(const Path& path) : folder_(open_file(path.parent_path(), O_PATH | O_DIRECTORY)) {
  address_.sun_family = AF_UNIX;
  fmt::format("/proc/self/fd/{}/{}", folder_.get(), path.filename().string())
      .copy(address_.sun_path, sizeof address_.sun_path - 1);
}

}  // namespace dorami::tasks
