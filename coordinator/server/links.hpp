#pragma once
#include <functional>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "common/net/http_server.hpp"
#include "coordinator/core/effects.hpp"

namespace dorami::server {

/// The workers' connections. Messages for one link gather into frames until `flush`.
class Links {
 public:
  struct Events {
    std::function<void(core::LinkId, std::string_view)> frame;
    /// Not for a link that `close` or `clear` ended.
    std::function<void(core::LinkId)> closed;
  };

  explicit Links(Events events) : events_(std::move(events)) {}

  core::LinkId accept(net::Exchange& exchange);
  void send(core::LinkId link, const wire::ToWorker& message);
  void flush();
  void close(core::LinkId link) { peers_.erase(link); }
  void clear() { peers_.clear(); }
  /// Ends the links whose request would no longer be let in.
  void close_unless(const std::function<bool(const net::Headers&)>& is_allowed);

 private:
  struct Peer {
    std::unique_ptr<net::Link> link;
    net::Headers headers;
    std::string address;
    std::string frame;
  };
  void lose(core::LinkId link, std::string_view why);

  Events events_;
  std::unordered_map<core::LinkId, Peer> peers_;
  std::vector<core::LinkId> unflushed_;
  std::uint64_t accepted_ = 0;
};

}  // namespace dorami::server
