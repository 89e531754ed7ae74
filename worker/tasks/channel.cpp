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

/// One byte, with room for one descriptor beside it.
struct Envelope {
  char byte = 0;
  iovec data{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{.msg_iov = &data, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
};

}  // namespace

bool send_all(int socket, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t sent = send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent >= 0) {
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
  const ssize_t got = recv(socket, buffer.data(), buffer.size(), 0);
  if (got <= 0) return got < 0 && (errno == EAGAIN || errno == EINTR);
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

bool send_descriptor(int socket, int fd) {
  Envelope envelope;
  cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header);
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  rights->cmsg_len = CMSG_LEN(sizeof fd);
  std::memcpy(CMSG_DATA(rights), &fd, sizeof fd);
  return sendmsg(socket, &envelope.header, MSG_NOSIGNAL) == 1;
}

Fd receive_descriptor(int socket) {
  Envelope envelope;
  if (recvmsg(socket, &envelope.header, MSG_CMSG_CLOEXEC) != 1) return {};
  const cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header);
  int fd = -1;
  if (rights != nullptr) std::memcpy(&fd, CMSG_DATA(rights), sizeof fd);
  return Fd(fd);
}

SocketAddress::SocketAddress(const Path& path) : folder_(open_file(path.parent_path(), O_PATH | O_DIRECTORY)) {
  address_.sun_family = AF_UNIX;
  fmt::format("/proc/self/fd/{}/{}", folder_.get(), path.filename().string())
      .copy(address_.sun_path, sizeof address_.sun_path - 1);
}

}  // namespace dorami::tasks
