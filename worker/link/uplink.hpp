#pragma once
#include <functional>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "common/net/link.hpp"
#include "worker/tasks/emit.hpp"

namespace dorami {

/// Keeps a link to one of the coordinators, and emits LinkOpened, Received and LinkClosed. A refusal that no further
/// try could mend is thrown through the loop.
class Uplink {
 public:
  /// Dials the first URL, and each further one when the last has failed or is slow. The first to open is kept. Throws
  /// an Error if there is no token.
  Uplink(net::Loop& loop, const std::vector<net::Url>& urls, std::function<net::Token()> token, tasks::Emit emit);

  /// With no link, it sends nothing.
  void send(const std::vector<wire::Pong>& pongs, const std::vector<wire::FromWorker>& messages);
  /// Closes the link, and dials again, beginning with the next URL.
  void hang_up(const std::string& reason);

 private:
  struct Coordinator {
    net::Url url;
    /// Open, or being dialled.
    std::unique_ptr<net::Link> link;
    /// The reason that was last logged.
    std::string logged;
  };

  void redial();
  void dial_next();
  void opened(Coordinator& coordinator);
  void receive(std::string_view frame);
  void give_up(Coordinator& coordinator, const std::string& reason);

  net::Loop& loop_;
  std::vector<Coordinator> coordinators_;
  std::function<net::Token()> read_token_;
  net::Token token_;
  tasks::Emit emit_;
  std::size_t next_ = 0;
  Coordinator* open_ = nullptr;
  TimePoint welcomed_at_ = never;
  bool said_goodbye_ = false;
  /// Since the last link that lasted.
  std::size_t failures_ = 0;
  std::minstd_rand random_{std::random_device{}()};
  net::Timer redial_;
};

}  // namespace dorami
