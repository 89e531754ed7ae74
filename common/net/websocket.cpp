#include "common/net/websocket.hpp"

#include <fmt/core.h>

#include <boost/asio/post.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/websocket/stream.hpp>
#include <deque>

#include "common/limits.hpp"
#include "common/net/loop_impl.hpp"

namespace dorami::net {
namespace {

namespace beast = boost::beast;
namespace websocket = beast::websocket;
using boost::system::error_code;

constexpr std::size_t write_buffer = 64 * KiB;

/// A Stream in the shape that Beast wants. Beast sees no failure through it: when the stream ends, its operations are
/// dropped.
class BeastStream {
 public:
  using executor_type = Executor;

  BeastStream(Loop& loop, const std::unique_ptr<Stream>& stream)
      : executor_(loop.impl().io.get_executor()), stream_(stream) {}
  [[nodiscard]] executor_type get_executor() const { return executor_; }

  template <class Buffers, class Handler>
  void async_read_some(const Buffers& buffers, Handler&& handler) {
    if (!stream_) return;
    // The buffers may be part of the handler, so they are copied before that moves.
    const Buffers room = buffers;  // NOLINT(performance-unnecessary-copy-initialization)
    stream_->await_input([&stream = *stream_, room, resume = share(std::forward<Handler>(handler))] {
      const std::size_t size = asio::buffer_copy(room, asio::buffer(stream.input()));
      stream.consume(size);
      (*resume)(error_code{}, size);
    });
  }

  /// Joins the buffers, so that a frame's header shares a TLS record with its payload.
  template <class Buffers, class Handler>
  void async_write_some(const Buffers& buffers, Handler&& handler) {
    if (!stream_) return;
    std::string bytes;
    bytes.reserve(beast::buffer_bytes(buffers));
    for (const asio::const_buffer piece : beast::buffers_range_ref(buffers)) {
      bytes.append(static_cast<const char*>(piece.data()), piece.size());
    }
    const std::size_t size = bytes.size();
    stream_->write(std::move(bytes),
                   [size, resume = share(std::forward<Handler>(handler))] { (*resume)(error_code{}, size); });
  }

  /// The stream closes with its link, so Beast has nothing to close.
  template <class Handler>
  friend void async_teardown(beast::role_type /*role*/, BeastStream& self, Handler&& handler) {
    asio::post(self.executor_, beast::bind_front_handler(std::forward<Handler>(handler), error_code{}));
  }
  friend void beast_close_socket(BeastStream& /*self*/) {}

 private:
  /// std::function wants to copy, and Beast's handlers only move.
  template <class Handler>
  static auto share(Handler&& handler) {
    return std::make_shared<std::decay_t<Handler>>(std::forward<Handler>(handler));
  }

  Executor executor_;
  /// Empty once the link is closed, which an operation that Beast has posted may not know yet.
  const std::unique_ptr<Stream>& stream_;
};

Error refusal(const Url& url, const websocket::response_type& answer) {
  const unsigned status = answer.result_int();
  const Fault fault = fault_of(status);
  if (fault == Fault::not_found) {
    return {fault, fmt::format("{} speaks another protocol version: run the same version of dorami on both ends ({})",
                               url.text(), problem_detail(status, answer.body()))};
  }
  return {fault, fmt::format("{} refused the link: {}", url.text(), problem_detail(status, answer.body()))};
}

enum class Lane : std::uint8_t { ordinary, urgent };

class Session : public std::enable_shared_from_this<Session> {
 public:
  Session(Loop& loop, std::unique_ptr<Stream> stream, LinkEvents events)
      : stream_(std::move(stream)), socket_(loop, stream_), events_(std::move(events)) {
    socket_.binary(true);
    socket_.auto_fragment(false);
    socket_.write_buffer_bytes(write_buffer);
    socket_.read_message_max(limits::frame);
    stream_->on_end([this](const Error& why) {
      const bool truncated = open_ && !socket_.is_message_done();
      end(truncated ? Error(why.fault(), fmt::format("a frame was cut short: {}", why.what())) : why);
    });
  }

  void accept(const Headers& headers) {
    websocket::request_type request(beast::http::verb::get, "/", 11);
    request.set(beast::http::field::host, "dorami");
    request.set(beast::http::field::connection, "upgrade");
    request.set(beast::http::field::upgrade, "websocket");
    for (const char* name : {"sec-websocket-key", "sec-websocket-version"}) request.set(name, headers.at(name));
    stream_->allow(limits::handshake_time);
    socket_.async_accept(request, then(&Session::shook_hands));
  }

  void dial(const Url& url, std::string_view path, const Token& token, Duration timeout) {
    url_ = {url.address, true};
    socket_.set_option(
        websocket::stream_base::decorator([bearer = "Bearer " + token.text()](websocket::request_type& request) {
          request.set(beast::http::field::authorization, bearer);
        }));
    stream_->allow(timeout);
    stream_->connect(url_, token.fingerprint, [this, target = std::string(path)] {
      socket_.async_handshake(answer_, url_.address.text(), target, then(&Session::shook_hands));
    });
  }

  void send(std::string frame, Lane lane) {
    if (!stream_) return;
    backlog_ += frame.size();
    (lane == Lane::urgent ? urgent_ : waiting_).push_back(std::move(frame));
    write_next();
  }

  [[nodiscard]] std::size_t backlog() const { return backlog_; }

  void close() {
    stream_.reset();
    urgent_.clear();
    waiting_.clear();
    backlog_ = 0;
  }

 private:
  /// It holds the session weakly, because Beast keeps some handlers inside the socket.
  struct Resume {
    void operator()(const error_code& failure, std::size_t /*bytes*/ = 0) const {
      if (const auto self = session.lock(); self && self->stream_) (self.get()->*step)(failure);
    }
    std::weak_ptr<Session> session;
    void (Session::*step)(const error_code&);
  };

  Resume then(void (Session::*step)(const error_code&)) { return {weak_from_this(), step}; }

  void end(const Error& why) {
    const auto self = shared_from_this();
    close();
    if (events_.closed) events_.closed(why);
  }

  void fail(const error_code& failure) {
    std::string why = "the peer broke the WebSocket protocol: " + failure.message();
    if (failure == websocket::error::message_too_big) {
      why = "the peer sent a frame of more than " + format_size(limits::frame);
    } else if (failure == websocket::error::closed) {
      why = socket_.reason().code == websocket::close_code::too_big ? "the peer refused a frame as too large"
                                                                    : "the peer closed the link";
    }
    end({Fault::unavailable, why});
  }

  void shook_hands(const error_code& failure) {
    if (failure == websocket::error::upgrade_declined) return end(refusal(url_, answer_));
    if (failure) return fail(failure);
    open_ = true;
    stream_->allow_forever();
    write_next();
    if (events_.opened) events_.opened();
    read_next();
  }

  void read_next() {
    if (stream_) socket_.async_read(frame_, then(&Session::was_read));
  }

  void was_read(const error_code& failure) {
    if (failure) return fail(failure);
    if (socket_.got_text()) return end({Fault::unavailable, "the peer sent a text frame"});
    if (events_.frame) events_.frame({static_cast<const char*>(frame_.data().data()), frame_.size()});
    frame_.clear();
    if (frame_.capacity() > 4 * limits::frame_target) frame_.shrink_to_fit();
    read_next();
  }

  void write_next() {
    auto& queue = urgent_.empty() ? waiting_ : urgent_;
    if (!open_ || writing_ || queue.empty()) return;
    writing_ = std::move(queue.front());
    queue.pop_front();
    socket_.async_write(asio::const_buffer(writing_->data(), writing_->size()), then(&Session::was_written));
  }

  void was_written(const error_code& failure) {
    // Only the read that closed the socket can fail a write, and it tells why.
    if (failure) return;
    backlog_ -= writing_->size();
    writing_.reset();
    write_next();
  }

  /// Empty once the link is closed.
  std::unique_ptr<Stream> stream_;
  websocket::stream<BeastStream, false> socket_;
  LinkEvents events_;
  Url url_;
  websocket::response_type answer_;
  bool open_ = false;
  beast::flat_buffer frame_;
  std::deque<std::string> urgent_;
  std::deque<std::string> waiting_;
  std::optional<std::string> writing_;
  std::size_t backlog_ = 0;
};

/// The session outlives it for as long as a callback that destroyed it is running.
class SessionLink final : public Link {
 public:
  SessionLink(Loop& loop, std::unique_ptr<Stream> stream, LinkEvents events)
      : session_(std::make_shared<Session>(loop, std::move(stream), std::move(events))) {}
  ~SessionLink() override { session_->close(); }

  Session& session() { return *session_; }
  void send(std::string frame) override { session_->send(std::move(frame), Lane::ordinary); }
  void send_urgent(std::string frame) override { session_->send(std::move(frame), Lane::urgent); }
  [[nodiscard]] std::size_t backlog() const override { return session_->backlog(); }

 private:
  std::shared_ptr<Session> session_;
};

}  // namespace

bool asks_for_link(const Headers& headers) {
  const auto value = [&](std::string_view name) {
    const auto found = headers.find(name);
    return found == headers.end() ? std::string_view() : std::string_view(found->second);
  };
  constexpr std::size_t key_size = 24;
  return beast::http::token_list(value("connection")).exists("upgrade") &&
         beast::http::token_list(value("upgrade")).exists("websocket") && value("sec-websocket-version") == "13" &&
         value("sec-websocket-key").size() == key_size;
}

std::unique_ptr<Link> accept_link(Loop& loop, std::unique_ptr<Stream> stream, const Headers& headers,
                                  LinkEvents events) {
  auto link = std::make_unique<SessionLink>(loop, std::move(stream), std::move(events));
  link->session().accept(headers);
  return link;
}

std::unique_ptr<Link> dial(Loop& loop, const Url& url, std::string_view path, const Token& token, Duration timeout,
                           LinkEvents events) {
  auto link = std::make_unique<SessionLink>(loop, std::make_unique<Stream>(loop), std::move(events));
  link->session().dial(url, path, token, timeout);
  return link;
}

}  // namespace dorami::net
