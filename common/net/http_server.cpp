#include "common/net/http_server.hpp"

#include <fmt/core.h>
#include <strings.h>

#include <unordered_set>

#include "common/limits.hpp"
#include "common/log.hpp"
#include "common/net/http_message.hpp"
#include "common/net/socket.hpp"
#include "common/net/stream.hpp"
#include "common/net/tls.hpp"
#include "common/net/websocket.hpp"

namespace dorami::net {
namespace {

static_assert(limits::http_head < Stream::input_capacity);

class Connection;

/// What the connections share. It outlives a server that one of the handlers destroys.
struct Site {
  Loop& loop;
  TlsServer tls;
  HttpHandlers handlers;
  std::unordered_set<std::shared_ptr<Connection>> connections;
};

class OpenExchange final : public Exchange, public std::enable_shared_from_this<OpenExchange> {
 public:
  explicit OpenExchange(Connection& connection) : connection_(&connection) {}

  Request& request() override { return request_; }
  void respond(Response response) override;
  std::unique_ptr<Link> upgrade(LinkEvents events) override;

  void on_abandoned(std::function<void()> abandoned) override {
    if (connection_ != nullptr) {
      abandoned_ = std::move(abandoned);
    } else if (const auto site = abandoned_on_.lock()) {
      site->loop.post([self = weak_from_this(), abandoned = std::move(abandoned)] {
        if (const auto exchange = self.lock(); exchange && !exchange->abandoned_on_.expired()) abandoned();
      });
    }
  }

  void detach() {
    connection_ = nullptr;
    abandoned_ = nullptr;
  }

  /// Returns whom to tell.
  std::function<void()> abandon(const std::shared_ptr<Site>& site) {
    abandoned_on_ = site;
    return std::exchange(abandoned_, nullptr);
  }

 private:
  Request request_;
  /// Null once there is nobody to answer.
  Connection* connection_;
  std::function<void()> abandoned_;
  std::weak_ptr<Site> abandoned_on_;
};

/// Serves one request at a time. The stream's callbacks go with the stream, so they may hold a bare `this`.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(std::shared_ptr<Site> site, Fd socket, const Endpoint& peer)
      : site_(std::move(site)),
        stream_(std::make_unique<Stream>(site_->loop)),
        peer_(peer.address().text()),
        is_local_(peer.is_loopback()),
        is_surplus_(site_->connections.size() >= limits::connections) {
    stream_->on_end([this](const Error& /*why*/) { on_peer_gone(); });
    stream_->allow(limits::handshake_time);
    stream_->accept(std::move(socket), site_->tls, [this] { await_request(limits::handshake_time); });
  }

  void close() {
    const auto self = shared_from_this();
    stream_.reset();
    more_ = nullptr;
    is_ready_ = nullptr;
    release_exchange();
    site_->connections.erase(self);
  }

  void respond(Response response) {
    if (response.more && is_http_1_0_) {
      response = site_->handlers.refuse({Fault::bad_input, "this answer is streamed, which needs HTTP/1.1"});
    }
    // What is left of an unread body can't be told from the next request.
    keep_alive_ = keep_alive_ && parser_->is_done();
    const bool has_body = response.status != 204 && response.status != 304;
    if (!keep_alive_ || is_http_1_0_) response.headers["connection"] = keep_alive_ ? "keep-alive" : "close";
    if (has_body && response.more) {
      response.headers["transfer-encoding"] = "chunked";
    } else if (has_body) {
      response.headers["content-length"] = std::to_string(response.body.size());
    }
    std::string bytes =
        format_head(fmt::format("HTTP/1.1 {} {}", response.status, status_title(response.status)), response.headers);
    if (has_body && !is_head_) {
      more_ = std::move(response.more);
      is_ready_ = std::move(response.is_ready);
      bytes += more_ && !response.body.empty() ? chunk(response.body) : std::move(response.body);
    }
    ++answers_;
    stream_->allow_silence(limits::idle_time);
    write(std::move(bytes));
    watch_peer();
    release_exchange();
  }

  std::unique_ptr<Link> upgrade(LinkEvents events) {
    const Request& request = exchange_->request();
    if (!stream_->is_tls() || request.method != "GET" || is_head_ || is_http_1_0_ || !asks_for_link(request.headers)) {
      throw Error(Fault::bad_input, "this route takes a WebSocket over TLS");
    }
    stream_->forget_read();
    auto link = accept_link(site_->loop, std::move(stream_), request.headers, std::move(events));
    close();
    return link;
  }

 private:
  static std::string chunk(std::string_view piece) { return fmt::format("{:x}\r\n{}\r\n", piece.size(), piece); }

  void release_exchange() {
    if (const auto exchange = std::exchange(exchange_, nullptr)) exchange->detach();
  }

  void on_peer_gone() {
    const auto self = shared_from_this();
    const auto exchange = exchange_;
    const auto abandoned = exchange ? exchange->abandon(site_) : nullptr;
    close();
    if (abandoned) abandoned();
  }

  void await_request(Duration patience) {
    parser_.emplace(HttpParser::Kind::request);
    keep_alive_ = is_head_ = is_http_1_0_ = false;
    stream_->allow(patience);
    const auto begin = [this] {
      stream_->allow(limits::head_time);
      guarded(&Connection::read_head);
    };
    if (stream_->input().empty()) return stream_->read(begin);
    stream_->forget_read();
    begin();
  }

  /// Runs a step that may call the handlers, which may throw an Error or destroy the server.
  void guarded(void (Connection::*step)()) {
    const auto self = shared_from_this();
    const std::uint64_t answered_before = answers_;
    try {
      (this->*step)();
    } catch (const Error& error) {
      if (!stream_ || answers_ != answered_before) return log::debug("after the answer to {}: {}", peer_, error.what());
      Response refusal = site_->handlers.refuse(error);
      if (stream_) respond(std::move(refusal));
    }
  }

  void read_head() {
    stream_->consume(parser_->read_head(stream_->input()));
    Head* head = parser_->head();
    if (head == nullptr) return stream_->read([this] { guarded(&Connection::read_head); });

    is_head_ = head->method == "HEAD";
    is_http_1_0_ = head->is_http_1_0;
    if (!stream_->is_tls() && !is_local_)
      throw Error(Fault::forbidden, "plain HTTP is for loopback only; use https://");
    if (is_surplus_) {
      throw Error(Fault::unavailable,
                  fmt::format("the coordinator has its limit of {} connections", limits::connections));
    }
    keep_alive_ = head->keep_alive;
    exchange_ = std::make_shared<OpenExchange>(*this);
    const auto exchange = exchange_;
    Request& request = exchange->request();
    request.method = is_head_ ? "GET" : std::move(head->method);
    request.headers = std::move(head->headers);
    request.peer = peer_;
    parse_target(head->target, request);

    body_limit_ = site_->handlers.admit(request);
    if (!stream_) return;
    check_body_size(head->body_size.value_or(0));
    stream_->allow_silence(limits::head_time);
    const auto expect = request.headers.find("expect");
    if (parser_->is_done() || is_http_1_0_ || expect == request.headers.end() ||
        strcasecmp(expect->second.c_str(), "100-continue") != 0) {
      return read_body();
    }
    stream_->write("HTTP/1.1 100 Continue\r\n\r\n", [this] { guarded(&Connection::read_body); });
  }

  void check_body_size(std::uint64_t size) {
    if (size <= body_limit_) return;
    keep_alive_ = false;
    throw Error(Fault::too_large, body_limit_ == 0 ? "this request takes no body"
                                                   : "the request's body is larger than " + format_size(body_limit_));
  }

  void read_body() {
    const auto exchange = exchange_;
    std::string& body = exchange->request().body;
    stream_->consume(parser_->read_body(stream_->input(), [&](std::string_view piece) {
      check_body_size(body.size() + piece.size());
      body += piece;
    }));
    if (!parser_->is_done()) return stream_->read([this] { guarded(&Connection::read_body); });
    stream_->allow_forever();
    site_->handlers.handle(exchange);
    if (exchange_) watch_peer();
  }

  /// Only a read shows that the peer has gone. What it brings is the next request, or else of no use.
  void watch_peer() {
    if (!keep_alive_) stream_->consume(stream_->input().size());
    if (stream_->input().size() < limits::http_head) stream_->read([this] { watch_peer(); });
  }

  void write(std::string bytes) {
    stream_->write(std::move(bytes), [this] {
      if (more_) return write_more();
      if (keep_alive_) return await_request(limits::idle_time);
      // To close with unread input would reset the connection, and the peer might lose the answer. So it closes first.
      stream_->stop_writing();
      stream_->allow(limits::head_time);
    });
  }

  void write_more() {
    const auto self = shared_from_this();
    const auto wake = [weak = weak_from_this()] {
      if (const auto alive = weak.lock(); alive && alive->more_) alive->write_more();
    };
    if (is_ready_ && !is_ready_(wake)) return;
    auto more = std::exchange(more_, nullptr);
    std::string piece;
    try {
      piece = more();
    } catch (const std::runtime_error& error) {
      log::warn("the answer to {} was cut short: {}", peer_, error.what());
      return close();
    }
    if (!stream_) return;
    if (piece.empty()) {
      is_ready_ = nullptr;
    } else {
      more_ = std::move(more);
    }
    write(chunk(piece));
  }

  std::shared_ptr<Site> site_;
  /// Empty once the connection is closed or has become a link.
  std::unique_ptr<Stream> stream_;
  std::string peer_;
  bool is_local_;
  bool is_surplus_;
  std::uint64_t answers_ = 0;

  std::optional<HttpParser> parser_;
  /// Set from the head until the answer.
  std::shared_ptr<OpenExchange> exchange_;
  std::uint64_t body_limit_ = 0;
  bool keep_alive_ = false;
  bool is_head_ = false;
  bool is_http_1_0_ = false;
  std::function<std::string()> more_;
  decltype(Response::is_ready) is_ready_;
};

void OpenExchange::respond(Response response) {
  const auto self = shared_from_this();
  if (connection_ != nullptr) connection_->respond(std::move(response));
}

std::unique_ptr<Link> OpenExchange::upgrade(LinkEvents events) {
  const auto self = shared_from_this();
  if (connection_ == nullptr) throw Error(Fault::unavailable, "the peer has gone");
  return connection_->upgrade(std::move(events));
}

}  // namespace

struct HttpServer::Impl {
  Impl(Loop& loop, const Address& address, const ServerCertificates& certificates, HttpHandlers handlers)
      : site(std::make_shared<Site>(Site{loop, TlsServer(certificates), std::move(handlers)})),
        listener(loop, address, [this](Fd socket, const Endpoint& peer) {
          site->connections.insert(std::make_shared<Connection>(site, std::move(socket), peer));
        }) {}

  std::shared_ptr<Site> site;
  Listener listener;
};

HttpServer::HttpServer(Loop& loop, const Address& address, const ServerCertificates& certificates,
                       HttpHandlers handlers)
    : impl_(std::make_shared<Impl>(loop, address, certificates, std::move(handlers))) {}

// NOLINTNEXTLINE(bugprone-exception-escape): the loop holds each connection, so shared_from_this succeeds
HttpServer::~HttpServer() {
  for (const auto& connection : std::exchange(impl_->site->connections, {})) connection->close();
}

std::uint16_t HttpServer::port() const { return impl_->listener.port(); }

}  // namespace dorami::net
