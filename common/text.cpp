#include "common/text.hpp"

#include <fmt/core.h>
#include <openssl/evp.h>

#include <boost/algorithm/hex.hpp>
#include <boost/locale/utf.hpp>

#include "common/error.hpp"

namespace dorami {
namespace {

namespace utf = boost::locale::utf;

bool is_character(utf::code_point code) { return code != utf::illegal && code != utf::incomplete; }

}  // namespace

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  for (auto end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
    pieces.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  pieces.push_back(text);
  return pieces;
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return lower;
}

bool is_utf8(std::string_view bytes) {
  for (const auto* at = bytes.begin(); at != bytes.end();) {
    if (!is_character(utf::utf_traits<char>::decode(at, bytes.end()))) return false;
  }
  return true;
}

std::string printable(std::string_view bytes) {
  std::string text;
  for (const auto* at = bytes.begin(); at != bytes.end();) {
    const auto* start = at;
    const auto code = utf::utf_traits<char>::decode(at, bytes.end());
    if (is_character(code) && code >= 0x20 && (code < 0x7f || code > 0x9f)) {
      text.append(start, at);
    } else {
      text += *start == '\n' ? "\\n" : fmt::format("\\x{:02x}", static_cast<unsigned char>(*start));
      at = start + 1;
    }
  }
  return text;
}

std::string to_base64(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()), reinterpret_cast<const unsigned char*>(bytes.data()),
                  static_cast<int>(bytes.size()));
  return text;
}

std::string from_base64(std::string_view text) {
  std::string bytes(text.size() / 4 * 3, '\0');
  const int size = EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                                   reinterpret_cast<const unsigned char*>(text.data()), static_cast<int>(text.size()));
  const int padding = text.ends_with("==") ? 2 : static_cast<int>(text.ends_with('='));
  // OpenSSL lets white space at either end pass, and '=' anywhere.
  if (text.size() % 4 != 0 || std::cmp_not_equal(size, bytes.size()) ||
      text.find('=') < text.size() - static_cast<std::size_t>(padding)) {
    throw Error(Fault::bad_input, "not valid base64");
  }
  bytes.resize(static_cast<std::size_t>(size - padding));
  return bytes;
}

std::string to_hex(std::string_view bytes) { return boost::algorithm::hex_lower(std::string(bytes)); }

}  // namespace dorami
