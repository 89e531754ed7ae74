#pragma once
#include <condition_variable>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>

namespace dorami::inline sdk::detail {

/// A handler's lines to the worker, in order. Any thread may call it.
class Outbox {
 public:
  explicit Outbox(int fd);

  void send(std::string_view line);
  /// Lets the line wait for company, for under a millisecond. A thread of its own sees to that, since the caller's next
  /// task may take any time.
  void gather(std::string_view line);

 private:
  void flush();
  void flush_in_time(const std::stop_token& stop);

  int fd_;
  std::mutex mutex_;
  std::condition_variable_any gathering_;
  std::string gathered_;
  bool timer_is_set_ = false;
  std::jthread timer_;
};

}  // namespace dorami::inline sdk::detail
