#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

/// Finds the placeholders in a command. command_line.hpp fills them.
namespace dorami {

/// Which words in braces are placeholders, besides {lo} and {hi}.
enum class Names : std::uint8_t { none, host, all };

/// What stands between the braces of the placeholder that starts at `text[at]`: "" for {}, "/." or "First name".
/// "${#}" and "${name}" are a shell's own, and so are none.
std::optional<std::string_view> placeholder_at(std::string_view text, std::size_t at, Names names);

/// Whether it is a word, and not one of GNU parallel's signs.
bool is_name(std::string_view placeholder);

/// Calls `visit(placeholder)` for each in turn, with a view into `text`.
template <class Visit>
void for_each_placeholder(std::string_view text, Names names, Visit visit) {
  for (std::size_t at = text.find('{'); at != std::string_view::npos; at = text.find('{', at + 1)) {
    if (const auto placeholder = placeholder_at(text, at, names)) visit(*placeholder);
  }
}

/// A shell line whose placeholders have become variables. The values never enter its text, so even a line that is
/// misjudged here can't run an input.
struct ShellLine {
  struct Variable {
    std::string name;
    std::string placeholder;
    bool in_arithmetic = false;
  };
  std::string script;
  /// One for each distinct placeholder.
  std::vector<Variable> variables;
  /// The line's words, roughly, with their quotes taken off and their placeholders left in.
  std::vector<std::string> words;
};

/// Throws an Error if a placeholder stands where the shell expands nothing.
ShellLine rewrite_shell_line(std::string_view line, Names names);

}  // namespace dorami
