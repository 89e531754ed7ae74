#include "serialization/document.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/json/basic_parser_impl.hpp>
#include <functional>

#include "common/limits.hpp"
#include "common/text.hpp"

namespace dorami {
namespace {

class JsonHandler {
  using Text = boost::json::string_view;
  using Code = boost::json::error_code;

 public:
  static constexpr std::size_t max_object_size = limits::json_values;
  static constexpr std::size_t max_array_size = limits::json_values;
  static constexpr std::size_t max_key_size = limits::request_body;
  static constexpr std::size_t max_string_size = limits::request_body;

  JsonHandler(Document& document, std::string_view source)
      : document_(document), source_(source), newline_(source.find('\n')) {}

  static bool on_document_begin(Code&) { return true; }
  static bool on_document_end(Code&) { return true; }
  static bool on_comment_part(Text, Code&) { return true; }
  static bool on_comment(Text, Code&) { return true; }
  bool on_object_begin(Code&) { return open(Kind::map); }
  bool on_array_begin(Code&) { return open(Kind::list); }
  bool on_object_end(std::size_t, Code&) { return close(); }
  bool on_array_end(std::size_t, Code&) { return close(); }
  bool on_key_part(Text text, std::size_t, Code&) { return add_part(text); }
  bool on_string_part(Text text, std::size_t, Code&) { return add_part(text); }
  bool on_number_part(Text text, Code&) { return add_part(text); }
  bool on_key(Text text, std::size_t, Code&) { return add(Kind::text, text); }
  bool on_string(Text text, std::size_t, Code&) { return add(Kind::text, text); }
  bool on_int64(std::int64_t, Text text, Code&) { return add(Kind::number, text); }
  bool on_uint64(std::uint64_t, Text text, Code&) { return add(Kind::number, text); }
  bool on_double(double, Text text, Code&) { return add(Kind::number, text); }
  bool on_bool(bool value, Code&) { return add(Kind::boolean, value ? "true" : "false"); }
  bool on_null(Code&) { return add(Kind::null, ""); }

 private:
  bool open(Kind kind) {
    document_.open(kind);
    return true;
  }
  bool close() {
    document_.close();
    return true;
  }
  bool add_part(Text text) {
    document_.add_part(text);
    return true;
  }
  bool add(Kind kind, Text text) {
    if (newline_ != std::string_view::npos) follow_lines(text.data());
    document_.add(kind, text);
    return true;
  }
  /// The parser gives no positions, but a text with no escapes points into the source.
  void follow_lines(const char* at) {
    if (!std::less<>()(at, source_.data() + source_.size())) return;
    for (; newline_ != std::string_view::npos && std::less<>()(source_.data() + newline_, at); ++line_) {
      newline_ = source_.find('\n', newline_ + 1);
    }
    document_.at_line(line_);
  }

  Document& document_;
  std::string_view source_;
  std::size_t newline_;
  std::uint32_t line_ = 1;
};

[[noreturn]] void refuse_json(std::string_view text, std::size_t at, const std::string& why) {
  const std::string_view before = text.substr(0, at);
  throw Error(Fault::bad_input, fmt::format("malformed JSON at line {}, column {}: {}",
                                            std::ranges::count(before, '\n') + 1, at - before.rfind('\n'), why));
}

}  // namespace

void Document::add(Kind kind, std::string_view text) {
  if (values_.size() >= limits::json_values || text_.size() + text.size() > limits::request_body) {
    throw Error(Fault::too_large, fmt::format("the document holds more than {} values or {} of text",
                                              limits::json_values, format_size(limits::request_body)));
  }
  text_ += text;
  values_.push_back({static_cast<std::uint32_t>(text_.size()), size() + 1, line_, kind});
}

void Document::open(Kind kind) {
  if (open_.size() >= limits::json_depth) {
    throw Error(Fault::bad_input, fmt::format("the document is nested more than {} deep", limits::json_depth));
  }
  open_.push_back(size());
  add(kind, "");
}

void Document::close() {
  values_[open_.back()].end = size();
  open_.pop_back();
}

void Document::repeat(std::uint32_t index) {
  if (std::ranges::find(open_, index) != open_.end()) throw Error(Fault::bad_input, "an alias refers to its own value");
  const std::uint32_t shift = size() - index;
  for (std::uint32_t at = index; at < values_[index].end; ++at) {
    add(values_[at].kind, std::string(Node(*this, at).text()));
    values_.back().end = values_[at].end + shift;
  }
}

Document parse_json(std::string_view text) {
  text = without_bom(text);
  Document document;
  boost::json::parse_options options;
  options.max_depth = limits::json_depth + 1;
  boost::json::basic_parser<JsonHandler> parser(options, document, text);
  boost::json::error_code failure;
  const std::size_t used = parser.write_some(false, text.data(), text.size(), failure);
  if (failure == boost::json::error::incomplete) refuse_json(text, text.size(), "it ends too soon");
  if (failure) refuse_json(text, used, is_utf8(text) ? failure.message() : "it must be in UTF-8");
  if (used < text.size()) refuse_json(text, used, "more follows the end");
  return document;
}

}  // namespace dorami
