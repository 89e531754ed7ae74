#pragma once
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "common/files.hpp"
#include "common/net/loop.hpp"

/// Pipes to another process, which never make the loop wait.
namespace dorami::tasks {

struct PipeEnds {
  /// Throws Error.
  PipeEnds();
  Fd read;
  Fd write;
};

class PipeWriter {
 public:
  PipeWriter(net::Loop& loop, Fd end);

  /// Append to it, and flush.
  std::string& unsent() { return unsent_; }
  /// Writes what fits now, and the rest as there is room. False once the reader has gone.
  bool flush();

 private:
  net::Loop& loop_;
  Fd end_;
  std::optional<net::WriteWatch> watch_;
  std::string unsent_;
  std::size_t sent_ = 0;
  bool broken_ = false;
};

class PipeReader {
 public:
  PipeReader(net::Loop& loop, Fd end, std::function<void()> readable);

  /// Appends what the pipe holds now, and returns whether that was anything.
  bool read(std::string& into);
  /// Whether a read has met the end.
  [[nodiscard]] bool ended() const { return !watch_; }

 private:
  Fd end_;
  std::optional<net::ReadWatch> watch_;
};

}  // namespace dorami::tasks
