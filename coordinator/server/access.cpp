#include "coordinator/server/access.hpp"

#include <strings.h>

#include <algorithm>
#include <array>

#include "common/digest.hpp"
#include "coordinator/store/recovery.hpp"
#include "serialization/keys.hpp"

namespace dorami::server {
namespace {

using net::Role;

constexpr std::array roles{Role::admin, Role::worker, Role::viewer, Role::metrics};

stored::Secret new_secret(Role role) { return {std::string(name_of(role)), random_hex(24)}; }

stored::Credentials new_credentials() {
  net::KeyPair authority = net::make_authority();
  stored::Credentials credentials{std::move(authority.certificate), std::move(authority.key)};
  for (const Role role : roles) credentials.secrets.push_back(new_secret(role));
  return credentials;
}

}  // namespace

void publish_file(const Path& file, std::string_view bytes, mode_t mode) {
  std::error_code missing;
  if (std::filesystem::file_size(file, missing) == bytes.size() && read_file(file, bytes.size()) == bytes) return;
  replace_file(file, bytes, mode);
}

Access::Access(Store& store, Path data, const std::vector<std::string>& names) : data_(std::move(data)) {
  auto stored = read_record<stored::Credentials>(store.reader(), keys::credentials());
  bool changed = !stored;
  credentials_ = stored ? std::move(*stored) : new_credentials();
  for (const std::string& name : names) {
    if (std::ranges::find(credentials_.names, name) != credentials_.names.end()) continue;
    credentials_.names.push_back(name);
    changed = true;
  }
  if (changed) {
    // A name that can't go in a certificate is refused before it is remembered.
    static_cast<void>(issue_certificate({}));
    store.commit({Put{keys::credentials(), encode(credentials_)}});
  }
  fingerprint_ = net::fingerprint(credentials_.authority_certificate);
  adopt(credentials_);
}

Role Access::role_of(const net::Headers& headers, WallTime now) const {
  constexpr std::string_view scheme = "Bearer ";
  const auto header = headers.find("authorization");
  if (header == headers.end() || strncasecmp(header->second.c_str(), scheme.data(), scheme.size()) != 0) {
    throw Error(Fault::unauthenticated, "this needs a token: send the header Authorization: Bearer TOKEN");
  }
  const net::Token token =
      net::parse_token(std::string_view(header->second).substr(scheme.size()), "the Authorization header");
  for (const stored::Secret& secret : credentials_.secrets) {
    if (secret.role != name_of(token.role) || (secret.expires_at && *secret.expires_at <= now)) continue;
    if (token.fingerprint == fingerprint_ && same_secret(secret.secret, token.secret)) return token.role;
  }
  throw Error(Fault::unauthenticated,
              "the coordinator does not know this token: copy the present one from its data folder");
}

net::KeyPair Access::issue_certificate(std::vector<std::string> further_names) const {
  further_names.insert(further_names.end(), credentials_.names.begin(), credentials_.names.end());
  return net::issue_certificate({credentials_.authority_certificate, credentials_.authority_key}, further_names);
}

std::string Access::token_of(Role role) const {
  const auto secret = std::ranges::find_if(
      credentials_.secrets, [&](const stored::Secret& one) { return one.role == name_of(role) && !one.expires_at; });
  invariant(secret != credentials_.secrets.end(), "each role has a token");
  return net::Token{role, fingerprint_, secret->secret}.text();
}

std::optional<WallTime> Access::next_expiry(WallTime now) const {
  std::optional<WallTime> next;
  for (const stored::Secret& secret : credentials_.secrets) {
    if (secret.expires_at > now && (!next || secret.expires_at < next)) next = secret.expires_at;
  }
  return next;
}

stored::Credentials Access::rotated(Role role, WallTime now, Duration overlap) const {
  stored::Credentials next = credentials_;
  for (stored::Secret& secret : next.secrets) {
    if (secret.role == name_of(role))
      secret.expires_at = std::min(secret.expires_at.value_or(WallTime::max()), now + overlap);
  }
  std::erase_if(next.secrets,
                [&](const stored::Secret& secret) { return secret.expires_at && *secret.expires_at <= now; });
  next.secrets.push_back(new_secret(role));
  return next;
}

void Access::adopt(stored::Credentials credentials) {
  credentials_ = std::move(credentials);
  publish_file(data_ / "ca.pem", credentials_.authority_certificate, 0644);
  for (const Role role : roles)
    publish_file(data_ / (std::string(name_of(role)) + ".token"), token_of(role) + '\n', 0600);
}

}  // namespace dorami::server
