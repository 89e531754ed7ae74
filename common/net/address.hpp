#pragma once
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace dorami::net {

inline constexpr std::uint16_t default_port = 7420;

struct Address {
  std::string host;
  std::uint16_t port = default_port;

  /// "host:port", or "[::1]:port".
  [[nodiscard]] std::string text() const;
  /// By its text alone: "localhost" or a loopback IP address.
  [[nodiscard]] bool is_loopback() const;
};

struct Url {
  Address address;
  bool tls = true;

  [[nodiscard]] std::string text() const;
};

bool is_host_name(std::string_view text);
/// "host:port", "[::1]:port", "host", or ":port" for loopback. Throws Error.
Address parse_address(std::string_view text);
/// Comma-separated "https://host:port", "host:port", or "http://" on loopback. Throws Error.
std::vector<Url> parse_urls(std::string_view text);

}  // namespace dorami::net
