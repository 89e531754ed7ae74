#include "common/command_line.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "common/error.hpp"
#include "common/inputs.hpp"
#include "common/placeholders.hpp"
#include "common/task_values.hpp"
#include "common/text.hpp"

namespace dorami {
namespace {

constexpr auto npos = std::string_view::npos;
using Words = std::vector<std::string>;

template <class Value>
std::string fill(std::string_view text, Names names, Value value) {
  std::string filled;
  const char* copied = text.data();
  for_each_placeholder(text, names, [&](std::string_view placeholder) {
    filled.append(copied, placeholder.data() - 1).append(value(placeholder));
    copied = placeholder.data() + placeholder.size() + 1;
  });
  return filled.append(copied, text.data() + text.size());
}

Names names_in_command(const StepSpec& step) {
  if (step.records) return Names::all;
  return step.key.find("{host}") == npos ? Names::none : Names::host;
}

bool has_placeholder(std::string_view word, Names names) {
  bool found = false;
  for_each_placeholder(word, names, [&](std::string_view) { found = true; });
  return found;
}

/// A date is digits and dashes, so it can go straight into the text of any script.
Words with_date(const StepSpec& step) {
  if (!step.date || step.date->empty()) return step.run;
  Words words;
  for (const std::string& word : step.run) {
    words.push_back(fill(word, Names::all, [&](std::string_view name) {
      return name == "date" ? *step.date : fmt::format("{{{}}}", name);
    }));
  }
  return words;
}

Words with_input(Words words, Names names) {
  const auto takes_input = [&](const std::string& word) { return has_placeholder(word, names); };
  if (std::ranges::none_of(words, takes_input)) words.emplace_back("{}");
  return words;
}

std::string joined(const Words& words) {
  std::string line;
  for (const std::string& word : words) line.append(line.empty() ? "" : " ").append(word);
  return line;
}

ShellLine shell_line_with_input(const Words& words, Names names) {
  std::string line = joined(words);
  ShellLine shell = rewrite_shell_line(line, names);
  if (!shell.variables.empty()) return shell;
  line.erase(line.find_last_not_of(" \t\r\n") + 1);
  if (line.empty() || (std::string_view(";&|").find(line.back()) != npos && !line.ends_with("\\;"))) {
    throw Error(Fault::bad_input, "each input would be appended to this line as a command; write {} where it belongs");
  }
  return rewrite_shell_line(line + " {}", names);
}

std::string argument(const TaskValues& task, std::string_view placeholder) {
  std::optional<std::string> value = task.get(placeholder);
  if (!value) throw Error(Fault::bad_input, task.why_missing(placeholder));
  if (value->find('\0') != npos) {
    throw Error(Fault::bad_input, fmt::format("{{{}}} holds a NUL byte, which no argument can", placeholder));
  }
  return std::move(*value);
}

Words shell_command(const ShellLine& line, const TaskValues& task) {
  Words words{"/bin/sh", "-c", "", "sh"};
  std::string script;
  for (const ShellLine::Variable& variable : line.variables) {
    words.push_back(argument(task, variable.placeholder));
    // Arithmetic would evaluate any other text as an expression.
    if (variable.in_arithmetic && !parse_integer<std::int64_t>(words.back())) {
      script += "echo 'dorami: $((...)) needs an input that is a whole number' >&2; exit 2; ";
    }
    script += fmt::format("{}=$1; shift; ", variable.name);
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
void check_scripts(const Words& words, Names names) {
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
    if (takes_script && at < words.size() && has_placeholder(words[at], names)) {
      throw Error(Fault::bad_input,
                  fmt::format("a placeholder in the script of `{0} -c` would let an input run as code. Use --shell, "
                              "or pass it as an argument: {0} -c '… \"$1\"' {0} {{}}",
                              base_name(program)));
    }
  }
}

void check_ends(const StepSpec& step, std::string_view placeholder) {
  if (step.range || has_tagged_inputs(step) || (placeholder != "lo" && placeholder != "hi")) return;
  throw Error(Fault::bad_input, fmt::format("{{{}}} needs a range", placeholder));
}

/// The words in which a task's placeholders stand. A shell line's comments are not among them.
Words words_with_input(const StepSpec& step) {
  const Names names = names_in_command(step);
  return step.shell ? shell_line_with_input(step.run, names).words : with_input(step.run, names);
}

}  // namespace

void check_command(const StepSpec& step) {
  if (step.handler || (!step.inputs && !step.range)) return;
  const Words words = words_with_input(step);
  check_scripts(words, names_in_command(step));
  for (const std::string& word : words) {
    for_each_placeholder(word, Names::none, [&](std::string_view placeholder) { check_ends(step, placeholder); });
  }
}

void check_template(const StepSpec& step, std::string_view pattern) {
  for_each_placeholder(pattern, Names::all, [&](std::string_view name) {
    check_ends(step, name);
    if (has_tagged_inputs(step) || !is_name(name) || name == "lo" || name == "hi" || name == "host" || name == "date") {
      return;
    }
    throw Error(Fault::bad_input, fmt::format("{{{}}} is no placeholder, since the inputs have no fields; write {{}} "
                                              "for the input, or {{host}} for the host of a URL",
                                              name));
  });
}

std::vector<std::string> named_fields(const StepSpec& step) {
  Words texts = step.handler ? Words{} : words_with_input(step);
  texts.insert(texts.end(), {step.key, step.dedup});
  texts.insert(texts.end(), step.collect.begin(), step.collect.end());
  Words names;
  std::set<std::string_view> seen;
  for (const std::string& text : texts) {
    for_each_placeholder(text, Names::all, [&](std::string_view name) {
      if (is_name(name) && seen.insert(name).second) names.emplace_back(name);
    });
  }
  return names;
}

std::vector<std::string> command_line(const StepSpec& step, TaskIndex index, std::string_view input) {
  const TaskValues task(step, index, input);
  const bool takes_input = task.has_input() && !step.handler;
  Words words = takes_input && step.records && field_of(input, "date") ? step.run : with_date(step);
  if (!takes_input) return step.shell ? Words{"/bin/sh", "-c", joined(words)} : words;
  // Scripts are checked for each task, since check_command can't know that a step with no inputs will be spawned into.
  const Names names = names_in_command(step);
  if (step.shell) {
    const ShellLine line = shell_line_with_input(words, names);
    check_scripts(line.words, names);
    return shell_command(line, task);
  }
  words = with_input(std::move(words), names);
  check_scripts(words, names);
  for (std::string& word : words) word = fill(word, names, [&](std::string_view name) { return argument(task, name); });
  return words;
}

std::string fill_template(const StepSpec& step, std::string_view pattern, TaskIndex index, std::string_view input) {
  const TaskValues task(step, index, input);
  return fill(pattern, Names::all, [&](std::string_view name) { return task.get(name).value_or(std::string()); });
}

std::string dedup_value(const StepSpec& step, TaskIndex index, std::string_view input) {
  const TaskValues task(step, index, input);
  bool is_whole = true;
  const std::string value = fill(step.dedup, Names::all, [&](std::string_view name) {
    std::optional<std::string> part = task.get(name);
    is_whole = is_whole && part;
    return std::move(part).value_or(std::string());
  });
  return is_whole ? '+' + value : '-' + task.get("").value_or(std::string());
}

}  // namespace dorami
