#pragma once
#include <cstdint>
#include <functional>
#include <string_view>

#include "client/api.hpp"
#include "common/digest.hpp"

/// Turn a task's feed, whose pieces may repeat or come from several attempts, into streams that show no byte twice.
namespace dorami::client {

using Sink = std::function<void(std::string_view)>;

/// Shows each attempt's log in turn.
class LiveLog {
 public:
  /// The part of the piece that is new.
  std::string_view take(const StreamPiece& piece);
  /// How much of the result's log has been shown.
  [[nodiscard]] std::uint64_t shown_of(const TaskResult& result) const;

 private:
  std::uint64_t fence_ = 0;
  std::uint32_t attempt_ = 0;
  std::uint64_t shown_ = 0;
};

/// Shows each position of the output once, whichever attempt writes it first.
class LiveOutput {
 public:
  explicit LiveOutput(Sink sink) : sink_(std::move(sink)) {}

  void take(const StreamPiece& piece);
  /// Shows the rest. Returns false if a lost attempt had shown bytes that the accepted output does not start with.
  bool finish(Api& api, JobId job, const TaskResult& result);

 private:
  Sink sink_;
  std::uint64_t shown_ = 0;
  std::uint32_t first_attempt_ = 0;
  Sha256 digest_;
};

}  // namespace dorami::client
