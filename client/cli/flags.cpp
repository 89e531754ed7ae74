// The one file that includes CLI11, which is slow to compile.
#include <fmt/core.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <cctype>

#include "client/cli/command.hpp"
#include "common/text.hpp"

namespace dorami::cli {
namespace {

[[noreturn]] void refuse(const Command& command, std::string_view why) {
  throw Error(Fault::bad_input, fmt::format("{} (see `dorami {} --help`)", why, command.name));
}

CLI::Option* declare(CLI::App& app, const Option& option) {
  const std::string names = option.letter == 0 ? option.flag() : fmt::format("-{},{}", option.letter, option.flag());
  if (option.value.empty()) return app.add_flag(names)->disable_flag_override();
  return app.add_option(names)->type_name(std::string(option.value))->expected(1)->take_all();
}

bool runs_a_command(const Command& command) { return command.operands.find("-- ") != std::string_view::npos; }

void refuse_unknown_flags(const Command& command, const Arguments& arguments) {
  for (const std::string& word : arguments.operands) {
    if (word.size() < 2 || word[0] != '-' || std::isdigit(static_cast<unsigned char>(word[1])) != 0) continue;
    std::vector<std::string> flags;
    for (const Option* option : command.options) flags.push_back(option->flag());
    const std::string flag = word.substr(0, word.find('='));
    std::string hint =
        flag.size() > 2 ? suggestion(flag, std::vector<std::string_view>(flags.begin(), flags.end())) : "";
    if (hint.empty() && runs_a_command(command) && arguments.command.empty()) hint = "; the command goes after --";
    refuse(command, fmt::format("unknown option {}{}", flag, hint));
  }
}

void check_operands(const Command& command, const Arguments& arguments) {
  if (runs_a_command(command) && arguments.command.empty() && !command.operands.ends_with(']')) {
    refuse(command, fmt::format("the command is missing: dorami {} {}", command.name, command.operands));
  }
  std::size_t expected = 0;
  for (const std::string_view name : split(command.operands, ' ')) {
    if (name.empty() || name.ends_with("--")) break;
    if (expected++ >= arguments.operands.size() && !name.starts_with('['))
      refuse(command, fmt::format("missing {}", name));
    if (name.ends_with("...")) return;
  }
  if (arguments.operands.size() > expected) {
    refuse(command, fmt::format("unexpected argument '{}'", arguments.operands[expected]));
  }
}

}  // namespace

std::optional<Arguments> parse_flags(const Command& command, std::span<const std::string> words) {
  CLI::App app;
  app.allow_extras();
  std::vector<std::pair<const Option*, CLI::Option*>> declared;
  declared.reserve(command.options.size());
  for (const Option* option : command.options) declared.emplace_back(option, declare(app, *option));

  const auto dashes = std::ranges::find(words, "--");
  try {
    app.parse(std::vector<std::string>(std::make_reverse_iterator(dashes), words.rend()));
  } catch (const CLI::CallForHelp&) {
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    refuse(command, error.what());
  }

  Arguments arguments;
  for (const auto& [option, parsed] : declared) {
    if (parsed->count() == 0) continue;
    arguments.settings.try_emplace(option, *option, Setting::Origin::flag, option->flag(), parsed->results());
  }
  arguments.operands = app.remaining();
  const std::vector<std::string> rest(dashes == words.end() ? dashes : dashes + 1, words.end());
  if (runs_a_command(command)) arguments.command = rest;
  refuse_unknown_flags(command, arguments);
  if (!runs_a_command(command)) arguments.operands.insert(arguments.operands.end(), rest.begin(), rest.end());
  check_operands(command, arguments);
  return arguments;
}

}  // namespace dorami::cli
