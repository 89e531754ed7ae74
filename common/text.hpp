#pragma once
#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace dorami {

/// Empty unless all of `text` is one integer that fits.
template <class Integer>
std::optional<Integer> parse_integer(std::string_view text, int base = 10) {
  Integer value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return value;
}

/// The pieces between separators, empty ones too.
std::vector<std::string_view> split(std::string_view text, char separator);

/// Passes over the mark that some editors put at the start of UTF-8.
inline std::string_view without_bom(std::string_view text) {
  return text.substr(text.starts_with("\xEF\xBB\xBF") ? 3 : 0);
}

/// Changes only A to Z.
std::string lower_case(std::string_view text);

bool is_utf8(std::string_view bytes);
/// `bytes` as one line that is safe on a terminal: control characters and invalid UTF-8 become escapes such as \x1b.
std::string printable(std::string_view bytes);

std::string to_base64(std::string_view bytes);
/// Throws Error.
std::string from_base64(std::string_view text);
std::string to_hex(std::string_view bytes);

}  // namespace dorami
