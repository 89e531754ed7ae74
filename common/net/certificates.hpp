#pragma once
#include <string>
#include <string_view>
#include <vector>

namespace dorami::net {

/// In PEM. `certificate` may be a chain, leaf first.
struct KeyPair {
  std::string certificate;
  std::string key;
};

KeyPair make_authority();
/// A server's chain, which ends with the authority's certificate. `names` are host names or IP addresses.
KeyPair issue_certificate(const KeyPair& authority, const std::vector<std::string>& names);
/// What a token carries, in hex.
std::string fingerprint(std::string_view authority_certificate);

}  // namespace dorami::net
