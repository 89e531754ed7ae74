#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "client/cli/command.hpp"
#include "common/text.hpp"

namespace dorami::cli {
namespace {

/// "a|b" as "a b"; nothing for any other name of a value.
std::string choices(std::string_view value) {
  if (value.find('|') == std::string_view::npos || std::islower(static_cast<unsigned char>(value[0])) == 0) return "";
  std::string words(value);
  std::ranges::replace(words, '|', ' ');
  return words;
}

std::string operand_words(const Command& command) {
  return command.operands.starts_with("JOB") ? "last" : choices(command.operands);
}

/// For each first word of a command, the second words that may follow it.
std::map<std::string_view, std::string> first_words(const std::vector<Command>& commands) {
  std::map<std::string_view, std::string> words;
  for (const Command& command : commands) {
    const auto parts = split(command.name, ' ');
    words[parts[0]] += parts.size() > 1 ? fmt::format("{} ", parts[1]) : "";
  }
  return words;
}

/// A function, valid in bash and zsh, that sets `offer` from the first two words, the previous one and the current one.
/// It leaves it empty where a file belongs.
std::string offer_function(const std::vector<Command>& commands) {
  std::string cases;
  const auto seconds_of = first_words(commands);
  for (const Command& command : commands) {
    std::string flags = "--help";
    cases += fmt::format("    '{} '*)\n      case $3 in\n", command.name);
    for (const Option* option : command.options) {
      flags += " " + option->flag();
      if (option->value.empty()) continue;
      cases += fmt::format("        {}) offer='{}'; return ;;\n", option->flag(), choices(option->value));
    }
    cases +=
        fmt::format("      esac\n      case $4 in -*) offer='{}' ;; *) offer='{}' ;; esac ;;\n", flags,
                    (seconds_of.contains(command.name) ? seconds_of.at(command.name) : "") + operand_words(command));
  }
  std::string names;
  for (const auto& [first, seconds] : seconds_of) {
    names += fmt::format("{} ", first);
    if (!seconds.empty()) cases += fmt::format("    '{} '*) offer='{}' ;;\n", first, seconds);
  }
  return fmt::format("_dorami_offer() {{\n  case \"$1 $2 \" in\n{}    *) offer='{}--help --version' ;;\n  esac\n}}\n",
                     cases, names);
}

constexpr std::string_view bash_hook = R"sh(_dorami() {
  local offer current=${COMP_WORDS[COMP_CWORD]} before=("${COMP_WORDS[@]:0:COMP_CWORD}")
  COMPREPLY=()
  [[ " ${before[*]} " == *" -- "* ]] && return
  _dorami_offer "${before[1]-}" "${before[2]-}" "${COMP_WORDS[COMP_CWORD-1]}" "$current"
  mapfile -t COMPREPLY < <(compgen -W "$offer" -- "$current")
}
complete -o default -F _dorami dorami
)sh";

constexpr std::string_view zsh_hook = R"sh(_dorami() {
  local offer
  local -a before
  before=("${(@)words[1,CURRENT-1]}")
  (( ${before[(I)--]} )) || _dorami_offer "${before[2]-}" "${before[3]-}" "${before[-1]}" "${words[CURRENT]}"
  if [[ -n $offer ]]; then compadd -- ${=offer}; else _files; fi
}
if [[ ${funcstack[1]-} == _dorami ]]; then _dorami; else compdef _dorami dorami; fi
)sh";

std::string fish_quoted(std::string_view text) {
  std::string quoted = "'";
  for (const char c : text) quoted.append(c == '\'' || c == '\\' ? "\\" : "").push_back(c);
  return quoted + "'";
}

std::string fish_option(const Option& option) {
  std::string line = fmt::format("-l {} -d {}", option.name, fish_quoted(option.help));
  if (option.letter != 0) line += fmt::format(" -s {}", option.letter);
  if (option.takes_path()) return line + " -r";
  return option.value.empty() ? line : fmt::format("{} -x -a '{}'", line, choices(option.value));
}

std::string fish_script(const std::vector<Command>& commands) {
  std::string script = R"sh(function __dorami_after
    set -l words (commandline -opc)
    not contains -- -- $words; and string match -q -- $argv[1] "$words[2..-1] "
end
)sh";
  for (const Command& command : commands) {
    const auto parts = split(command.name, ' ');
    const std::string summary = fish_quoted(command.summary);
    script += fmt::format("complete -c dorami -f -n \"__dorami_after ' '\" -a {} -d {}\n", parts[0], summary);
    if (parts.size() > 1) {
      script +=
          fmt::format("complete -c dorami -f -n \"__dorami_after '{} '\" -a {} -d {}\n", parts[0], parts[1], summary);
    }
    const std::string start = fmt::format("complete -c dorami -n \"__dorami_after '{} *'\"", command.name);
    if (!operand_words(command).empty()) script += fmt::format("{} -f -a '{}'\n", start, operand_words(command));
    for (const Option* option : command.options) script += fmt::format("{} {}\n", start, fish_option(*option));
  }
  return script;
}

}  // namespace

std::string completion_script(std::string_view shell, const std::vector<CommandGroup>& groups) {
  std::vector<Command> commands;
  for (const CommandGroup& group : groups)
    commands.insert(commands.end(), group.commands.begin(), group.commands.end());
  // A shell takes the first case that matches, and "schedules" matches whatever "schedules rm" does.
  std::ranges::stable_partition(commands, [](const Command& one) { return split(one.name, ' ').size() > 1; });
  if (shell == "bash") return offer_function(commands).append(bash_hook);
  if (shell == "zsh") return "#compdef dorami\n" + offer_function(commands).append(zsh_hook);
  if (shell == "fish") return fish_script(commands);
  throw Error(Fault::bad_input, fmt::format("there is completion for bash, zsh and fish, not for '{}'", shell));
}

}  // namespace dorami::cli
