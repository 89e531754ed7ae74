#pragma once
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "common/net/address.hpp"
#include "common/net/http.hpp"
#include "common/net/token.hpp"
#include "common/units.hpp"

namespace dorami::net {

struct Call {
  std::string method = "GET";
  /// Path and query, encoded.
  std::string target;
  Headers headers;
  std::string_view body;
  /// The longest silence to put up with.
  Duration timeout = 30s;
  /// If set, it takes the body of a 2xx answer piece by piece, and Reply::body stays empty.
  std::function<void(std::string_view)> sink;
  /// Holds as well as `timeout` while it connects.
  Duration connect_timeout = Duration::max();
  /// If set, it is called once there is a connection: from then on a call that fails may have reached the server.
  std::function<void()> on_sending;
};

struct Reply {
  unsigned status = 0;
  std::string body;
};

/// A blocking client that keeps its connection. It checks the coordinator against the token's fingerprint before it
/// sends the token.
class HttpClient {
 public:
  /// With no token it verifies nothing and sends nothing secret, which is enough for /healthz and /readyz.
  HttpClient(Url url, std::optional<Token> token);
  ~HttpClient();

  /// Tries once, and connects if it has to. Throws an Error: Fault::unavailable if no whole answer came, or
  /// Fault::unauthenticated if the token does not vouch for the peer.
  Reply send(const Call& call);

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace dorami::net
