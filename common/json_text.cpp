#include "common/json_text.hpp"

#include <algorithm>
#include <boost/json/basic_parser_impl.hpp>
#include <boost/json/parse.hpp>
#include <cstring>

#include "common/limits.hpp"

namespace dorami::json {
namespace {

struct KeepNothing {
  static constexpr std::size_t max_object_size = SIZE_MAX;
  static constexpr std::size_t max_array_size = SIZE_MAX;
  static constexpr std::size_t max_key_size = SIZE_MAX;
  static constexpr std::size_t max_string_size = SIZE_MAX;
  static constexpr auto pass = [](const auto&...) { return true; };
  static constexpr auto on_document_begin = pass, on_document_end = pass, on_object_begin = pass, on_object_end = pass,
                        on_array_begin = pass, on_array_end = pass, on_bool = pass, on_null = pass;
  // The parser writes texts in braces, whose type can't be deduced.
  static constexpr auto pass_text = [](boost::json::string_view, const auto&...) { return true; };
  static constexpr auto on_key_part = pass_text, on_key = pass_text, on_string_part = pass_text, on_string = pass_text,
                        on_number_part = pass_text, on_comment_part = pass_text, on_comment = pass_text;
  static constexpr auto pass_number = [](auto, boost::json::string_view, const auto&) { return true; };
  static constexpr auto on_int64 = pass_number, on_uint64 = pass_number, on_double = pass_number;
};

bool needs_escape(char letter) {
  return static_cast<unsigned char>(letter) < 0x20 || letter == '"' || letter == '\\' || letter == 0x7f;
}

bool is_string(std::string_view value) { return value.size() >= 2 && value.front() == '"' && value.back() == '"'; }
std::string_view between_quotes(std::string_view value) { return value.substr(1, value.size() - 2); }

}  // namespace

bool is_json_line(std::string_view text) {
  if (text.find('\n') != std::string_view::npos) return false;
  boost::json::parse_options options;
  options.max_depth = limits::value_depth;
  boost::json::basic_parser<KeepNothing> parser(options);
  boost::json::error_code failure;
  return parser.write_some(false, text.data(), text.size(), failure) == text.size() && !failure;
}

void append_quoted(std::string& out, std::string_view text) {
  out += '"';
  std::size_t copied = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (!needs_escape(text[at])) continue;
    out.append(text, copied, at - copied);
    copied = at + 1;
    constexpr std::string_view special = "\n\"\\\t\r";
    constexpr std::string_view letters = "n\"\\tr";
    constexpr std::string_view hex = "0123456789abcdef";
    const auto byte = static_cast<unsigned char>(text[at]);
    if (const std::size_t which = special.find(text[at]); which != std::string_view::npos) {
      out += {'\\', letters[which]};
    } else {
      out += {'\\', 'u', '0', '0', hex[byte / 16], hex[byte % 16]};
    }
  }
  out.append(text, copied);
  out += '"';
}

std::string text_of(std::string_view value) {
  if (!is_string(value)) return std::string(value);
  if (value.find('\\') == std::string_view::npos) return std::string(between_quotes(value));
  boost::json::error_code failure;
  const boost::json::value parsed = boost::json::parse(value, failure);
  return std::string(failure ? between_quotes(value) : std::string_view(parsed.get_string()));
}

bool Cursor::pass_string() {
  const char* const start = at_;
  while (const void* quote = std::memchr(at_ + 1, '"', static_cast<std::size_t>(end_ - at_ - 1))) {
    at_ = static_cast<const char*>(quote);
    const char* escapes = at_;
    while (escapes != start && escapes[-1] == '\\') --escapes;
    if ((at_ - escapes) % 2 != 0) continue;
    ++at_;
    return true;
  }
  at_ = end_;
  return false;
}

std::string_view Cursor::value() {
  const char first = peek();
  const char* const start = at_;
  if (first == '"') return pass_string() ? std::string_view(start, at_) : "";
  if (first != '{' && first != '[') {
    at_ = std::find_if(at_, end_, [](char c) { return c == ',' || c == '}' || c == ']' || c <= ' '; });
    return {start, at_};
  }
  for (std::size_t depth = 0; at_ != end_;) {
    if (*at_ == '"') {
      pass_string();
      continue;
    }
    const char next = *at_++;
    if (next == '{' || next == '[') ++depth;
    if ((next == '}' || next == ']') && --depth == 0) return {start, at_};
  }
  return "";
}

std::optional<std::string_view> member(std::string_view object, std::string_view name) {
  std::optional<std::string_view> found;
  for_each_member(object, [&](std::string_view key, std::string_view value) {
    const bool has_escapes = key.find('\\') != std::string_view::npos;
    if (has_escapes ? text_of(key) == name : between_quotes(key) == name) found = value;
  });
  return found;
}

}  // namespace dorami::json
