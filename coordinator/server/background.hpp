#pragma once
#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "common/error.hpp"
#include "common/net/loop.hpp"

namespace dorami::server {

/// Called on the event loop, with the Error that some work threw or with nothing.
using Outcome = std::function<void(const std::optional<Error>&)>;

/// A thread that does slow work for the event loop, in order. Destroying it waits for the piece that is under way,
/// drops the rest and calls no more outcomes.
class Background {
 public:
  explicit Background(net::Loop& loop);
  ~Background();

  void run(std::function<void()> work, Outcome outcome);

 private:
  struct Piece {
    std::function<void()> work;
    Outcome outcome;
  };
  void serve();

  net::Loop& loop_;
  std::shared_ptr<bool> alive_ = std::make_shared<bool>(true);
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Piece> queue_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace dorami::server
