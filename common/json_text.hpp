#pragma once
#include <optional>
#include <string>
#include <string_view>

/// Takes JSON apart where it lies, so that a value can be passed on exactly as it was written, which Boost.JSON has no
/// way to do. Only is_json_line checks the grammar. The rest is meant for valid JSON, and is harmless on other text.
namespace dorami::json {

/// Whether `text` is one valid JSON value in UTF-8, on one line, and nested no deeper than limits::value_depth.
bool is_json_line(std::string_view text);

/// Appends `text`, which is UTF-8, as a JSON string.
void append_quoted(std::string& out, std::string_view text);
/// A string's content, or any other value as it is written.
std::string text_of(std::string_view value);

/// A position in a JSON text. It passes over white space.
class Cursor {
 public:
  explicit Cursor(std::string_view text) : at_(text.data()), end_(text.data() + text.size()) {}

  /// The next character, or NUL at the end.
  char peek() {
    while (at_ != end_ && static_cast<unsigned char>(*at_) <= ' ') ++at_;
    return at_ == end_ ? '\0' : *at_;
  }
  /// Passes over `mark` if it comes next.
  bool take(char mark) {
    if (peek() != mark) return false;
    ++at_;
    return true;
  }
  bool take(std::string_view word) {
    if (peek() != word.front() || !rest().starts_with(word)) return false;
    at_ += word.size();
    return true;
  }
  /// The next value as it is written; empty if there is none, or it is cut off.
  std::string_view value();
  [[nodiscard]] std::string_view rest() const { return {at_, end_}; }

 private:
  bool pass_string();

  const char* at_;
  const char* end_;
};

/// Calls `visit(key, value)` for each entry of an object, with both as they are written.
template <class Visit>
void for_each_member(std::string_view object, Visit visit) {
  Cursor cursor(object);
  for (bool more = cursor.take('{'); more && cursor.peek() == '"'; more = cursor.take(',')) {
    const std::string_view key = cursor.value();
    if (!cursor.take(':')) return;
    visit(key, cursor.value());
  }
}

/// As it is written. Of several with that name, the last.
std::optional<std::string_view> member(std::string_view object, std::string_view name);

}  // namespace dorami::json
