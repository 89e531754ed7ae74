#include "coordinator/server/background.hpp"

namespace dorami::server {

Background::Background(net::Loop& loop) : loop_(loop), thread_([this] { serve(); }) {}

Background::~Background() {
  *alive_ = false;
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_one();
  thread_.join();
}

void Background::run(std::function<void()> work, Outcome outcome) {
  {
    const std::lock_guard lock(mutex_);
    queue_.push_back({std::move(work), std::move(outcome)});
  }
  changed_.notify_one();
}

void Background::serve() {
  while (true) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return stopping_ || !queue_.empty(); });
    if (stopping_) return;
    Piece piece = std::move(queue_.front());
    queue_.pop_front();
    lock.unlock();

    std::optional<Error> error;
    try {
      piece.work();
    } catch (const Error& thrown) {
      error = thrown;
    }
    // What the piece holds belongs to the loop's thread, so it is destroyed there.
    loop_.post([alive = alive_, done = std::move(piece), error = std::move(error)] {
      if (*alive) done.outcome(error);
    });
  }
}

}  // namespace dorami::server
