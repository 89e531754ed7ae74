#pragma once
#include <cstdint>
#include <string>
#include <string_view>

#include "common/fields.hpp"
#include "common/files.hpp"

namespace dorami::net {

enum class Role : std::uint8_t { admin, worker, viewer, metrics };
BOOST_DESCRIBE_ENUM(Role, admin, worker, viewer, metrics)

/// Its text is "dorami-<role>-<fingerprint>-<secret>". The fingerprint, of the cluster's CA, lets its holder verify a
/// coordinator before sending the secret.
struct Token {
  Role role = Role::viewer;
  std::string fingerprint;
  std::string secret;

  [[nodiscard]] std::string text() const;
};

/// Passes over a BOM and white space around it. Throws an Error of Fault::unauthenticated that names `source` and does
/// not repeat the text.
Token parse_token(std::string_view text, std::string_view source);
Token read_token(const Path& file);

}  // namespace dorami::net
