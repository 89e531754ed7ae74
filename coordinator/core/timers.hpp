#pragma once
#include <optional>
#include <vector>

#include "coordinator/core/worker.hpp"

namespace dorami::core {

/// One timer for each worker. Every report moves one, so they are a heap in flat arrays: in a fleet of thousands, a
/// tree's nodes would each be a cache miss.
class Timers {
 public:
  using Handle = std::optional<std::uint32_t> Worker::*;

  explicit Timers(Handle handle) : handle_(handle) {}

  /// `never` clears it.
  void set(Worker& worker, TimePoint when);
  [[nodiscard]] TimePoint next() const { return heap_.empty() ? never : heap_.front().when; }
  /// Clears and returns one that is due, or null.
  Worker* pop(TimePoint now);

 private:
  struct Entry {
    TimePoint when;
    std::uint32_t timer = 0;
  };
  /// Puts an entry where it belongs, starting from a hole at `place`.
  void sift(std::size_t place, Entry entry);

  Handle handle_;
  std::vector<Entry> heap_;
  /// By timer.
  std::vector<std::uint32_t> places_;
  std::vector<Worker*> owners_;
  std::vector<std::uint32_t> unused_;
};

}  // namespace dorami::core
