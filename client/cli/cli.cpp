#include "client/cli/cli.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <csignal>
#include <cstring>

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
  const Command* found = nullptr;
  for (const CommandGroup& group : groups) {
    for (const Command& command : group.commands) {
      const auto name = split(command.name, ' ');
      firsts.push_back(name[0]);
      if (name[0] != words[0]) continue;
      if (name.size() == 1) {
        found = &command;
      } else if (words.size() > 1 && name[1] == words[1]) {
        words = words.subspan(2);
        return &command;
      } else {
        seconds += fmt::format("{}{}", seconds.empty() ? "" : " or ", name[1]);
      }
    }
  }
  if (found != nullptr && (seconds.empty() || words.size() == 1 || words[1].starts_with('-'))) {
    words = words.subspan(1);
    return found;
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

/// Where a word's password starts: in a PostgreSQL URL, or after "password=". Any of the rest may belong to it.
std::size_t password_start(std::string_view word) {
  std::size_t start = word.find("password=");
  if (const std::size_t scheme = word.find("://");
      word.substr(0, scheme).find("postgres") != std::string_view::npos && scheme != std::string_view::npos) {
    if (const std::size_t colon = word.find(':', scheme + 1); word.find('@', colon) != std::string_view::npos) {
      start = std::min(start, colon + 1);
    }
  }
  return start;
}

/// Other users can read a process's arguments.
void hide_passwords_from_ps(std::span<char*> words) {
  for (char* word : words) {
    const std::span letters(word, std::strlen(word));
    std::ranges::fill(letters.subspan(std::min(password_start(word), letters.size())), '*');
  }
}

/// An error may quote an argument that was put in the wrong place.
std::string without_passwords(std::string message, Words words) {
  for (const std::string& word : words) {
    const std::size_t start = password_start(word);
    if (start != std::string::npos) boost::algorithm::replace_all(message, word.substr(start), "***");
  }
  return message;
}

int run_and_report(int argc, char** argv) {
  const bool is_run = argc > 1 && std::string_view(argv[1]) == "run";
  const std::vector<std::string> words(argv + 1, argv + argc);
  hide_passwords_from_ps({argv + 1, argv + argc});
  Console console;
  int code = 0;
  try {
    try {
      code = dispatch(words, console);
    } catch (const Error& error) {
      console.note(without_passwords(error.what(), words));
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
  return {server_commands(),   work_commands(),    job_commands(), observe_commands(),
          schedule_commands(), cluster_commands(), task_commands()};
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
