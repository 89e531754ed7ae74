#pragma once
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "common/net/address.hpp"
#include "common/net/loop.hpp"

namespace dorami::net {

/// Carries connections from a loopback port to a coordinator, which it verifies by `fingerprint` as a browser can't. It
/// adds no token, so it gives its peers nothing that the coordinator's own port does not. When a coordinator can't be
/// reached or answers 503, later connections go to the next of `urls`.
class Relay {
 public:
  /// Port 0 picks a free one. Throws Error.
  Relay(Loop& loop, std::uint16_t port, std::vector<Url> urls, std::string fingerprint);
  ~Relay();
  [[nodiscard]] std::uint16_t port() const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace dorami::net
