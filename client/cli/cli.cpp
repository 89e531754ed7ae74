#include "client/cli/cli.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "client/cli/command.hpp"
#include "client/cli/console.hpp"
#include "common/text.hpp"
#include "common/version.hpp"

namespace dorami::cli {
namespace {

using Words = std::span<const std::string>;

/// A closed standard descriptor would be taken by the first socket, and results would be written into that. Opened
/// the wrong way round, it still fails as a closed one does.
void occupy_standard_descriptors() {
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(fd, F_GETFD) < 0) open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

bool asks_for_help(std::string_view word) { return word == "--help" || word == "-h" || word == "help"; }

/// Takes the command's name off the front of `words`. Null for the first half of a name and --help.
const Command* find_command(const std::vector<CommandGroup>& groups, Words& words) {
  std::vector<std::string_view> firsts;
  std::string seconds;
  for (const CommandGroup& group : groups) {
    for (const Command& command : group.commands) {
      const auto name = split(command.name, ' ');
      if (words.size() >= name.size() && std::ranges::equal(name, words.first(name.size()))) {
        words = words.subspan(name.size());
        return &command;
      }
      firsts.push_back(name[0]);
      if (name[0] == words[0]) seconds += fmt::format("{}{}", seconds.empty() ? "" : " or ", name[1]);
    }
  }
  if (!seconds.empty() && asks_for_help(words.back())) return nullptr;
  if (!seconds.empty()) throw Error(Fault::bad_input, fmt::format("`dorami {}` is followed by {}", words[0], seconds));
  if (words[0].starts_with('-')) {
    throw Error(Fault::bad_input, fmt::format("unknown option {}; options go after the command (see `dorami --help`)",
                                              words[0].substr(0, words[0].find('='))));
  }
  throw Error(Fault::bad_input,
              fmt::format("unknown command '{}'{} (see `dorami --help`)", words[0], suggestion(words[0], firsts)));
}

void print_help_under(std::string_view first, const std::vector<CommandGroup>& groups, Console& console) {
  for (const CommandGroup& group : groups) {
    for (const Command& command : group.commands) {
      if (split(command.name, ' ')[0] == first) console.line(help(command));
    }
  }
}

int dispatch(std::vector<std::string> all, Console& console) {
  const std::vector<CommandGroup> groups = all_commands();
  if (all.empty()) {
    console.err(overview(groups));
    return exit_code::bad_input;
  }
  if (all[0] == "--version" || all[0] == "-V" || all[0] == "version") {
    console.line(fmt::format("dorami {}", version()));
    return 0;
  }
  if (asks_for_help(all[0])) {
    all.erase(all.begin());
    all.emplace_back("--help");
    if (all.size() == 1) {
      console.out(overview(groups));
      return 0;
    }
  }
  Words words = all;
  const Command* command = find_command(groups, words);
  if (command == nullptr) {
    print_help_under(words[0], groups, console);
    return 0;
  }
  std::optional<Arguments> arguments = parse_flags(*command, words);
  if (!arguments) {
    console.out(help(*command));
    return 0;
  }
  add_ambient_settings(*command, *arguments);
  return command->run(*arguments, console);
}

int run_and_report(int argc, char** argv) {
  const bool is_run = argc > 1 && std::string_view(argv[1]) == "run";
  Console console;
  int code = 0;
  try {
    try {
      code = dispatch({argv + 1, argv + argc}, console);
    } catch (const Error& error) {
      console.note(error.what());
      code = is_run ? exit_code::run_error : exit_code_of(error.fault());
    }
    console.flush();
    return code;
  } catch (const ClosedPipe&) {
    return exit_code::closed_pipe;
  } catch (const std::exception& error) {
    Console().note(error.what());
    return is_run ? exit_code::run_error : exit_code::failed;
  }
}

}  // namespace

int exit_code_of(Fault fault) {
  switch (fault) {
    case Fault::bad_input:
    case Fault::not_found:
    case Fault::conflict:
    case Fault::too_large:
      return exit_code::bad_input;
    case Fault::unauthenticated:
    case Fault::forbidden:
    case Fault::unavailable:
      return exit_code::unreachable;
    case Fault::internal:
    case Fault::damaged:
    case Fault::full:
      break;
  }
  return exit_code::failed;
}

std::vector<CommandGroup> all_commands() {
  return {server_commands(), work_commands(), job_commands(), cluster_commands(), task_commands()};
}

int run_program(int argc, char** argv) noexcept {
  occupy_standard_descriptors();
  // Handlers that do nothing turn these into errors of write(2). Unlike SIG_IGN, they do not pass on to tasks.
  for (const int signal : {SIGPIPE, SIGXFSZ}) std::signal(signal, [](int) {});
  try {
    return run_and_report(argc, argv);
  } catch (...) {
    return exit_code::failed;
  }
}

}  // namespace dorami::cli
