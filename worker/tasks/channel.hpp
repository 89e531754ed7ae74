#pragma once
#include <sys/socket.h>
#include <sys/un.h>

#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/files.hpp"
#include "serialization/codec.hpp"

/// Messages over a local stream socket: each is its length and its encoding.
namespace dorami::tasks {

using MessageSize = std::uint32_t;

template <class Message>
void append_message(std::string& out, const Message& message) {
  const std::size_t start = out.size();
  out.append(sizeof(MessageSize), '\0');
  encode_to(out, message);
  const auto size = static_cast<MessageSize>(out.size() - start - sizeof(MessageSize));
  std::memcpy(out.data() + start, &size, sizeof size);
}

/// Waits for room if it must. Up to three descriptors go with the first byte. False if the peer has gone.
bool send_all(int socket, std::string_view bytes, std::span<const int> descriptors = {});

template <class Message>
bool send_message(int socket, const Message& message, std::span<const int> descriptors = {}) {
  std::string bytes;
  append_message(bytes, message);
  return send_all(socket, bytes, descriptors);
}

class Inbox {
 public:
  /// Reads once. False if the peer has gone.
  bool fill(int socket);
  /// The bytes that it holds of messages not yet taken.
  [[nodiscard]] std::size_t size() const { return bytes_.size() - taken_; }

  /// Those that came with the latest read that had any.
  std::vector<Fd> take_descriptors() { return std::exchange(descriptors_, {}); }

  /// Empty until a whole message is there. Throws Error for one that is malformed.
  template <class Message>
  std::optional<Message> next() {
    const std::optional<std::string_view> body = next_body();
    return body ? std::optional(decode<Message>(*body)) : std::nullopt;
  }

 private:
  std::optional<std::string_view> next_body();

  std::string bytes_;
  std::size_t taken_ = 0;
  std::vector<Fd> descriptors_;
};

/// Two connected stream sockets.
std::pair<Fd, Fd> socket_pair();
/// False if the peer has gone.
bool send_descriptor(int socket, int fd);
/// Empty if the peer has gone.
Fd receive_descriptor(int socket);

/// An address holds at most 107 bytes of path, so this one names the socket's folder by a descriptor.
class SocketAddress {
 public:
  explicit SocketAddress(const Path& path);
  [[nodiscard]] const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address_); }
  static constexpr unsigned size = sizeof(sockaddr_un);

 private:
  Fd folder_;
  sockaddr_un address_{};
};

}  // namespace dorami::tasks
