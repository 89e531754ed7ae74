#pragma once
#include <sys/socket.h>

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "common/files.hpp"
#include "common/net/address.hpp"
#include "common/net/loop.hpp"

/// Sockets are made here and handed to Asio, whose own would stay open in the programs that we start.
namespace dorami::net {

struct Endpoint {
  sockaddr_storage storage{};
  socklen_t size = sizeof(storage);

  [[nodiscard]] sockaddr* raw() { return reinterpret_cast<sockaddr*>(&storage); }
  [[nodiscard]] const sockaddr* raw() const { return reinterpret_cast<const sockaddr*>(&storage); }
  [[nodiscard]] Address address() const;
  [[nodiscard]] bool is_loopback() const;
};

/// Those of an IP address or of "localhost". Empty for a name that needs a look-up.
std::vector<Endpoint> known_endpoints(const Address& address);

/// Finds a host's endpoints without blocking the loop. With none, `failure` says why.
class Lookup {
 public:
  using Done = std::function<void(std::vector<Endpoint> endpoints, const std::string& failure)>;

  Lookup(Loop& loop, const Address& address, Done done);
  Lookup(const Lookup&) = delete;
  Lookup& operator=(const Lookup&) = delete;
  /// Does not wait for the name server.
  ~Lookup();

 private:
  struct Shared;
  std::shared_ptr<Shared> shared_;
};

/// Non-blocking and tuned for latency. Empty on failure, with errno set.
Fd open_socket(const Endpoint& endpoint);

/// Accepts connections. They inherit the tuning of `open_socket`.
class Listener {
 public:
  using Accepted = std::function<void(Fd socket, const Endpoint& peer)>;

  /// Throws Error. `accepted` must not destroy the listener.
  Listener(Loop& loop, const Address& address, Accepted accepted);
  [[nodiscard]] std::uint16_t port() const;

 private:
  void watch();
  void accept_some();

  Loop& loop_;
  Accepted accepted_;
  Fd socket_;
  std::unique_ptr<ReadWatch> watch_;
  Timer pause_;
  TimePoint quiet_until_;
};

}  // namespace dorami::net
