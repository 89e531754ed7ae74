#include "common/net/stream.hpp"

#include <fmt/core.h>
#include <netinet/tcp.h>
#include <poll.h>

#include <array>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <cstring>

#include "common/net/loop_impl.hpp"
#include "common/net/socket.hpp"
#include "common/net/tls.hpp"

namespace dorami::net {
namespace {

using asio::ip::tcp;
using boost::system::error_code;
using Socket = asio::basic_stream_socket<tcp, Executor>;

std::string describe(const error_code& failure) {
  if (failure == asio::error::eof || failure == asio::ssl::error::stream_truncated) {
    return "the peer closed the connection";
  }
  if (failure == asio::error::connection_reset) return "the connection was reset";
  if (failure == asio::error::connection_refused) {
    return "connection refused; check that the coordinator is running and listens on that address";
  }
  if (failure.category() == asio::error::get_ssl_category() &&
      ERR_GET_REASON(static_cast<unsigned>(failure.value())) == SSL_R_WRONG_VERSION_NUMBER) {
    return "it is not a TLS server; check the port";
  }
  return failure.message();
}

void call(Stream::Done& slot) {
  if (const auto done = std::exchange(slot, nullptr)) done();
}

/// Each costs up to 2 ms of CPU, so a crowd that connects at once takes turns with the connections that are open.
void answer_hellos(Loop& loop) {
  constexpr int per_turn = 4;
  auto& waiting = loop.impl().handshakes;
  for (int count = 0; count < per_turn && !waiting.empty(); ++count) {
    waiting.front()();
    waiting.pop_front();
  }
  if (!waiting.empty()) loop.post([&loop] { answer_hellos(loop); });
}

}  // namespace

/// Asio's operations keep it alive, since they use its buffers. Once it is closed they complete into nothing.
struct Stream::Impl : std::enable_shared_from_this<Impl> {
  /// One handler type for every operation, so that Asio's TLS code is compiled once for each.
  struct Resume {
    void operator()(const error_code& failure, std::size_t bytes = 0) const {
      if (!self->closed) (self.get()->*step)(failure, bytes);
    }
    std::shared_ptr<Impl> self;
    void (Impl::*step)(const error_code&, std::size_t);
  };

  explicit Impl(Loop& home) : loop(home), socket(home.impl().io.get_executor()), timer(home, [this] { time_out(); }) {}

  Resume then(void (Impl::*step)(const error_code&, std::size_t)) { return {shared_from_this(), step}; }

  void close() {
    closed = true;
    timer.set(never);
    lookup.reset();
    close_socket();
    on_open = on_input = on_written = nullptr;
    on_end = nullptr;
  }

  void close_socket() {
    error_code failure;
    socket.release(failure);
    descriptor = {};
  }

  void end(const Error& why) {
    const auto self = shared_from_this();
    const auto ended = std::exchange(on_end, nullptr);
    close();
    if (ended) ended(why);
  }

  void fail(const std::string& why) {
    end({Fault::unavailable, dialling ? fmt::format("can't reach {}: {}", dialling->text(), why) : why});
  }

  void time_out() {
    fail(fmt::format("timed out after {}{}", format_duration(allowance),
                     dialling ? "; check the address and any firewall" : ""));
  }

  void allow(Duration span) {
    allowance = span;
    const TimePoint start = now();
    timer.set(span < never - start ? start + span : never);
  }

  void note_progress() {
    if (progress_renews) allow(allowance);
  }

  /// The protocol matters to Asio only when it opens a socket itself.
  error_code adopt(Fd opened) {
    close_socket();
    descriptor = std::move(opened);
    error_code failure;
    return socket.assign(tcp::v6(), descriptor.get(), failure);
  }

  void try_next_endpoint() {
    const Endpoint endpoint = endpoints.front();
    endpoints.erase(endpoints.begin());
    Fd opened = open_socket(endpoint);
    if (!opened) return connected({errno, boost::system::system_category()}, 0);
    if (const error_code failure = adopt(std::move(opened))) return connected(failure, 0);
    if (!endpoints.empty()) {
      // An address that drops packets, as broken IPv6 does, gets 3 seconds and leaves the rest to the others.
      const int resends = 1;
      setsockopt(socket.native_handle(), IPPROTO_TCP, TCP_SYNCNT, &resends, sizeof(resends));
    }
    tcp::endpoint target;
    std::memcpy(target.data(), endpoint.raw(), endpoint.size);
    socket.async_connect(target, then(&Impl::connected));
  }

  void connected(const error_code& failure, std::size_t /*bytes*/) {
    if (failure) {
      if (!first_failure) first_failure = failure;
      return endpoints.empty() ? fail(describe(first_failure)) : try_next_endpoint();
    }
    if (!dialling->tls) return open();
    shake_hands(new_client_session(dialling->address), asio::ssl::stream_base::client);
  }

  void sniffed(const error_code& failure, std::size_t /*bytes*/) {
    if (failure) return fail(describe(failure));
    if (buffer.front() != SSL3_RT_HANDSHAKE) return open();
    auto& waiting = loop.impl().handshakes;
    waiting.emplace_back([self = shared_from_this()] {
      if (!self->closed) self->shake_hands(self->tls_server->new_session(), asio::ssl::stream_base::server);
    });
    if (waiting.size() == 1) loop.post([&home = loop] { answer_hellos(home); });
  }

  void shake_hands(Owned<SSL> session, asio::ssl::stream_base::handshake_type side) {
    tls.emplace(socket, session.release());
    tls->async_handshake(side, then(&Impl::shook_hands));
  }

  void shook_hands(const error_code& failure, std::size_t /*bytes*/) {
    if (failure) return fail(describe(failure));
    if (fingerprint && !is_vouched_for(tls->native_handle(), *fingerprint)) {
      return end({Fault::unauthenticated,
                  fmt::format("the token does not vouch for the certificate of {}: the token is another cluster's, or "
                              "something else answers there. Check the URL and the token",
                              dialling->text())});
    }
    open();
  }

  void open() {
    dialling.reset();
    note_progress();
    call(on_open);
  }

  void read() {
    if (reading) return;
    reading = true;
    std::memmove(buffer.data(), buffer.data() + consumed, filled - consumed);
    filled -= std::exchange(consumed, 0);
    invariant(filled < buffer.size(), "a read has room");
    const asio::mutable_buffer room(buffer.data() + filled, buffer.size() - filled);
    if (tls) return tls->async_read_some(room, then(&Impl::was_read));
    socket.async_read_some(room, then(&Impl::was_read));
  }

  void was_read(const error_code& failure, std::size_t bytes) {
    if (failure) return fail(describe(failure));
    reading = false;
    filled += bytes;
    note_progress();
    call(on_input);
  }

  void write() {
    const asio::const_buffer rest(output.data() + written, output.size() - written);
    if (tls) return tls->async_write_some(rest, then(&Impl::was_written));
    socket.async_write_some(rest, then(&Impl::was_written));
  }

  void was_written(const error_code& failure, std::size_t bytes) {
    if (failure) {
      shutdown(socket.native_handle(), SHUT_RDWR);
    } else {
      note_progress();
      written += bytes;
      if (written < output.size()) return write();
    }
    std::string().swap(output);
    call(on_written);
  }

  Loop& loop;
  Fd descriptor;
  /// Borrows the descriptor.
  Socket socket;
  std::optional<asio::ssl::stream<Socket&>> tls;
  bool closed = false;
  Done on_open;
  Done on_input;
  Done on_written;
  Ended on_end;

  Timer timer;
  Duration allowance{};
  bool progress_renews = false;

  const TlsServer* tls_server = nullptr;
  /// Set until the connection is open.
  std::optional<Url> dialling;
  std::optional<std::string> fingerprint;
  std::optional<Lookup> lookup;
  std::vector<Endpoint> endpoints;
  error_code first_failure;

  std::string output;
  std::size_t written = 0;
  bool reading = false;
  std::size_t consumed = 0;
  std::size_t filled = 0;
  /// Not cleared, so that a connection pays only for the pages that it uses.
  std::array<char, input_capacity> buffer;
};

Stream::Stream(Loop& loop) : impl_(std::make_shared<Impl>(loop)) {}
// NOLINTNEXTLINE(bugprone-exception-escape): clearing a timer arms nothing, so it can't fail
Stream::~Stream() { impl_->close(); }

void Stream::on_end(Ended ended) { impl_->on_end = std::move(ended); }

void Stream::connect(const Url& url, std::optional<std::string> fingerprint, Done done) {
  impl_->dialling = url;
  impl_->fingerprint = std::move(fingerprint);
  impl_->on_open = std::move(done);
  impl_->lookup.emplace(impl_->loop, url.address,
                        [impl = impl_.get()](std::vector<Endpoint> endpoints, const std::string& failure) {
                          if (endpoints.empty()) return impl->fail(failure);
                          impl->endpoints = std::move(endpoints);
                          impl->try_next_endpoint();
                        });
}

void Stream::accept(Fd socket, const TlsServer& tls, Done done) {
  impl_->tls_server = &tls;
  impl_->on_open = std::move(done);
  // If Asio can't take the socket, the receive fails and ends the stream.
  impl_->adopt(std::move(socket));  // NOLINT(bugprone-unused-return-value)
  impl_->socket.async_receive(asio::mutable_buffer(impl_->buffer.data(), 1), Socket::message_peek,
                              impl_->then(&Impl::sniffed));
}

bool Stream::is_tls() const { return impl_->tls.has_value(); }

std::string_view Stream::input() const {
  return {impl_->buffer.data() + impl_->consumed, impl_->filled - impl_->consumed};
}

void Stream::consume(std::size_t bytes) { impl_->consumed += bytes; }

void Stream::read(Done done) {
  impl_->on_input = std::move(done);
  impl_->read();
}

void Stream::await_input(Done done) {
  if (input().empty()) return read(std::move(done));
  forget_read();
  impl_->loop.post([impl = impl_, done = std::move(done)] {
    if (!impl->closed) done();
  });
}

void Stream::forget_read() { impl_->on_input = nullptr; }

bool Stream::has_news() const {
  pollfd watched{.fd = impl_->socket.native_handle(), .events = POLLIN};
  return impl_->closed || !input().empty() || poll(&watched, 1, 0) != 0;
}

void Stream::write(std::string bytes, Done done) {
  invariant(impl_->output.empty(), "one write at a time");
  impl_->output = std::move(bytes);
  impl_->written = 0;
  impl_->on_written = std::move(done);
  impl_->write();
}

void Stream::stop_writing() { shutdown(impl_->socket.native_handle(), SHUT_WR); }

void Stream::allow(Duration total) {
  impl_->progress_renews = false;
  impl_->allow(total);
}

void Stream::allow_silence(Duration longest) {
  impl_->progress_renews = true;
  impl_->allow(longest);
}

void Stream::allow_forever() { allow(Duration::max()); }

}  // namespace dorami::net
