#pragma once
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/net/address.hpp"
#include "common/net/certificates.hpp"
#include "common/net/http.hpp"
#include "common/net/link.hpp"
#include "common/net/loop.hpp"

namespace dorami::net {

struct Request {
  /// A HEAD comes as a GET, and the server leaves the answer's body out.
  std::string method;
  /// The segments, decoded.
  std::vector<std::string> path;
  std::map<std::string, std::string, std::less<>> query;
  Headers headers;
  std::string body;
  /// The peer's address, for logs.
  std::string peer;
};

struct Response {
  unsigned status = 200;
  Headers headers;
  std::string body;
  /// If set, the body goes on, chunked, with what this returns each time the peer is ready for more, until it returns
  /// nothing. If it throws, the connection is cut, so the peer can't take a part for the whole.
  std::function<std::string()> more;
  /// If set, it is asked before each call of `more`. When it says no, it keeps `wake`, and calls that once to be asked
  /// again.
  std::function<bool(std::function<void()> wake)> is_ready;
};

/// One request that awaits its answer. It may be kept, and answered later.
class Exchange {
 public:
  virtual ~Exchange() = default;
  virtual Request& request() = 0;
  /// Only the first call counts. It does nothing if the peer has gone.
  virtual void respond(Response response) = 0;
  /// Called if the peer goes away before the answer.
  virtual void on_abandoned(std::function<void()> abandoned) = 0;
  /// Answers by turning the connection into a link. Throws Error unless it is a WebSocket request over TLS.
  virtual std::unique_ptr<Link> upgrade(LinkEvents events) = 0;
};

struct HttpHandlers {
  /// Sees a request before its body is read, and returns the largest body to accept.
  std::function<std::uint64_t(const Request&)> admit;
  std::function<void(const std::shared_ptr<Exchange>&)> handle;
  /// Makes the answer to an Error that the two above throw, or that the server itself finds.
  std::function<Response(const Error&)> refuse;
};

struct ServerCertificates {
  /// Issued by the cluster's CA. Dorami's own clients always get this one.
  KeyPair cluster;
  /// If the operator brought one: for every other client, unless it asks for a name that only `cluster` has.
  std::optional<KeyPair> own;
};

/// One port: TLS for anyone, and plain HTTP for loopback peers.
class HttpServer {
 public:
  /// Listens at once. Throws an Error if the port is taken or a certificate is unusable.
  HttpServer(Loop& loop, const Address& address, const ServerCertificates& certificates, HttpHandlers handlers);
  ~HttpServer();
  [[nodiscard]] std::uint16_t port() const;

 private:
  struct Impl;
  std::shared_ptr<Impl> impl_;
};

}  // namespace dorami::net
