#include "common/net/http.hpp"

#include <fmt/core.h>

#include <boost/beast/http/status.hpp>
#include <boost/json/parse.hpp>
#include <cctype>

#include "common/text.hpp"

namespace dorami::net {

unsigned status_of(Fault fault) {
  switch (fault) {
    case Fault::bad_input:
      return 400;
    case Fault::unauthenticated:
      return 401;
    case Fault::forbidden:
      return 403;
    case Fault::not_found:
      return 404;
    case Fault::conflict:
      return 409;
    case Fault::too_large:
      return 413;
    case Fault::unavailable:
      return 503;
    case Fault::full:
      return 507;
    case Fault::internal:
    case Fault::damaged:
      break;
  }
  return 500;
}

Fault fault_of(unsigned status) {
  for (const Fault fault :
       {Fault::unauthenticated, Fault::forbidden, Fault::not_found, Fault::conflict, Fault::too_large, Fault::full}) {
    if (status_of(fault) == status) return fault;
  }
  if (status == 408 || status == 429 || (status >= 502 && status <= 504)) return Fault::unavailable;
  return status / 100 == 4 ? Fault::bad_input : Fault::internal;
}

std::string_view status_title(unsigned status) {
  return boost::beast::http::obsolete_reason(boost::beast::http::int_to_status(status));
}

std::string problem_detail(unsigned status, std::string_view body) {
  boost::json::error_code failure;
  const auto problem = boost::json::parse(body, failure);
  const auto* detail = problem.find_pointer("/detail", failure);
  if (detail != nullptr && detail->is_string()) return printable(detail->get_string().subview());
  return fmt::format("{} {}", status, status_title(status));
}

std::string url_encode(std::string_view text) {
  std::string encoded;
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    if (std::isalnum(byte) != 0 || std::string_view("-._~").find(letter) != std::string_view::npos) {
      encoded += letter;
    } else {
      encoded += fmt::format("%{:02X}", byte);
    }
  }
  return encoded;
}

}  // namespace dorami::net
