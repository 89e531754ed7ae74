#pragma once
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "common/error.hpp"
#include "common/net/address.hpp"
#include "common/net/loop.hpp"
#include "common/net/token.hpp"

namespace dorami::net {

struct LinkEvents {
  /// The handshake is done.
  std::function<void()> opened;
  std::function<void(std::string_view frame)> frame;
  /// The last event, also for a link that never opened. Fault::unavailable is worth another try; a refused token, an
  /// unvouched coordinator or another protocol version is not.
  std::function<void(const Error& why)> closed;
};

/// A WebSocket over TLS that carries binary frames of at most limits::frame. Destroying it closes it at once.
class Link {
 public:
  virtual ~Link() = default;
  virtual void send(std::string frame) = 0;
  /// Goes before the frames that are waiting.
  virtual void send_urgent(std::string frame) = 0;
  /// Bytes that wait to be written. The sender keeps this bounded.
  [[nodiscard]] virtual std::size_t backlog() const = 0;
};

/// Connects over TLS, whatever the URL's scheme, checks the coordinator against the token's fingerprint, and only then
/// presents the token. It gives up after `timeout`.
std::unique_ptr<Link> dial(Loop& loop, const Url& url, std::string_view path, const Token& token, Duration timeout,
                           LinkEvents events);

}  // namespace dorami::net
