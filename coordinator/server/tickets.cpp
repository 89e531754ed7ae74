#include "coordinator/server/tickets.hpp"

#include <algorithm>

#include "common/digest.hpp"
#include "common/error.hpp"

namespace dorami::server {
namespace {

constexpr Duration ticket_lasts = 5min;
constexpr std::size_t tickets_per_role = 100;

}  // namespace

std::string Tickets::issue(const net::Token& token, TimePoint now) {
  std::deque<Issued>& issued = issued_[token.role];
  if (issued.size() == tickets_per_role) issued.pop_front();
  return issued.emplace_back(Issued{random_hex(24), token, now + ticket_lasts}).ticket;
}

net::Token Tickets::redeem(std::string_view ticket, TimePoint now) {
  for (auto& [role, issued] : issued_) {
    std::erase_if(issued, [&](const Issued& one) { return one.expires_at <= now; });
    const auto found = std::ranges::find_if(issued, [&](const Issued& one) { return same_secret(one.ticket, ticket); });
    if (found == issued.end()) continue;
    net::Token token = std::move(found->token);
    issued.erase(found);
    return token;
  }
  throw Error(Fault::unauthenticated, "this link has been used or has expired: run `dorami ui` for a new one");
}

}  // namespace dorami::server
