#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/files.hpp"

namespace dorami::client {

enum class Separator : std::uint8_t { line, nul };

/// Reads a list of inputs of any length, holding one input at a time. Lines lose their ending and a BOM, and blank ones
/// are passed over; all other bytes are kept. Items that end in NUL are kept as they are, empty ones too.
class InputList {
 public:
  /// "-" is standard input.
  InputList(const Path& file, Separator separator);

  /// Valid until the next call; empty at the end. Throws an Error that names the line.
  std::optional<std::string_view> next();

 private:
  std::optional<std::string_view> next_item();
  void read_more();
  [[noreturn]] void refuse(std::string_view why) const;

  Fd file_;
  std::string name_;
  Separator separator_;
  char end_mark_;
  std::string buffer_;
  std::size_t taken_ = 0;
  std::uint64_t items_ = 0;
  bool ended_ = false;
};

/// Throws an Error that says how to convert the file, if it starts as UTF-16 or UTF-32 does.
void refuse_wide_text(std::string_view start, const std::string& name);

/// Opens a file to read, or standard input for "-".
Fd open_input(const Path& file);
std::string input_name(const Path& file);

}  // namespace dorami::client
