#pragma once
#include <optional>
#include <string>
#include <vector>

#include "common/net/certificates.hpp"
#include "common/net/http.hpp"
#include "common/net/token.hpp"
#include "coordinator/store/store.hpp"
#include "serialization/records.hpp"

namespace dorami::server {

/// The cluster's CA and tokens. The store holds them, and the files in the data folder are copies for people.
class Access {
 public:
  /// Makes and commits whatever is missing, so call it before the storage thread starts. `names` are added to those
  /// of the certificate.
  Access(Store& store, Path data, std::vector<std::string> names);

  /// Throws an Error of Fault::unauthenticated.
  [[nodiscard]] net::Role role_of(const net::Headers& headers, WallTime now) const;
  [[nodiscard]] net::KeyPair issue_certificate(std::vector<std::string> further_names) const;
  [[nodiscard]] std::string token_of(net::Role role) const;
  /// When the next of the tokens that were rotated stops working.
  [[nodiscard]] std::optional<WallTime> next_expiry(WallTime now) const;

  /// The credentials with a new token for `role`. They hold once they are committed and `refresh` has seen them.
  [[nodiscard]] stored::Credentials rotated(net::Role role, WallTime now, Duration overlap) const;
  /// Follows the stored record. A copy that can't be written is logged, and keeps no token from taking effect.
  void refresh(const std::optional<std::string>& stored);

 private:
  [[nodiscard]] std::vector<std::string> all_names() const;
  void publish_copies() const;

  Path data_;
  std::vector<std::string> names_;
  stored::Credentials credentials_;
  std::string fingerprint_;
};

/// Leaves a file alone if it already holds these bytes, so that a start needs no room on the disk.
void publish_file(const Path& file, std::string_view bytes, mode_t mode);

}  // namespace dorami::server
