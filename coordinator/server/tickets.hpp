#pragma once
#include <deque>
#include <map>
#include <string>
#include <string_view>

#include "common/net/token.hpp"
#include "common/units.hpp"

namespace dorami::server {

/// A ticket stands for a token in a link to the web page. It works once and not for long, so the link is worthless by
/// the time that it is in a browser's history.
class Tickets {
 public:
  std::string issue(const net::Token& token, TimePoint now);
  /// Throws an Error of Fault::unauthenticated.
  net::Token redeem(std::string_view ticket, TimePoint now);

 private:
  struct Issued {
    std::string ticket;
    net::Token token;
    TimePoint expires_at;
  };
  /// By role, so that viewers can't crowd out an admin's.
  std::map<net::Role, std::deque<Issued>> issued_;
};

}  // namespace dorami::server
