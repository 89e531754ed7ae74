#include "common/net/address.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/algorithm/string/trim.hpp>
#include <cctype>

#include "common/error.hpp"
#include "common/net/socket.hpp"
#include "common/text.hpp"

namespace dorami::net {
namespace {

Url parse_url(std::string_view text) {
  const auto refuse = [text](std::string_view why) {
    return Error(Fault::bad_input, fmt::format("bad URL '{}': {}", printable(text), why));
  };
  Url url;
  std::string_view rest = text;
  if (const auto end = rest.find("://"); end != std::string_view::npos) {
    url.tls = rest.substr(0, end) == "https";
    if (!url.tls && rest.substr(0, end) != "http") throw refuse("it must start with https://");
    rest.remove_prefix(end + 3);
  }
  if (rest.ends_with('/')) rest.remove_suffix(1);
  if (rest.empty() || rest.find_first_of("/?#@") != std::string_view::npos) throw refuse("write https://host:port");
  url.address = parse_address(rest);
  if (url.address.port == 0) throw refuse("the port must be from 1 to 65535");
  if (!url.tls && !url.address.is_loopback()) throw refuse("plain http:// is for loopback only; use https://");
  return url;
}

}  // namespace

std::string Address::text() const {
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port) : fmt::format("[{}]:{}", host, port);
}

bool Address::is_loopback() const {
  const auto endpoints = known_endpoints(*this);
  return !endpoints.empty() && endpoints.front().is_loopback();
}

std::string Url::text() const { return (tls ? "https://" : "http://") + address.text(); }

bool is_host_name(std::string_view text) {
  constexpr std::size_t longest = 253;
  return !text.empty() && text.size() <= longest && std::ranges::all_of(text, [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '-' || letter == '.' || letter == '_';
  });
}

Address parse_address(std::string_view text) {
  const auto refuse = [text](std::string_view why) {
    return Error(Fault::bad_input, fmt::format("bad address '{}': {}", printable(text), why));
  };
  Address address;
  std::string_view host = text;
  if (const auto colon = text.rfind(':'); colon != std::string_view::npos && !text.ends_with(']')) {
    host = text.substr(0, colon);
    if (host.find(':') != std::string_view::npos && !host.starts_with('[')) {
      throw refuse("write host:port, or [::1]:port for IPv6");
    }
    const auto port = parse_integer<std::uint16_t>(text.substr(colon + 1));
    if (!port) throw refuse("the port must be a number up to 65535");
    address.port = *port;
    if (host.empty()) host = "127.0.0.1";
  }
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  address.host = bracketed ? host.substr(1, host.size() - 2) : host;
  if (bracketed ? known_endpoints(address).empty() : !is_host_name(host)) {
    throw refuse("the host must be a name or an IP address");
  }
  return address;
}

std::vector<Url> parse_urls(std::string_view text) {
  std::vector<Url> urls;
  for (const auto piece : split(text, ',')) urls.push_back(parse_url(boost::trim_copy(std::string(piece))));
  return urls;
}

}  // namespace dorami::net
