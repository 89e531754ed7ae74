#pragma once
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace dorami::cli {

/// Whoever read standard output has gone, as `head` does.
class ClosedPipe : public std::runtime_error {
 public:
  ClosedPipe() : std::runtime_error("standard output was closed") {}
};

/// Standard output, buffered, and standard error, with a status line under both when that is a terminal.
class Console {
 public:
  Console();

  /// These two throw ClosedPipe, or an Error if the write fails.
  void out(std::string_view bytes);
  void flush();
  void line(std::string_view text);
  /// Aligns the cells, and passes them through `printable`.
  void table(const std::vector<std::vector<std::string>>& rows);

  /// Bytes for standard error, as they are.
  void err(std::string_view bytes);
  /// "dorami: MESSAGE" on standard error, as one printable line.
  void note(std::string_view message);

  [[nodiscard]] bool has_status_line() const { return err_is_terminal_; }
  [[nodiscard]] std::size_t columns() const;
  /// Stays until the next call or write; empty removes it. It is left out while a task's line is unfinished.
  void status(std::string_view text);

 private:
  void write_out(std::string_view bytes);

  std::string pending_;
  bool out_is_terminal_;
  bool err_is_terminal_;
  bool status_shown_ = false;
  bool mid_line_ = false;
};

}  // namespace dorami::cli
