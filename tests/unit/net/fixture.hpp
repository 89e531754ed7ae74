#pragma once
#include <openssl/types.h>

#include <future>
#include <memory>
#include <optional>
#include <thread>

#include "common/net/http_client.hpp"
#include "common/net/http_server.hpp"

namespace dorami::net::test {

struct Cluster {
  KeyPair authority = make_authority();
  KeyPair server = issue_certificate(authority, {"coordinator.example", "192.0.2.7"});
  Token token{Role::admin, fingerprint(authority.certificate), "opensesame"};
};

const Cluster& cluster();

/// A server on a thread of its own. It takes bodies of 1 MiB, and answers an Error with its text as the `detail`.
class Served {
 public:
  using Handle = std::function<void(const std::shared_ptr<Exchange>&)>;

  explicit Served(Handle handle, const ServerCertificates& certificates = {cluster().server}, std::uint16_t port = 0);
  ~Served();

  [[nodiscard]] Url url(bool tls = true) const { return {{"127.0.0.1", port_}, tls}; }
  /// Runs `work` on the server's thread, and waits for it.
  void run(const std::function<void()>& work);

  Loop loop;
  std::atomic<int> requests = 0;

 private:
  HttpServer server_;
  std::uint16_t port_;
  std::thread thread_;
};

/// Answers "METHOD /segment/segment name=value body".
void describe_request(const std::shared_ptr<Exchange>& exchange);

/// A blocking client that sends whatever it is told.
class RawClient {
 public:
  /// With `authority` it speaks TLS, and verifies as strictly as OpenSSL can that the server is `name`.
  explicit RawClient(const Address& address, const KeyPair* authority = nullptr, const std::string& name = "localhost");

  void send(std::string_view bytes);
  /// Up to and with `end`, or to the end of the stream.
  std::string read_until(std::string_view end = "\xff\xff");

 private:
  Fd socket_;
  std::unique_ptr<SSL, void (*)(SSL*)> tls_;
};

/// Runs the loop until a callback stops it. Throws if none does for long.
void run_to_stop(Loop& loop);

template <class T>
T await(std::promise<T>& promise) {
  auto future = promise.get_future();
  if (future.wait_for(60s) != std::future_status::ready) throw std::runtime_error("waited in vain");
  return future.get();
}

/// Whether `error` is of that fault and holds those words. It prints the error if not.
bool says(const std::optional<Error>& error, Fault fault, std::string_view words);
std::optional<Error> error_of(const std::function<void()>& action);
inline bool holds(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

}  // namespace dorami::net::test
