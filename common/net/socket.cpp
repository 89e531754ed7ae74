#include "common/net/socket.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <mutex>
#include <thread>

#include "common/error.hpp"
#include "common/limits.hpp"
#include "common/log.hpp"

namespace dorami::net {
namespace {

struct Found {
  std::vector<Endpoint> endpoints;
  std::string failure;
};

Found find_endpoints(const Address& address, int flags) {
  const addrinfo hints{.ai_flags = flags | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* list = nullptr;
  if (const int code = getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), &hints, &list)) {
    return {{}, fmt::format("unknown host {} ({}); check its spelling", address.host, gai_strerror(code))};
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(list, freeaddrinfo);
  Found found;
  for (const addrinfo* item = list; item != nullptr; item = item->ai_next) {
    Endpoint& endpoint = found.endpoints.emplace_back();
    endpoint.size = item->ai_addrlen;
    std::memcpy(&endpoint.storage, item->ai_addr, item->ai_addrlen);
  }
  return found;
}

void set_option(const Fd& socket, int level, int option, int value) {
  setsockopt(socket.get(), level, option, &value, sizeof(value));
}

Fd listen_on(const Address& address) {
  const std::string what = "can't listen on " + address.text();
  Found found{known_endpoints(address)};
  if (found.endpoints.empty()) found = find_endpoints(address, 0);
  if (found.endpoints.empty()) throw Error(Fault::bad_input, what + ": " + found.failure);
  const Endpoint& endpoint = found.endpoints.front();
  Fd socket = open_socket(endpoint);
  if (!socket) throw system_error(what, Fault::bad_input);
  set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
  if (endpoint.storage.ss_family == AF_INET6) set_option(socket, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  if (bind(socket.get(), endpoint.raw(), endpoint.size) == 0 && listen(socket.get(), SOMAXCONN) == 0) return socket;
  if (errno == EADDRINUSE) {
    throw Error(Fault::conflict, what + ": the port is in use. Stop what uses it, or choose another with --listen");
  }
  if (errno == EADDRNOTAVAIL) throw Error(Fault::bad_input, what + ": that is not an address of this machine");
  throw system_error(what, Fault::bad_input);
}

}  // namespace

Address Endpoint::address() const {
  std::array<char, NI_MAXHOST> host{};
  getnameinfo(raw(), size, host.data(), host.size(), nullptr, 0, NI_NUMERICHOST);
  // Both families keep the port in the same place.
  return {host.data(), ntohs(reinterpret_cast<const sockaddr_in*>(&storage)->sin_port)};
}

bool Endpoint::is_loopback() const {
  if (storage.ss_family == AF_INET) {
    return ntohl(reinterpret_cast<const sockaddr_in*>(&storage)->sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
  }
  const in6_addr& ip = reinterpret_cast<const sockaddr_in6*>(&storage)->sin6_addr;
  return IN6_IS_ADDR_LOOPBACK(&ip) || (IN6_IS_ADDR_V4MAPPED(&ip) && ip.s6_addr[12] == IN_LOOPBACKNET);
}

std::vector<Endpoint> known_endpoints(const Address& address) {
  if (address.host != "localhost") return find_endpoints(address, AI_NUMERICHOST).endpoints;
  // Plain HTTP is allowed to this name, so no name server gets a say in it.
  auto endpoints = known_endpoints({"127.0.0.1", address.port});
  for (const Endpoint& endpoint : known_endpoints({"::1", address.port})) endpoints.push_back(endpoint);
  return endpoints;
}

struct Lookup::Shared : std::enable_shared_from_this<Shared> {
  void deliver(Found found) {
    const std::lock_guard lock(mutex);
    if (loop == nullptr) return;
    loop->post([self = shared_from_this(), found = std::move(found)] {
      if (const Done call = std::exchange(self->done, nullptr)) call(found.endpoints, found.failure);
    });
  }

  std::mutex mutex;
  /// Null once the owner has gone.
  Loop* loop = nullptr;
  /// For the loop's thread alone.
  Done done;
};

Lookup::Lookup(Loop& loop, const Address& address, Done done) : shared_(std::make_shared<Shared>()) {
  shared_->loop = &loop;
  shared_->done = std::move(done);
  if (auto known = known_endpoints(address); !known.empty()) {
    shared_->deliver({std::move(known)});
    return;
  }
  // getaddrinfo can't be cancelled, and Asio's resolver would make the process wait for it before it ends.
  try {
    std::thread([shared = shared_, address] { shared->deliver(find_endpoints(address, 0)); }).detach();
  } catch (const std::system_error& failure) {
    shared_->deliver({{}, fmt::format("can't start a thread to look the host up: {}", failure.what())});
  }
}

Lookup::~Lookup() {
  shared_->done = nullptr;
  const std::lock_guard lock(shared_->mutex);
  shared_->loop = nullptr;
}

Fd open_socket(const Endpoint& endpoint) {
  Fd socket(::socket(endpoint.storage.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!socket) return socket;
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  // Bulk data waits in our queue, where a ping can pass it, and not in the kernel's.
  set_option(socket, IPPROTO_TCP, TCP_NOTSENT_LOWAT, static_cast<int>(limits::frame_target));
  // A request may wait for hours. This finds, in about two minutes, a peer that vanished meanwhile.
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, 60);
  set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, 10);
  set_option(socket, IPPROTO_TCP, TCP_KEEPCNT, 6);
  return socket;
}

Listener::Listener(Loop& loop, const Address& address, Accepted accepted)
    : loop_(loop), accepted_(std::move(accepted)), socket_(listen_on(address)), pause_(loop, [this] { watch(); }) {
  watch();
}

std::uint16_t Listener::port() const {
  Endpoint local;
  getsockname(socket_.get(), local.raw(), &local.size);
  return local.address().port;
}

void Listener::watch() {
  watch_ = std::make_unique<ReadWatch>(loop_, socket_.get(), [this] { accept_some(); });
}

void Listener::accept_some() {
  constexpr int per_turn = 16;
  for (int count = 0; count < per_turn; ++count) {
    Endpoint peer;
    if (Fd socket(accept4(socket_.get(), peer.raw(), &peer.size, SOCK_NONBLOCK | SOCK_CLOEXEC)); socket) {
      accepted_(std::move(socket), peer);
    } else if (errno == EAGAIN) {
      return;
    } else if (errno != ECONNABORTED && errno != EINTR) {
      // The connection still waits, so the socket stays readable: to try again at once would spin.
      const Error why = system_error("can't accept connections for now");
      if (now() >= quiet_until_) {
        log::warn("{}", why.what());
        quiet_until_ = now() + 1min;
      }
      watch_.reset();
      pause_.set(now() + 100ms);
      return;
    }
  }
}

}  // namespace dorami::net
