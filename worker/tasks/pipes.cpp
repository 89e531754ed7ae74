#include "worker/tasks/pipes.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "common/error.hpp"

namespace dorami::tasks {

PipeEnds::PipeEnds() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw system_error("can't make a pipe");
  read = Fd(ends[0]);
  write = Fd(ends[1]);
}

PipeWriter::PipeWriter(net::Loop& loop, Fd end) : loop_(loop), end_(std::move(end)) {
  fcntl(end_.get(), F_SETFL, O_NONBLOCK);
}

bool PipeWriter::flush() {
  if (sent_ < unsent_.size() && !broken_) {
    const ssize_t written = write(end_.get(), unsent_.data() + sent_, unsent_.size() - sent_);
    if (written > 0) sent_ += static_cast<std::size_t>(written);
    broken_ = written < 0 && errno != EAGAIN && errno != EINTR;
  }
  if (sent_ == unsent_.size() || broken_) {
    watch_.reset();
    unsent_.clear();
    if (unsent_.capacity() > MiB) unsent_.shrink_to_fit();
    sent_ = 0;
    return !broken_;
  }
  if (2 * sent_ > unsent_.size()) unsent_.erase(0, std::exchange(sent_, 0));
  if (!watch_) watch_.emplace(loop_, end_.get(), [this] { flush(); });
  return true;
}

PipeReader::PipeReader(net::Loop& loop, Fd end, std::function<void()> readable)
    : end_(std::move(end)), watch_(std::in_place, loop, end_.get(), std::move(readable)) {}

bool PipeReader::read(std::string& into) {
  if (ended()) return false;
  std::array<char, 64 * KiB> block;
  const ssize_t got = ::read(end_.get(), block.data(), block.size());
  if (got > 0) into.append(block.data(), static_cast<std::size_t>(got));
  if (got == 0) watch_.reset();
  return got > 0;
}

}  // namespace dorami::tasks
