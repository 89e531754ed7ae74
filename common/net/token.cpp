#include "common/net/token.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/algorithm/string/trim.hpp>
#include <cctype>

#include "common/digest.hpp"
#include "common/error.hpp"
#include "common/text.hpp"
#include "common/units.hpp"

namespace dorami::net {
namespace {

constexpr std::size_t longest_secret = 128;

bool is_secret(std::string_view text) {
  return !text.empty() && text.size() <= longest_secret &&
         std::ranges::all_of(text, [](unsigned char letter) { return std::isalnum(letter) != 0; });
}

}  // namespace

std::string Token::text() const { return fmt::format("dorami-{}-{}-{}", name_of(role), fingerprint, secret); }

Token parse_token(std::string_view text, std::string_view source) {
  const std::string trimmed = boost::trim_copy(std::string(without_bom(text)));
  const auto parts = split(trimmed, '-');
  Token token;
  if (parts.size() != 4 || parts[0] != "dorami" ||
      !boost::describe::enum_from_string(std::string(parts[1]).c_str(), token.role) || !is_sha256(parts[2]) ||
      !is_secret(parts[3])) {
    throw Error(Fault::unauthenticated,
                fmt::format("{} does not hold a Dorami token: copy the whole of a .token file from the coordinator's "
                            "data folder",
                            printable(source)));
  }
  token.fingerprint = parts[2];
  token.secret = parts[3];
  return token;
}

Token read_token(const Path& file) { return parse_token(read_file(file, 4 * KiB), file.string()); }

}  // namespace dorami::net
