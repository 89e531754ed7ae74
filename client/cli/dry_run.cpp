#include "client/cli/dry_run.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "client/cli/wording.hpp"
#include "common/command_line.hpp"
#include "common/cron.hpp"
#include "common/inputs.hpp"
#include "common/json_text.hpp"
#include "common/net/loop.hpp"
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

void print_task(const StepSpec& step, TaskIndex index, std::string_view input, Console& console) {
  if (!step.handler) return print_command(step, index, input, console);
  std::string line = "  ";
  if (input.starts_with(json_tag)) {
    line += input.substr(1);
  } else {
    json::append_quoted(line, step.range ? input_of(*step.range, index) : input);
  }
  console.line(line);
}

}  // namespace

void print_commands(client::LocalJob job, Console& console) {
  std::vector<StepSpec>& steps = job.submission.spec.steps;
  const std::string today = date_in(job.submission.schedule.value_or(ScheduleSpec{}).tz, net::wall_now());
  for (StepSpec& step : steps) {
    if (step.date == "") step.date = today;
  }
  std::size_t begun = 0;
  TaskIndex index = 0;
  const auto begin_steps = [&](std::size_t count) {
    for (; begun < count; ++begun, index = 0) {
      const StepSpec& step = steps[begun];
      if (steps.size() > 1) console.line("# " + step.name);
      if (step.handler) print_command(step, 0, "", console);
      if (step.inputs || (step.handler && !step.range)) continue;
      for (TaskIndex own = 0; own < step.task_count(); ++own) print_task(step, own, "", console);
    }
  };
  client::for_each_input(job, [&](StepIndex step, std::string_view input) {
    begin_steps(step + 1);
    print_task(steps[step], index++, input, console);
  });
  begin_steps(steps.size());
}

std::string check_job(const client::LocalJob& job) {
  const Submission& submission = job.submission;
  std::uint64_t tasks = 0;
  client::for_each_input(job, [&](StepIndex, std::string_view) { ++tasks; });
  for (const StepSpec& step : submission.spec.steps) tasks += step.inputs ? 0 : step.task_count();
  if (submission_json(submission).size() > limits::request_body) {
    throw Error(Fault::too_large, fmt::format("the job takes over {} as JSON", format_size(limits::request_body)));
  }
  std::string line = counted(submission.spec.steps.size(), "step") + ", " + counted(tasks, "task");
  if (const std::size_t files = job.bundle.files().size(); files > 0) line += ", " + counted(files, "file");
  if (!submission.schedule) return line;
  return line + "; its first run would be at " + local_time(Cron(*submission.schedule).next_after(net::wall_now()));
}

}  // namespace dorami::cli
