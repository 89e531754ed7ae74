#include <fmt/core.h>

#include "client/cli/command.hpp"

namespace dorami::cli {

std::string overview(const std::vector<CommandGroup>& groups) {
  std::string text = "Dorami runs jobs on machines that are far apart.\n\nUsage: dorami COMMAND [options]\n";
  for (const CommandGroup& group : groups) {
    text += fmt::format("\n{}:\n", group.title);
    for (const Command& command : group.commands) text += fmt::format("  {:<19}{}\n", command.name, command.summary);
  }
  return text + R"(
Examples:
  dorami up &                                      start a cluster on this machine
  dorami run -- uname -a                           run one task
  find /etc -name '*.conf' | dorami map -- wc -l   run one task for each line

`dorami COMMAND --help` lists a command's options, and `dorami --version` prints the version.
)";
}

std::string help(const Command& command) {
  std::string text =
      fmt::format("{}.\n\nUsage: dorami {}{}{}{}\n", command.summary, command.name,
                  command.options.empty() ? "" : " [options]", command.operands.empty() ? "" : " ", command.operands);
  if (!command.options.empty()) text += "\nOptions:\n";
  for (const Option* option : command.options) {
    const std::string usage =
        fmt::format("{}{} {}{}", option->letter == 0 ? "    " : fmt::format("-{}, ", option->letter), option->flag(),
                    option->value, option->repeat == Repeat::last_wins ? "" : "...");
    text += fmt::format("  {:<28} {}{}\n", usage, option->help, option->setting ? " [" + option->variable() + "]" : "");
  }
  return fmt::format("{}\n{}\n", text, command.details);
}

}  // namespace dorami::cli
