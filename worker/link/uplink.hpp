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
  /// Dials the first URL. Throws an Error if there is no token.
  Uplink(net::Loop& loop, std::vector<net::Url> urls, std::function<net::Token()> token, tasks::Emit emit);

  [[nodiscard]] const net::Url& url() const { return urls_[current_]; }
  /// With no link, it sends nothing.
  void send(const std::vector<wire::Pong>& pongs, const std::vector<wire::FromWorker>& messages);
  /// Closes the link, and dials again.
  void hang_up(const std::string& reason);

 private:
  void dial();
  void receive(std::string_view frame);
  void closed(const Error& why);

  net::Loop& loop_;
  std::vector<net::Url> urls_;
  std::function<net::Token()> read_token_;
  net::Token token_;
  tasks::Emit emit_;
  std::size_t current_ = 0;
  std::unique_ptr<net::Link> link_;
  bool open_ = false;
  bool welcomed_ = false;
  bool said_goodbye_ = false;
  /// Since the last Welcome.
  std::size_t failures_ = 0;
  /// For each URL, the reason that was last logged.
  std::vector<std::string> logged_;
  std::minstd_rand random_{std::random_device{}()};
  net::Timer redial_;
};

}  // namespace dorami
