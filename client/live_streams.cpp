#include "client/live_streams.hpp"

#include "common/text.hpp"

namespace dorami::client {
namespace {

/// Nothing after a gap: the result fills that in.
std::string_view take_unseen(const StreamPiece& piece, std::uint64_t& shown) {
  const std::string_view bytes = piece.data.value;
  if (piece.offset > shown || piece.offset + bytes.size() <= shown) return {};
  return bytes.substr(std::exchange(shown, piece.offset + bytes.size()) - piece.offset);
}

}  // namespace

std::string_view LiveLog::take(const StreamPiece& piece) {
  const std::uint64_t fence = parse_integer<std::uint64_t>(piece.fence).value_or(0);
  if (fence < fence_) return {};
  if (std::exchange(fence_, fence) != fence) shown_ = 0;
  attempt_ = piece.attempt;
  return take_unseen(piece, shown_);
}

std::uint64_t LiveLog::shown_of(const TaskResult& result) const { return result.attempts == attempt_ ? shown_ : 0; }

void LiveOutput::take(const StreamPiece& piece) {
  if (shown_ == 0) first_attempt_ = piece.attempt;
  const std::string_view bytes = take_unseen(piece, shown_);
  digest_.add(bytes);
  sink_(bytes);
}

bool LiveOutput::finish(Api& api, JobId job, const TaskResult& result) {
  if (shown_ == 0 || result.attempts == first_attempt_) {
    api.read_stream(job, result, Stream::output, shown_, sink_);
    return true;
  }
  Sha256 accepted;
  std::uint64_t left = shown_;
  api.read_stream(job, result, Stream::output, 0, [&](std::string_view bytes) {
    const std::string_view seen = bytes.substr(0, left);
    accepted.add(seen);
    left -= seen.size();
    sink_(bytes.substr(seen.size()));
  });
  return accepted.hex() == digest_.hex();
}

}  // namespace dorami::client
