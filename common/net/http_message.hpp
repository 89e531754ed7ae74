#pragma once
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "common/net/http.hpp"
#include "common/net/http_server.hpp"

/// HTTP/1.1 as bytes, with no I/O. Whatever is malformed throws an Error of Fault::bad_input.
namespace dorami::net {

struct Head {
  std::string method;
  std::string target;
  unsigned status = 0;
  bool is_http_1_0 = false;
  bool keep_alive = false;
  Headers headers;
  /// Empty if the body is chunked.
  std::optional<std::uint64_t> body_size;
};

/// Reads one message.
class HttpParser {
 public:
  enum class Kind : std::uint8_t { request, response, response_to_head };
  using Take = std::function<void(std::string_view piece)>;

  explicit HttpParser(Kind kind);
  ~HttpParser();

  /// Both return how much of `input` they used. What they leave of an unfinished message is under limits::http_head.
  std::size_t read_head(std::string_view input);
  std::size_t read_body(std::string_view input, const Take& take);

  /// Null until all of it has been read.
  [[nodiscard]] Head* head();
  [[nodiscard]] bool is_done() const;

  class Impl;

 private:
  std::unique_ptr<Impl> impl_;
};

/// Fills in the path and the query.
void parse_target(std::string_view target, Request& request);

/// The lines up to the body. Refuses a line break, which would let a value add headers of its own.
std::string format_head(std::string_view first_line, const Headers& headers);

}  // namespace dorami::net
