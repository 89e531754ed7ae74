#include "coordinator/server/access.hpp"

#include <strings.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <thread>

#include "common/digest.hpp"
#include "common/log.hpp"
#include "serialization/codec.hpp"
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

/// A copy writes the credentials last.
void require_empty(Reader& reader) {
  reader.scan_keys(all_keys(), [](std::string_view) -> bool {
    throw Error(Fault::conflict, "the store holds part of a cluster: run `dorami store copy` again, to its end");
  });
}

}  // namespace

void publish_file(const Path& file, std::string_view bytes, mode_t mode) {
  std::error_code missing;
  if (std::filesystem::file_size(file, missing) == bytes.size() && read_file(file, bytes.size()) == bytes) return;
  replace_file(file, bytes, mode);
}

Access::Access(Store& store, Path data, std::vector<std::string> names)
    : data_(std::move(data)), names_(std::move(names)) {
  std::optional<std::string> stored = store.peek(keys::credentials());
  // Of the coordinators that start at once on a new store, the one that gets the lead makes the cluster.
  while (!stored && !store.take_lead()) {
    std::this_thread::sleep_for(standby_interval);
    stored = store.peek(keys::credentials());
  }
  if (!stored) stored = store.reader().get(keys::credentials());
  if (!stored) require_empty(store.reader());
  credentials_ = stored ? decode<stored::Credentials>(*stored) : new_credentials();
  // Only a leader may write, so a shared store remembers no names but those that it was made with.
  if (!stored || (!store.is_shared() && all_names() != credentials_.names)) {
    credentials_.names = all_names();
    // A name that can't go in a certificate is refused before it is remembered.
    static_cast<void>(issue_certificate({}));
    store.commit({Put{keys::credentials(), encode(credentials_)}});
  }
  fingerprint_ = net::fingerprint(credentials_.authority_certificate);
  publish_copies();
}

std::vector<std::string> Access::all_names() const {
  std::vector<std::string> names = credentials_.names;
  for (const std::string& name : names_) {
    if (std::ranges::find(names, name) == names.end()) names.push_back(name);
  }
  return names;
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
  std::ranges::move(all_names(), std::back_inserter(further_names));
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

void Access::refresh(const std::optional<std::string>& stored) {
  if (stored == encode(credentials_)) return;
  auto credentials = stored ? decode<stored::Credentials>(*stored) : stored::Credentials{};
  if (credentials.authority_certificate != credentials_.authority_certificate) {
    throw Error(Fault::damaged, "the store no longer holds the cluster that this coordinator started with");
  }
  credentials_ = std::move(credentials);
  try {
    publish_copies();
  } catch (const Error& error) {
    log::error("the token files are out of date until the next start: {}", error.what());
  }
}

void Access::publish_copies() const {
  publish_file(data_ / "ca.pem", credentials_.authority_certificate, 0644);
  for (const Role role : roles)
    publish_file(data_ / (std::string(name_of(role)) + ".token"), token_of(role) + '\n', 0600);
}

}  // namespace dorami::server
