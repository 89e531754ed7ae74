#include <fmt/core.h>
#include <unistd.h>

#include "client/cli/command.hpp"
#include "client/cli/console.hpp"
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
        report_progress}}};
}

}  // namespace dorami::cli
