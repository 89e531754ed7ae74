#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

/// Finds the placeholders in a command. command_line.hpp fills them.
namespace dorami {

enum class Placeholder : std::uint8_t { input, no_extension, base, folder, base_no_extension, sequence, lo, hi };

/// As it is written: "{/.}".
std::string_view spelling(Placeholder placeholder);
/// The one that starts at `text[at]`. "${#}", "${lo}" and "${hi}" are a shell's own, and so are none.
std::optional<Placeholder> placeholder_at(std::string_view text, std::size_t at);

/// A shell line whose placeholders have become variables. The values never enter its text, so even a line that is
/// misjudged here can't run an input.
struct ShellLine {
  struct Use {
    Placeholder placeholder = Placeholder::input;
    bool in_arithmetic = false;
  };
  std::string script;
  std::vector<Use> uses;
  /// The line's words, roughly, with their quotes taken off and their placeholders left in.
  std::vector<std::string> words;
};

/// Throws an Error if a placeholder stands where the shell expands nothing.
ShellLine rewrite_shell_line(std::string_view line);
/// The variable that a ShellLine reads for this placeholder.
std::string shell_variable(Placeholder placeholder);

}  // namespace dorami
