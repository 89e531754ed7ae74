#include "common/placeholders.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <deque>
#include <map>

#include "common/error.hpp"
#include "common/limits.hpp"

namespace dorami {
namespace {

constexpr auto signs = std::to_array<std::string_view>({"", ".", "/", "//", "/.", "#"});
constexpr std::string_view word_ends = " \t\n;&|()<>";

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || (c & 0x80) != 0; }
bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// Narrow enough to leave alone what other programs write in braces: {print $1}, { a }, {3}, {a,b} and {a..z}.
bool may_name_a_field(std::string_view word) {
  const auto is_firm = [](char c) { return is_letter(c) || is_digit(c); };
  return std::ranges::any_of(word, is_letter) && is_firm(word.front()) && is_firm(word.back()) &&
         std::ranges::all_of(word, [&](char c) { return is_firm(c) || c == ' ' || c == '-' || c == '.'; }) &&
         word.find("..") == std::string_view::npos;
}

/// Follows as much of the shell's grammar as it takes to know how each placeholder is quoted.
class ShellScanner {
 public:
  ShellScanner(std::string_view line, Names names) : line_(line), names_(names) { result_.words.emplace_back(); }

  ShellLine scan() && {
    while (at_ < line_.size()) {
      if ((inside(Context::here) || inside(Context::quoted_here)) && take_here_end()) continue;
      if (!take_placeholder()) take_syntax();
    }
    return std::move(result_);
  }

 private:
  enum class Context : std::uint8_t { bare, backticks, single_quotes, double_quotes, arithmetic, here, quoted_here };
  struct HereDocument {
    std::string end;
    bool quoted = false;
  };

  [[nodiscard]] bool inside(Context context) const { return contexts_.back() == context; }
  [[nodiscard]] bool ahead(std::string_view text) const { return line_.substr(at_).starts_with(text); }

  void copy(std::size_t size) {
    const std::string_view text = line_.substr(at_, size);
    result_.script += text;
    at_ += text.size();
  }
  void copy_into_word(std::size_t size) {
    result_.words.back() += line_.substr(at_, size);
    copy(size);
  }
  void enter(Context context, std::size_t size) {
    contexts_.push_back(context);
    copy(size);
  }
  void leave(std::size_t size) {
    if (contexts_.size() > 1) contexts_.pop_back();
    copy(size);
  }

  bool take_placeholder() {
    const auto placeholder = placeholder_at(line_, at_, names_);
    if (!placeholder) return false;
    const auto [known, is_new] = variables_.try_emplace(*placeholder, variables_.size());
    const std::string name = fmt::format("dorami_{}", known->second);
    if (is_new) result_.variables.push_back({name, std::string(*placeholder)});
    result_.variables[known->second].in_arithmetic |= inside(Context::arithmetic);
    const std::string_view written = line_.substr(at_, placeholder->size() + 2);
    if (inside(Context::single_quotes)) {
      result_.script += fmt::format("'\"${}\"'", name);
    } else if (inside(Context::arithmetic) || inside(Context::here)) {
      result_.script += fmt::format("${{{}}}", name);
    } else if (inside(Context::quoted_here)) {
      throw Error(Fault::bad_input, fmt::format("{} can't be filled in a quoted here-document; write <<{} unquoted",
                                                written, here_.front().end));
    } else {
      // One word with no globbing, both inside double quotes and out of them.
      result_.script += fmt::format("${{{0}+\"${0}\"}}", name);
    }
    result_.words.back() += written;
    at_ += written.size();
    return true;
  }

  void take_syntax() {
    const char next = line_[at_];
    if (inside(Context::single_quotes) && next == '\'') return leave(1);
    if (inside(Context::single_quotes) || inside(Context::quoted_here)) return copy_into_word(1);
    if (next == '\\' || next == '$') return take_escape_or_expansion();
    if (next == '`') return inside(Context::backticks) ? leave(1) : enter(Context::backticks, 1);
    if (inside(Context::double_quotes) && next == '"') return leave(1);
    if (inside(Context::double_quotes) || inside(Context::here)) return copy_into_word(1);
    if (word_ends.find(next) != std::string_view::npos && !result_.words.back().empty()) result_.words.emplace_back();
    if (next == '(') return enter(inside(Context::arithmetic) ? Context::arithmetic : Context::bare, 1);
    if (next == ')') return leave(1);
    if (inside(Context::arithmetic)) return copy(1);
    take_command_syntax(next);
  }

  void take_escape_or_expansion() {
    const bool bare = inside(Context::bare) || inside(Context::backticks);
    if (placeholder_at(line_, at_ + 1, names_)) {
      // Left as it is, this character would join the variable that comes next.
      if (!bare || ahead("$")) result_.script += {'\\', line_[at_]};
      ++at_;
    } else if (ahead("$((")) {
      contexts_.push_back(Context::arithmetic);
      enter(Context::arithmetic, 3);
    } else if (ahead("$(")) {
      result_.words.emplace_back();
      enter(Context::bare, 2);
    } else {
      copy_into_word(ahead("\\") ? 2 : 1);
    }
  }

  void take_command_syntax(char next) {
    if (next == '\'') return enter(Context::single_quotes, 1);
    if (next == '"') return enter(Context::double_quotes, 1);
    if (next == '#' && (at_ == 0 || word_ends.find(line_[at_ - 1]) != std::string_view::npos)) {
      return copy(line_.find('\n', at_) - at_);
    }
    if (ahead("<<")) return take_here_start();
    if (next == '\n' && !here_.empty() && !in_here_) return enter_here(1);
    if (word_ends.find(next) == std::string_view::npos) return copy_into_word(1);
    copy(1);
  }

  void take_here_start() {
    if (ahead("<<<")) return copy(3);
    const std::size_t start = std::min(line_.find_first_not_of("- \t", at_ + 2), line_.size());
    std::string end(line_.substr(start, line_.find_first_of(word_ends, start) - start));
    copy(start + end.size() - at_);
    const bool quoted = std::erase_if(end, [](char c) { return c == '\'' || c == '"' || c == '\\'; }) > 0;
    here_.push_back({std::move(end), quoted});
  }

  void enter_here(std::size_t size) {
    in_here_ = true;
    enter(here_.front().quoted ? Context::quoted_here : Context::here, size);
  }

  bool take_here_end() {
    if (line_[at_ - 1] != '\n') return false;
    const std::string_view row = line_.substr(at_, line_.find('\n', at_) - at_);
    if (row.substr(std::min(row.find_first_not_of('\t'), row.size())) != here_.front().end) return false;
    leave(row.size() + 1);
    here_.pop_front();
    in_here_ = false;
    if (!here_.empty()) enter_here(0);
    return true;
  }

  std::string_view line_;
  Names names_;
  std::map<std::string_view, std::size_t> variables_;
  std::size_t at_ = 0;
  std::vector<Context> contexts_{Context::bare};
  std::deque<HereDocument> here_;
  /// Also while a command substitution in its body is the innermost context.
  bool in_here_ = false;
  ShellLine result_;
};

}  // namespace

bool is_name(std::string_view placeholder) { return std::ranges::find(signs, placeholder) == signs.end(); }

std::optional<std::string_view> placeholder_at(std::string_view text, std::size_t at, Names names) {
  if (at >= text.size() || text[at] != '{') return std::nullopt;
  const std::string_view rest = text.substr(at + 1, limits::name + 1);
  const std::string_view word = rest.substr(0, rest.find('}'));
  if (word.size() == rest.size()) return std::nullopt;
  if (!is_name(word) && word != "#") return word;
  if (at > 0 && text[at - 1] == '$') return std::nullopt;
  if (word == "#" || word == "lo" || word == "hi") return word;
  if (names == Names::all ? may_name_a_field(word) : names == Names::host && word == "host") return word;
  return std::nullopt;
}

ShellLine rewrite_shell_line(std::string_view line, Names names) { return ShellScanner(line, names).scan(); }

}  // namespace dorami
