#include "client/cli/dry_run.hpp"

#include <algorithm>
#include <cctype>

#include "common/command_line.hpp"
#include "common/text.hpp"

namespace dorami::cli {
namespace {

std::string shell_quoted(const std::string& word) {
  const auto is_plain = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 ||
           std::string_view("_-./:,=+@%").find(c) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return word;
  const bool escapes = printable(word) != word;
  std::string quoted = escapes ? "$'" : "'";
  for (const char c : word) {
    if (escapes && (c == '\'' || c == '\\')) quoted += '\\';
    quoted += !escapes && c == '\'' ? "'\\''" : std::string(1, c);
  }
  return printable(quoted) + "'";
}

void print_command(const StepSpec& step, TaskIndex index, std::string_view input, Console& console) {
  std::string line;
  for (const std::string& word : command_line(step, index, input)) {
    line.append(line.empty() ? "" : " ").append(shell_quoted(word));
  }
  console.line(line);
}

}  // namespace

void print_commands(const Submission& job, client::InputList* list, Console& console) {
  if (list != nullptr) {
    for (TaskIndex index = 0; const auto input = list->next(); ++index) {
      print_command(job.spec.steps.front(), index, *input, console);
    }
    return;
  }
  std::string_view listed = job.inputs;
  for (const StepSpec& step : job.spec.steps) {
    if (job.spec.steps.size() > 1) console.line("# " + step.name);
    for (TaskIndex index = 0; index < step.task_count(); ++index) {
      const std::string_view input = step.inputs ? listed.substr(0, listed.find('\0')) : "";
      if (step.inputs) listed.remove_prefix(input.size() + 1);
      print_command(step, index, input, console);
    }
  }
}

}  // namespace dorami::cli
