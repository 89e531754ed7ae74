#include "client/sdk/outbox.hpp"

#include "common/error.hpp"
#include "common/files.hpp"
#include "common/units.hpp"

namespace dorami::inline sdk::detail {
namespace {

constexpr Duration longest_wait = 750us;
/// A few hundred tiny answers, so that the worker writes further tasks before the waiting ones run out.
constexpr std::size_t most_gathered = 12 * KiB;

}  // namespace

Outbox::Outbox(int fd) : fd_(fd), timer_([this](const std::stop_token& stop) { flush_in_time(stop); }) {}

void Outbox::send(std::string_view line) {
  const std::lock_guard lock(mutex_);
  gathered_ += line;
  flush();
}

void Outbox::gather(std::string_view line) {
  const std::lock_guard lock(mutex_);
  gathered_ += line;
  if (gathered_.size() >= most_gathered) return flush();
  if (!std::exchange(timer_is_set_, true)) gathering_.notify_one();
}

void Outbox::flush() {
  try {
    if (fd_ >= 0) write_all(fd_, gathered_, "the worker");
  } catch (const Error&) {
    // The worker is gone, which the end of its lines tells the tasks.
    fd_ = -1;
  }
  gathered_.clear();
}

void Outbox::flush_in_time(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (gathering_.wait(lock, stop, [this] { return timer_is_set_; })) {
    gathering_.wait_for(lock, stop, longest_wait, [] { return false; });
    timer_is_set_ = false;
    flush();
  }
}

}  // namespace dorami::inline sdk::detail
