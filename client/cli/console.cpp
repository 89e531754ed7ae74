#include "client/cli/console.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "client/cli/command.hpp"
#include "common/text.hpp"

namespace dorami::cli {
namespace {

constexpr std::size_t buffer_size = 64 * KiB;
constexpr std::string_view erase_line = "\r\x1b[K";

/// Waits if another process has made the descriptor non-blocking. On failure errno says why.
bool write_fully(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t put = write(fd, bytes.data(), bytes.size());
    if (put >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(put));
    } else if (errno == EAGAIN) {
      pollfd writable{fd, POLLOUT, 0};
      poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

std::size_t characters(std::string_view text) {
  return static_cast<std::size_t>(std::ranges::count_if(text, [](char c) { return (c & 0xC0) != 0x80; }));
}

}  // namespace

Console::Console()
    : out_is_terminal_(isatty(STDOUT_FILENO) == 1),
      err_is_terminal_(isatty(STDERR_FILENO) == 1 && environment_variable("TERM") != "dumb") {}

void Console::out(std::string_view bytes) {
  if (pending_.size() + bytes.size() >= buffer_size) flush();
  if (bytes.size() >= buffer_size) return write_out(bytes);
  pending_ += bytes;
}

void Console::line(std::string_view text) {
  out(text);
  out("\n");
}

void Console::flush() {
  if (!pending_.empty()) write_out(std::exchange(pending_, {}));
}

void Console::write_out(std::string_view bytes) {
  status("");
  if (out_is_terminal_) mid_line_ = bytes.back() != '\n';
  if (write_fully(STDOUT_FILENO, bytes)) return;
  if (errno == EPIPE) throw ClosedPipe();
  throw system_error("can't write standard output");
}

void Console::table(const std::vector<std::vector<std::string>>& rows) {
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t at = 0; at < row.size(); ++at) widths[at] = std::max(widths[at], characters(printable(row[at])));
  }
  for (const auto& row : rows) {
    std::string text;
    for (std::size_t at = 0; at < row.size(); ++at) {
      const std::string cell = printable(row[at]);
      text.append(cell).append(widths[at] - characters(cell) + 2, ' ');
    }
    line(text.erase(text.find_last_not_of(' ') + 1));
  }
}

void Console::err(std::string_view bytes) {
  if (bytes.empty()) return;
  flush();
  status("");
  mid_line_ = bytes.back() != '\n';
  // There is nowhere left to report that this failed.
  write_fully(STDERR_FILENO, bytes);
}

void Console::note(std::string_view message) {
  flush();
  err(fmt::format("{}dorami: {}\n", mid_line_ ? "\n" : "", printable(message)));
}

std::size_t Console::columns() const {
  winsize size{};
  return err_is_terminal_ && ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

void Console::status(std::string_view text) {
  if (!err_is_terminal_ || mid_line_ || (text.empty() && !status_shown_)) return;
  status_shown_ = !text.empty();
  write_fully(STDERR_FILENO, fmt::format("{}{}", erase_line, text.substr(0, columns() - 1)));
}

}  // namespace dorami::cli
