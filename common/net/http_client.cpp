#include "common/net/http_client.hpp"

#include <fmt/core.h>

#include "common/limits.hpp"
#include "common/net/http_message.hpp"
#include "common/net/loop.hpp"
#include "common/net/stream.hpp"

namespace dorami::net {

/// Each wait runs a private loop, so the client needs no second, blocking stack.
struct HttpClient::Impl {
  Impl(Url server, std::optional<Token> credentials) : url(std::move(server)), token(std::move(credentials)) {}

  void wait() {
    loop.run();
    if (ended) throw Error(*ended);
  }

  [[nodiscard]] Error no_answer(const Error& why) const {
    return {Fault::unavailable, fmt::format("no whole answer from {}: {}", url.text(), why.what())};
  }

  void connect(Duration timeout) {
    ended.reset();
    writing = false;
    stream = std::make_unique<Stream>(loop);
    stream->on_end([this](const Error& why) {
      ended = why;
      loop.stop();
    });
    stream->allow(timeout);
    stream->connect(url, token ? std::optional(token->fingerprint) : std::nullopt, [this] { loop.stop(); });
    wait();
    stream->on_end([this](const Error& why) {
      ended = no_answer(why);
      loop.stop();
    });
  }

  /// It keeps well clear of the moment at which the server closes an idle connection.
  [[nodiscard]] bool can_reuse() const {
    return stream && !writing && now() - last_used < limits::idle_time / 2 && !stream->has_news();
  }

  [[nodiscard]] std::string format_request(const Call& call) const {
    if (token && !url.tls && !url.address.is_loopback()) {
      throw Error(Fault::bad_input, fmt::format("{} would send the token in the clear; use https://", url.text()));
    }
    Headers headers = call.headers;
    headers["host"] = url.address.text();
    if (token) headers["authorization"] = "Bearer " + token->text();
    if (!call.body.empty() || (call.method != "GET" && call.method != "HEAD")) {
      headers["content-length"] = std::to_string(call.body.size());
    }
    return format_head(fmt::format("{} {} HTTP/1.1", call.method, call.target), headers).append(call.body);
  }

  /// The time that the caller's sink took is not the server's silence, so the allowance starts anew.
  void read_more(const Call& call) {
    stream->allow_silence(call.timeout);
    stream->read([this] { loop.stop(); });
    wait();
  }

  void read_head(const Call& call, HttpParser& parser) {
    while (true) {
      try {
        stream->consume(parser.read_head(stream->input()));
      } catch (const Error& malformed) {
        throw no_answer(malformed);
      }
      if (parser.head() != nullptr) return;
      read_more(call);
    }
  }

  void read_body(const Call& call, HttpParser& parser, Reply& reply) {
    const bool to_sink = call.sink && reply.status / 100 == 2;
    std::vector<std::string_view> pieces;
    while (true) {
      pieces.clear();
      try {
        stream->consume(parser.read_body(stream->input(), [&](std::string_view piece) { pieces.push_back(piece); }));
      } catch (const Error& malformed) {
        throw no_answer(malformed);
      }
      for (const auto piece : pieces) {
        if (to_sink) {
          call.sink(piece);
        } else if (reply.body.append(piece).size() > limits::reply_body) {
          throw Error(Fault::too_large,
                      fmt::format("the answer from {} is over {}", url.text(), format_size(limits::reply_body)));
        }
      }
      if (parser.is_done()) return;
      read_more(call);
    }
  }

  Reply exchange(const Call& call) {
    std::string request = format_request(call);
    if (!can_reuse()) connect(std::min(call.timeout, call.connect_timeout));
    if (call.on_sending) call.on_sending();
    // The answer is read meanwhile, because a refusal comes before the server has taken the body.
    writing = true;
    stream->write(std::move(request), [this] { writing = false; });
    while (true) {
      HttpParser parser(call.method == "HEAD" ? HttpParser::Kind::response_to_head : HttpParser::Kind::response);
      read_head(call, parser);
      Reply reply{.status = parser.head()->status};
      if (reply.status == 100) continue;
      read_body(call, parser, reply);
      last_used = now();
      stream->allow_forever();
      if (!parser.head()->keep_alive) stream.reset();
      return reply;
    }
  }

  Url url;
  std::optional<Token> token;
  Loop loop;
  std::unique_ptr<Stream> stream;
  std::optional<Error> ended;
  bool writing = false;
  TimePoint last_used;
};

HttpClient::HttpClient(Url url, std::optional<Token> token)
    : impl_(std::make_unique<Impl>(std::move(url), std::move(token))) {}

HttpClient::~HttpClient() = default;

Reply HttpClient::send(const Call& call) {
  try {
    return impl_->exchange(call);
  } catch (...) {
    impl_->stream.reset();
    throw;
  }
}

}  // namespace dorami::net
