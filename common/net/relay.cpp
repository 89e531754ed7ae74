#include "common/net/relay.hpp"

#include <list>

#include "common/limits.hpp"
#include "common/net/socket.hpp"
#include "common/net/stream.hpp"
#include "common/net/tls.hpp"

namespace dorami::net {

struct Relay::Impl {
  static constexpr Duration patience = 5s;

  struct Pair {
    explicit Pair(Loop& loop) : near(loop), far(loop) {}
    Stream near;
    Stream far;
    std::size_t url = 0;
  };
  using Place = std::list<Pair>::iterator;

  Impl(Loop& home, std::uint16_t port, std::vector<Url> targets, std::string authority)
      : loop(home),
        urls(std::move(targets)),
        fingerprint(std::move(authority)),
        listener(home, {"127.0.0.1", port}, [this](Fd socket, const Endpoint&) { accept(std::move(socket)); }) {}

  void accept(Fd socket) {
    const auto pair = pairs.emplace(pairs.end(), loop);
    pair->near.on_end([this, pair](const Error&) { pairs.erase(pair); });
    pair->near.allow(limits::handshake_time);
    pair->near.accept(std::move(socket), tls, [this, pair] { dial(pair); });
  }

  void dial(Place pair) {
    pair->url = current;
    pair->far.on_end([this, pair](const Error&) {
      move_on(*pair);
      pairs.erase(pair);
    });
    pair->far.allow(patience);
    pair->far.connect(urls[pair->url], fingerprint, [this, pair] {
      pair->far.on_end([this, pair](const Error&) { pairs.erase(pair); });
      pair->near.allow_forever();
      // Otherwise a browser would go on using its connections to a leader that has frozen.
      urls.size() > 1 ? pair->far.allow_silence(patience) : pair->far.allow_forever();
      carry(*pair, pair->near, pair->far);
      carry(*pair, pair->far, pair->near);
    });
  }

  /// It reads on only once the write is done, so an end is seen after all that came before it has been passed on.
  void carry(Pair& pair, Stream& from, Stream& to) {
    from.await_input([this, &pair, &from, &to] {
      std::string bytes(from.input());
      from.consume(bytes.size());
      const bool is_refusal = &from == &pair.far && urls.size() > 1 && bytes.starts_with("HTTP/1.1 503 ");
      if (is_refusal) move_on(pair);
      to.write(std::move(bytes),
               [this, &pair, &from, &to, is_refusal] { is_refusal ? to.stop_writing() : carry(pair, from, to); });
    });
  }

  void move_on(const Pair& pair) {
    if (pair.url == current) current = (current + 1) % urls.size();
  }

  Loop& loop;
  std::vector<Url> urls;
  std::size_t current = 0;
  std::string fingerprint;
  /// A stream can't be accepted without one. Browsers are sent to http://, so nobody has to trust it.
  TlsServer tls{{issue_certificate(make_authority(), {})}};
  std::list<Pair> pairs;
  Listener listener;
};

Relay::Relay(Loop& loop, std::uint16_t port, std::vector<Url> urls, std::string fingerprint)
    : impl_(std::make_unique<Impl>(loop, port, std::move(urls), std::move(fingerprint))) {}

Relay::~Relay() = default;

std::uint16_t Relay::port() const { return impl_->listener.port(); }

}  // namespace dorami::net
