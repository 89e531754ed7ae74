#pragma once
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "common/files.hpp"

namespace dorami::client {

enum class Separator : std::uint8_t { line, nul };

/// Reads a file of any length line by line, and holds one line at a time.
class TextLines {
 public:
  /// "-" is standard input. With an `encoding`, as iconv names it, lines come in UTF-8, and a BOM overrules it. With
  /// none they are the bytes as they are.
  TextLines(const Path& file, std::string encoding, Separator separator = Separator::line);

  /// With no `end_mark`, but with the CR of a CRLF. Valid until the next call; empty at the end. Throws an Error that
  /// names the line.
  std::optional<std::string_view> next();
  /// The next line that is not blank, with no CR at its end.
  std::optional<std::string_view> next_filled();

  [[nodiscard]] char end_mark() const { return end_mark_; }
  /// Of the last line, from 1.
  [[nodiscard]] std::uint64_t number() const { return number_; }
  [[noreturn]] void refuse(std::uint64_t line, std::string_view why) const;
  [[noreturn]] void refuse(std::string_view why) const { refuse(number_, why); }

 private:
  void choose_encoding(std::string_view start);
  std::string read_block();
  void decode(std::string_view block);
  void check(std::string_view line, bool is_last) const;

  Fd file_;
  std::string name_;
  std::string encoding_;
  char end_mark_;
  /// Null for UTF-8 and for plain bytes.
  std::shared_ptr<void> decoder_;
  /// The start of a character that a block's end has cut, or all from a bad character on.
  std::string undecoded_;
  std::string buffer_;
  std::size_t taken_ = 0;
  std::uint64_t number_ = 0;
  bool ended_ = false;
};

/// Whether a file starts as one in UTF-16 or UTF-32 does.
bool has_wide_bom(std::string_view start);

/// Opens a file to read, or standard input for "-".
Fd open_input(const Path& file);
std::string input_name(const Path& file);

}  // namespace dorami::client
