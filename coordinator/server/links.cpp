#include "coordinator/server/links.hpp"

#include "common/log.hpp"
#include "serialization/codec.hpp"

namespace dorami::server {
namespace {

/// Far more than the core ever has on its way to a worker that reads.
constexpr std::size_t most_unsent = 512 * MiB;

}  // namespace

core::LinkId Links::accept(net::Exchange& exchange) {
  const core::LinkId id{++accepted_};
  Peer peer{.headers = exchange.request().headers, .address = exchange.request().peer};
  peer.link = exchange.upgrade({.opened = [] {},
                                .frame = [this, id](std::string_view frame) { events_.frame(id, frame); },
                                .closed = [this, id](const Error& why) { lose(id, why.what()); }});
  peers_.emplace(id, std::move(peer));
  return id;
}

void Links::send(core::LinkId link, const wire::ToWorker& message) {
  const auto found = peers_.find(link);
  if (found == peers_.end()) return;
  Peer& peer = found->second;
  if (std::holds_alternative<wire::Ping>(message)) return peer.link->send_urgent(encode(message));
  if (peer.frame.empty()) unflushed_.push_back(link);
  encode_to(peer.frame, message);
  if (peer.frame.size() >= limits::frame_target) peer.link->send(std::exchange(peer.frame, {}));
}

void Links::flush() {
  for (const core::LinkId link : std::exchange(unflushed_, {})) {
    const auto found = peers_.find(link);
    if (found == peers_.end()) continue;
    Peer& peer = found->second;
    if (!peer.frame.empty()) peer.link->send(std::exchange(peer.frame, {}));
    if (peer.link->backlog() > most_unsent) lose(link, "it does not read what it is sent");
  }
}

void Links::close_unless(const std::function<bool(const net::Headers&)>& is_allowed) {
  std::vector<core::LinkId> barred;
  for (const auto& [link, peer] : peers_) {
    if (!is_allowed(peer.headers)) barred.push_back(link);
  }
  for (const core::LinkId link : barred) lose(link, "its token has expired");
}

void Links::lose(core::LinkId link, std::string_view why) {
  log::info("the link from {} has ended: {}", peers_.at(link).address, why);
  peers_.erase(link);
  events_.closed(link);
}

}  // namespace dorami::server
