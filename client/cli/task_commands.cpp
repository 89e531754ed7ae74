#include <fmt/core.h>
#include <unistd.h>

#include "client/cli/command.hpp"
#include "client/cli/console.hpp"
#include "client/input_file.hpp"
#include "common/files.hpp"
#include "common/limits.hpp"
#include "common/text.hpp"
#include "worker/tasks/task_client.hpp"

namespace dorami::cli {
namespace {

int save_checkpoint(const Arguments& arguments, Console&) {
  const std::string& value = arguments.operands[0];
  // One byte past the limit is enough for the refusal.
  in_task::save_checkpoint(value == "-" ? read_up_to(STDIN_FILENO, limits::checkpoint + 1, "standard input") : value);
  return 0;
}

int load_checkpoint(const Arguments&, Console& console) {
  console.out(in_task::load_checkpoint());
  return 0;
}

std::uint64_t count(const std::string& word) {
  const auto value = parse_integer<std::uint64_t>(word);
  if (!value) throw Error(Fault::bad_input, fmt::format("progress takes whole numbers from 0, not '{}'", word));
  return *value;
}

int report_progress(const Arguments& arguments, Console&) {
  in_task::report_progress(count(arguments.operands[0]), count(arguments.operands[1]));
  return 0;
}

constexpr Option step_option{"step", "STEP", "The step that gets them (default: this task's own)"};

int spawn_tasks(const Arguments& arguments, Console&) {
  std::vector<std::string> inputs = arguments.operands;
  if (inputs == std::vector<std::string>{"-"}) {
    inputs.clear();
    std::uint64_t size = 0;
    client::read_input_file({.path = "-"}, {}, [&](std::string_view input) {
      size += inputs.emplace_back(input).size() + 1;
      if (size <= limits::spawn_bytes) return;
      throw Error(Fault::too_large,
                  fmt::format("a task spawns at most {} between two checkpoints", format_size(limits::spawn_bytes)));
    });
  }
  in_task::spawn(arguments.text(step_option), inputs);
  return 0;
}

int print_input(const Arguments& arguments, Console& console) {
  in_task::read_outputs(arguments.operands[0], [&](std::string_view bytes) { console.out(bytes); });
  return 0;
}

int ask_for_retry(const Arguments& arguments, Console&) {
  in_task::retry_after(parse_duration(arguments.operands[0]));
  return 0;
}

}  // namespace

CommandGroup task_commands() {
  return {
      "Inside a task",
      {{"checkpoint save",
        "VALUE",
        "Save what the task's next attempt starts from",
        R"(Returns once the value, and the output so far, are durable at the coordinator. It waits out an outage, and fails
if another attempt has taken over. VALUE may be - for standard input.

Examples:
  dorami checkpoint save "$row" || exit
  dorami checkpoint save - < state.json)",
        {},
        save_checkpoint},
       {"checkpoint load",
        "",
        "Print the last checkpoint, or nothing",
        "Examples:\n  row=$(dorami checkpoint load); row=${row:-0}",
        {},
        load_checkpoint},
       {"progress",
        "DONE TOTAL",
        "Say how far the task has come",
        "It shows in `dorami status`, and resets --stall-timeout.\n\nExamples:\n  dorami progress 300 1000",
        {},
        report_progress},
       {"spawn",
        "[INPUT]...",
        "Add a task for each input",
        R"(They are committed with this task's next checkpoint or its success, so a failed attempt adds none.
With - alone, the inputs are the lines of standard input. Put -- before inputs that may start with a dash.

Examples:
  dorami spawn -- "$next_page"
  ./links "$url" | dorami spawn --step fetch -)",
        {&step_option},
        spawn_tasks},
       {"input",
        "STEP",
        "Print the outputs of a step that this one needs",
        "They come in index order, and a handler's as JSON Lines.\n\nExamples:\n  dorami input extract | sort -u",
        {},
        print_input},
       {"retry-after",
        "TIME",
        "If this attempt fails, hold its task and key back, and spend no retry",
        "TIME is a duration, or a number of seconds as in a Retry-After header.\n\n"
        "Examples:\n  dorami retry-after 90s && exit 1",
        {},
        ask_for_retry}}};
}

}  // namespace dorami::cli
