#include "common/net/http_message.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/beast/http/basic_parser.hpp>

#include "common/limits.hpp"
#include "common/text.hpp"

namespace dorami::net {

namespace http = boost::beast::http;
using boost::beast::error_code;
using Text = boost::beast::string_view;

class HttpParser::Impl {
 public:
  virtual ~Impl() = default;
  /// Reads up to the end of the head, or of one piece of the body, which it leaves in `piece`.
  virtual std::size_t step(std::string_view input) = 0;
  [[nodiscard]] virtual bool finished() const = 0;

  Head head;
  bool has_head = false;
  std::string_view piece;
};

namespace {

template <bool is_request>
class BeastParser final : public HttpParser::Impl, http::basic_parser<is_request> {
 public:
  explicit BeastParser(bool has_no_body) {
    this->header_limit(limits::http_head);
    // The limit on the body depends on the head, so the caller counts.
    this->body_limit(boost::none);
    this->skip(has_no_body);
  }

  std::size_t step(std::string_view input) override {
    error_code failure;
    piece = {};
    const std::size_t used = this->put(boost::asio::const_buffer(input.data(), input.size()), failure);
    const bool wants_more = failure == http::error::need_more;
    // Beast has no limit of its own on a chunk's header or on trailers.
    if (failure == http::error::header_limit || (wants_more && input.size() - used >= limits::http_head)) {
      throw Error(Fault::bad_input, "the HTTP headers are larger than " + format_size(limits::http_head));
    }
    if (failure && !wants_more) throw Error(Fault::bad_input, "malformed HTTP: " + failure.message());
    if (!has_head && this->is_header_done()) finish_head();
    return used;
  }

  [[nodiscard]] bool finished() const override { return this->is_done(); }

 private:
  void finish_head() {
    if (head.headers.contains("transfer-encoding") && !this->chunked()) {
      throw Error(Fault::bad_input, "malformed HTTP: the only Transfer-Encoding is chunked");
    }
    has_head = true;
    head.keep_alive = this->keep_alive();
    if (!this->chunked()) head.body_size = this->content_length().value_or(0);
  }

  void on_request_impl(http::verb /*verb*/, Text method, Text target, int version, error_code& /*failure*/) override {
    head.method = method;
    head.target = target;
    head.is_http_1_0 = version == 10;
  }

  void on_response_impl(int status, Text /*reason*/, int /*version*/, error_code& /*failure*/) override {
    head.status = static_cast<unsigned>(status);
  }

  void on_field_impl(http::field /*field*/, Text name, Text value, error_code& /*failure*/) override {
    if (has_head) return;
    const auto [entry, is_new] = head.headers.try_emplace(lower_case(name));
    entry->second.append(is_new ? "" : ", ").append(value);
  }

  std::size_t on_body_impl(Text body, error_code& /*failure*/) override {
    piece = body;
    return body.size();
  }

  std::size_t on_chunk_body_impl(std::uint64_t /*left*/, Text body, error_code& failure) override {
    return on_body_impl(body, failure);
  }

  void on_header_impl(error_code& /*failure*/) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>& /*size*/, error_code& /*failure*/) override {}
  void on_chunk_header_impl(std::uint64_t /*size*/, Text /*extensions*/, error_code& /*failure*/) override {}
  void on_finish_impl(error_code& /*failure*/) override {}
};

/// In a query, `plus` is a space.
std::string url_decode(std::string_view text, char plus) {
  std::string decoded;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '%') {
      decoded += text[at] == '+' ? plus : text[at];
      continue;
    }
    const auto byte = at + 2 < text.size() ? parse_integer<std::uint8_t>(text.substr(at + 1, 2), 16) : std::nullopt;
    if (!byte) throw Error(Fault::bad_input, "malformed URL: a % must be followed by two hex digits");
    decoded += static_cast<char>(*byte);
    at += 2;
  }
  return decoded;
}

void append_line(std::string& head, std::initializer_list<std::string_view> pieces) {
  for (const auto piece : pieces) {
    if (std::ranges::any_of(piece, [](char letter) { return letter == '\r' || letter == '\n' || letter == '\0'; })) {
      throw Error(Fault::bad_input, "an HTTP header can't hold a line break: " + printable(*pieces.begin()));
    }
    head += piece;
  }
  head += "\r\n";
}

}  // namespace

HttpParser::HttpParser(Kind kind) {
  if (kind == Kind::request) {
    impl_ = std::make_unique<BeastParser<true>>(false);
  } else {
    impl_ = std::make_unique<BeastParser<false>>(kind == Kind::response_to_head);
  }
}

HttpParser::~HttpParser() = default;

std::size_t HttpParser::read_head(std::string_view input) { return input.empty() ? 0 : impl_->step(input); }

std::size_t HttpParser::read_body(std::string_view input, const Take& take) {
  std::size_t used = 0;
  while (used < input.size() && !is_done()) {
    const std::size_t more = impl_->step(input.substr(used));
    if (more == 0) break;
    used += more;
    if (!impl_->piece.empty()) take(impl_->piece);
  }
  return used;
}

Head* HttpParser::head() { return impl_->has_head ? &impl_->head : nullptr; }
bool HttpParser::is_done() const { return impl_->finished(); }

void parse_target(std::string_view target, Request& request) {
  if (!target.starts_with('/')) throw Error(Fault::bad_input, "malformed URL: the path must start with /");
  const auto mark = std::min(target.find('?'), target.size());
  if (mark > 1) {
    for (const auto segment : split(target.substr(1, mark - 1), '/')) request.path.push_back(url_decode(segment, '+'));
  }
  if (mark == target.size()) return;
  for (const auto pair : split(target.substr(mark + 1), '&')) {
    if (pair.empty()) continue;
    const auto equals = pair.find('=');
    const std::string name = url_decode(pair.substr(0, equals), ' ');
    const auto value = equals == std::string_view::npos ? std::string_view() : pair.substr(equals + 1);
    if (!request.query.try_emplace(name, url_decode(value, ' ')).second) {
      throw Error(Fault::bad_input, fmt::format("the parameter '{}' is given twice", printable(name)), printable(name));
    }
  }
}

std::string format_head(std::string_view first_line, const Headers& headers) {
  std::string head;
  append_line(head, {first_line});
  for (const auto& [name, value] : headers) append_line(head, {name, ": ", value});
  head += "\r\n";
  return head;
}

}  // namespace dorami::net
