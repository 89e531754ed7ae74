#pragma once
#include <algorithm>
#include <cstdint>

#include "common/units.hpp"

namespace dorami::exec {

/// Bounds the bulk bytes that are under way. A fixed size would either waste a long, fast link or put many seconds of
/// data ahead of a slow link's pings, so it doubles while answers are quick and halves while they are not.
class Window {
 public:
  static constexpr std::uint64_t smallest = 256 * KiB;
  static constexpr std::uint64_t largest = 16 * MiB;

  [[nodiscard]] bool has_room() const { return used_ < size_; }
  void take(std::uint64_t bytes) { used_ += bytes; }
  void give_back(std::uint64_t bytes) { used_ -= bytes; }

  /// `bytes`, not yet given back, were answered after `took`.
  void adapt(std::uint64_t bytes, Duration took) {
    if (took > quick) {
      size_ = std::max(smallest, size_ - std::min(size_, bytes / 2));
    } else if (2 * used_ >= size_) {
      size_ = std::min(largest, size_ + bytes);
    }
  }

 private:
  static constexpr Duration quick = 500ms;

  std::uint64_t size_ = smallest;
  std::uint64_t used_ = 0;
};

}  // namespace dorami::exec
