#include "common/placeholders.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <deque>

#include "common/error.hpp"

namespace dorami {
namespace {

constexpr auto spellings = std::to_array<std::string_view>({"{}", "{.}", "{/}", "{//}", "{/.}", "{#}", "{lo}", "{hi}"});
constexpr std::string_view word_ends = " \t\n;&|()<>";

/// Follows as much of the shell's grammar as it takes to know how each placeholder is quoted.
class ShellScanner {
 public:
  explicit ShellScanner(std::string_view line) : line_(line) { result_.words.emplace_back(); }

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
    const auto placeholder = placeholder_at(line_, at_);
    if (!placeholder) return false;
    const std::string name = shell_variable(*placeholder);
    if (inside(Context::single_quotes)) {
      result_.script += fmt::format("'\"${}\"'", name);
    } else if (inside(Context::arithmetic) || inside(Context::here)) {
      result_.script += fmt::format("${{{}}}", name);
    } else if (inside(Context::quoted_here)) {
      throw Error(Fault::bad_input, fmt::format("{} can't be filled in a quoted here-document; write <<{} unquoted",
                                                spelling(*placeholder), here_.front().end));
    } else {
      // One word with no globbing, both inside double quotes and out of them.
      result_.script += fmt::format("${{{0}+\"${0}\"}}", name);
    }
    result_.uses.push_back({*placeholder, inside(Context::arithmetic)});
    result_.words.back() += spelling(*placeholder);
    at_ += spelling(*placeholder).size();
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
    if (placeholder_at(line_, at_ + 1)) {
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
  std::size_t at_ = 0;
  std::vector<Context> contexts_{Context::bare};
  std::deque<HereDocument> here_;
  /// Also while a command substitution in its body is the innermost context.
  bool in_here_ = false;
  ShellLine result_;
};

}  // namespace

std::string_view spelling(Placeholder placeholder) { return spellings.at(static_cast<std::size_t>(placeholder)); }

std::optional<Placeholder> placeholder_at(std::string_view text, std::size_t at) {
  if (at >= text.size() || text[at] != '{') return std::nullopt;
  const auto* found =
      std::ranges::find_if(spellings, [&](std::string_view written) { return text.substr(at).starts_with(written); });
  if (found == spellings.end()) return std::nullopt;
  const auto placeholder = static_cast<Placeholder>(found - spellings.begin());
  if (placeholder >= Placeholder::sequence && at > 0 && text[at - 1] == '$') return std::nullopt;
  return placeholder;
}

ShellLine rewrite_shell_line(std::string_view line) { return ShellScanner(line).scan(); }

std::string shell_variable(Placeholder placeholder) { return fmt::format("dorami_{}", static_cast<int>(placeholder)); }

}  // namespace dorami
