#pragma once
#include <atomic>
#include <functional>
#include <thread>

namespace dorami::cli {

/// While it lives, Ctrl-C runs `last_words` on a thread of its own, since the main one is blocked in a request or a
/// write, and then ends the process with code 130. A second Ctrl-C ends it at once. Once `last_words` has started, the
/// destructor never returns.
class OnInterrupt {
 public:
  explicit OnInterrupt(std::function<void()> last_words);
  ~OnInterrupt();

 private:
  /// Set by whichever comes first, Ctrl-C or the destructor.
  std::atomic<bool> decided_ = false;
  std::thread thread_;
};

}  // namespace dorami::cli
