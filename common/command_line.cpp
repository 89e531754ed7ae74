#include "common/command_line.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "common/error.hpp"
#include "common/placeholders.hpp"
#include "common/text.hpp"

namespace dorami {
namespace {

constexpr auto npos = std::string_view::npos;
using Words = std::vector<std::string>;

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string_view without_extension(std::string_view path) {
  const std::size_t last = path.find_last_of("/.");
  return last != npos && path[last] == '.' ? path.substr(0, last) : path;
}

/// As dirname(1).
std::string_view folder_of(std::string_view path) {
  const std::size_t name_end = path.find_last_not_of('/');
  if (name_end == npos) return path.empty() ? "." : "/";
  const std::size_t slash = path.rfind('/', name_end);
  if (slash == npos) return ".";
  const std::size_t end = path.find_last_not_of('/', slash);
  return end == npos ? "/" : path.substr(0, end + 1);
}

struct Task {
  const StepSpec& step;
  TaskIndex index;
  std::string_view input;

  [[nodiscard]] std::string value(Placeholder placeholder) const {
    switch (placeholder) {
      case Placeholder::input:
        break;
      case Placeholder::no_extension:
        return std::string(without_extension(input));
      case Placeholder::base:
        return std::string(base_name(input));
      case Placeholder::folder:
        return std::string(folder_of(input));
      case Placeholder::base_no_extension:
        return std::string(without_extension(base_name(input)));
      case Placeholder::sequence:
        return std::to_string(index + 1);
      case Placeholder::lo:
      case Placeholder::hi:
        if (!step.range) throw Error(Fault::bad_input, fmt::format("{} needs a range", spelling(placeholder)));
        const Bounds bounds = bounds_of(*step.range, index);
        return std::to_string(placeholder == Placeholder::lo ? bounds.lo : bounds.hi);
    }
    return std::string(input);
  }
};

bool has_placeholder(std::string_view word) {
  for (std::size_t at = word.find('{'); at != npos; at = word.find('{', at + 1)) {
    if (placeholder_at(word, at)) return true;
  }
  return false;
}

std::string fill(std::string_view word, const Task& task) {
  std::string filled;
  std::size_t copied = 0;
  for (std::size_t at = word.find('{'); at != npos; at = word.find('{', at + 1)) {
    const auto placeholder = placeholder_at(word, at);
    if (!placeholder) continue;
    filled.append(word, copied, at - copied).append(task.value(*placeholder));
    copied = at + spelling(*placeholder).size();
  }
  return filled.append(word, copied);
}

Words with_input(Words words) {
  if (std::ranges::none_of(words, has_placeholder)) words.emplace_back(spelling(Placeholder::input));
  return words;
}

std::string joined(const Words& words) {
  std::string line;
  for (const std::string& word : words) line.append(line.empty() ? "" : " ").append(word);
  return line;
}

ShellLine shell_line_with_input(const StepSpec& step) {
  std::string line = joined(step.run);
  ShellLine shell = rewrite_shell_line(line);
  if (!shell.uses.empty()) return shell;
  line.erase(line.find_last_not_of(" \t\r\n") + 1);
  if (line.empty() || (std::string_view(";&|").find(line.back()) != npos && !line.ends_with("\\;"))) {
    throw Error(Fault::bad_input, "each input would be appended to this line as a command; write {} where it belongs");
  }
  return rewrite_shell_line(line + " {}");
}

Words shell_command(const Task& task) {
  const ShellLine line = shell_line_with_input(task.step);
  Words words{"/bin/sh", "-c", "", "sh"};
  std::string script;
  std::set<Placeholder> passed;
  for (const ShellLine::Use& use : line.uses) {
    // Arithmetic would evaluate any other text as an expression.
    if (use.in_arithmetic && !parse_integer<std::int64_t>(task.value(use.placeholder))) {
      script += "echo 'dorami: $((...)) needs an input that is a whole number' >&2; exit 2; ";
    }
    if (!passed.insert(use.placeholder).second) continue;
    words.push_back(task.value(use.placeholder));
    script += fmt::format("{}=$1; shift; ", shell_variable(use.placeholder));
  }
  words[2] = script + line.script;
  return words;
}

bool is_shell(std::string_view program) {
  constexpr auto shells = std::to_array<std::string_view>(
      {"sh", "ash", "bash", "rbash", "dash", "ksh", "ksh93", "mksh", "yash", "zsh", "csh", "tcsh", "fish"});
  return std::ranges::find(shells, base_name(program)) != shells.end();
}

/// Looks for a shell at every position, since it may follow env, sudo, timeout or any other wrapper.
void check_scripts(const Words& words) {
  for (std::size_t at = 0; at < words.size();) {
    const std::string& program = words[at++];
    if (!is_shell(program)) continue;
    bool takes_script = false;
    for (; at < words.size() && (words[at].starts_with('-') || words[at].starts_with('+')); ++at) {
      const std::string& option = words[at];
      const bool is_long = option.starts_with("--");
      takes_script |= is_long ? option == "--command" : option.find('c') != npos;
      if (is_long ? option == "--rcfile" || option == "--init-file" : option.find_first_of("oO") != npos) ++at;
    }
    if (takes_script && at < words.size() && has_placeholder(words[at])) {
      throw Error(Fault::bad_input,
                  fmt::format("a placeholder in the script of `{0} -c` would let an input run as code. Use --shell, "
                              "or pass it as an argument: {0} -c '… \"$1\"' {0} {{}}",
                              base_name(program)));
    }
  }
}

}  // namespace

void check_command(const StepSpec& step) {
  if (!step.inputs && !step.range) return;
  check_scripts(step.shell ? shell_line_with_input(step).words : with_input(step.run));
  command_line(step, 0, "");
}

std::vector<std::string> command_line(const StepSpec& step, TaskIndex index, std::string_view input) {
  if (!step.inputs && !step.range) return step.shell ? Words{"/bin/sh", "-c", joined(step.run)} : step.run;
  const std::string numbers = step.range ? input_of(*step.range, index) : "";
  const Task task{step, index, step.range ? numbers : input};
  if (step.shell) return shell_command(task);
  Words words = with_input(step.run);
  for (std::string& word : words) word = fill(word, task);
  return words;
}

}  // namespace dorami
