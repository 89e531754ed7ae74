#include "worker/executor/stream_buffer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace dorami::exec {

void StreamBuffer::append(std::string bytes) {
  // What follows a gap would be taken for what belongs in it.
  if (discarded_) return;
  if (memory_.empty()) {
    memory_ = std::move(bytes);
  } else {
    memory_ += bytes;
  }
}

void StreamBuffer::spill(std::vector<Action>& actions) {
  if (in_memory() <= limits::inline_output) return;
  const std::uint64_t offset = std::exchange(spool_size_, spool_size_ + in_memory());
  actions.emplace_back(WriteSpool{id_, take_memory(), offset});
}

void StreamBuffer::discard(std::vector<Action>& actions) {
  if (spooled()) remove_spool(actions);
  take_memory();
  due_ = 0;
  discarded_ = true;
}

wire::Piece StreamBuffer::take_piece(std::uint64_t end) {
  const std::uint64_t size = std::min(end - taken_, limits::piece);
  if (size == in_memory()) return piece_of(take_memory());
  std::string bytes = memory_.substr(memory_read_, size);
  memory_read_ += size;
  // Only once half is read, which keeps the cost per byte constant.
  if (memory_read_ > in_memory()) memory_ = take_memory();
  return piece_of(std::move(bytes));
}

ReadSpool StreamBuffer::request_piece(std::uint64_t end) const {
  return {id_, spool_read_, std::min({end - taken_, spool_size_ - spool_read_, limits::piece})};
}

wire::Piece StreamBuffer::take_piece(std::string read, std::vector<Action>& actions) {
  spool_read_ += read.size();
  if (spool_read_ == spool_size_) remove_spool(actions);
  return piece_of(std::move(read));
}

wire::Tail StreamBuffer::take_tail() {
  wire::Tail tail{taken_, take_memory()};
  taken_ = tail.end();
  return tail;
}

std::string StreamBuffer::take_memory() {
  std::string bytes = std::move(memory_);
  memory_.clear();
  if (memory_read_ > 0) bytes.erase(0, std::exchange(memory_read_, 0));
  return bytes;
}

wire::Piece StreamBuffer::piece_of(std::string bytes) {
  const std::uint64_t offset = std::exchange(taken_, taken_ + bytes.size());
  return {id_.fence, id_.stream, offset, std::move(bytes)};
}

void StreamBuffer::remove_spool(std::vector<Action>& actions) {
  actions.emplace_back(RemoveSpool{id_});
  spool_size_ = spool_read_ = 0;
}

std::string LogClip::pass(std::string bytes) {
  const std::uint64_t room = limits::log_head - std::min(seen_, limits::log_head);
  seen_ += bytes.size();
  if (bytes.size() <= room) return bytes;
  tail_.append(bytes, room);
  // Trimming only at twice the size keeps the cost per byte constant.
  if (tail_.size() > 2 * limits::log_tail) tail_.erase(0, tail_.size() - limits::log_tail);
  bytes.resize(room);
  return bytes;
}

std::string LogClip::finish() {
  std::string tail = std::exchange(tail_, {});
  if (seen_ <= limits::log_head + limits::log_tail) return tail;
  constexpr std::uint64_t room_for_mark = 64;
  constexpr std::uint64_t kept = limits::log_tail - room_for_mark;
  return fmt::format("\n[dorami: {} bytes of log cut here]\n", seen_ - limits::log_head - kept) +
         tail.substr(tail.size() - kept);
}

}  // namespace dorami::exec
