#pragma once
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "worker/executor/effects.hpp"

namespace dorami::exec {

/// The bytes of one stream that no report has taken yet. The older ones are in a spool file, which exists only while
/// the link is behind, and the newest are in memory.
class StreamBuffer {
 public:
  explicit StreamBuffer(SpoolId id) : id_(id) {}

  [[nodiscard]] std::uint64_t taken() const { return taken_; }
  [[nodiscard]] std::uint64_t size() const { return taken_ + (spool_size_ - spool_read_) + in_memory(); }
  /// Whether the next bytes are in the spool.
  [[nodiscard]] bool spooled() const { return spool_size_ > 0; }
  /// Whether what is left can go in a Finished.
  [[nodiscard]] bool fits_inline() const { return !spooled() && in_memory() <= limits::inline_output; }
  /// Whether some of it should not wait for the attempt's end.
  [[nodiscard]] bool due() const { return taken_ < due_ || !fits_inline(); }

  void append(std::string bytes);
  /// Makes all that it holds now due.
  void flush() { due_ = size(); }
  /// Moves the memory to the spool, unless it is little.
  void spill(std::vector<Action>& actions);
  /// Gives up the bytes that are left.
  void discard(std::vector<Action>& actions);

  /// The next piece, which ends at `end` or before. Only if not spooled.
  wire::Piece take_piece(std::uint64_t end);
  /// The same from the spool, in two steps.
  [[nodiscard]] ReadSpool request_piece(std::uint64_t end) const;
  wire::Piece take_piece(std::string read, std::vector<Action>& actions);
  wire::Tail take_tail();

 private:
  [[nodiscard]] std::uint64_t in_memory() const { return memory_.size() - memory_read_; }
  std::string take_memory();
  wire::Piece piece_of(std::string bytes);
  void remove_spool(std::vector<Action>& actions);

  SpoolId id_;
  std::uint64_t taken_ = 0;
  std::uint64_t due_ = 0;
  bool discarded_ = false;
  std::uint64_t spool_size_ = 0;
  std::uint64_t spool_read_ = 0;
  std::string memory_;
  std::uint64_t memory_read_ = 0;
};

/// Cuts the middle out of a long log.
class LogClip {
 public:
  /// Returns the part of `bytes` that belongs to the head.
  std::string pass(std::string bytes);
  [[nodiscard]] bool has_tail() const { return !tail_.empty(); }
  /// What follows the head: at most limits::log_tail bytes, which start with a mark if any were cut.
  std::string finish();

 private:
  std::uint64_t seen_ = 0;
  std::string tail_;
};

}  // namespace dorami::exec
