#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "client/cli/connection.hpp"
#include "client/cli/dry_run.hpp"
#include "client/cli/launch.hpp"
#include "common/text.hpp"

namespace dorami::cli {
namespace {

constexpr Option job_option(std::string_view name, std::string_view value, std::string_view key, std::string_view help,
                            Repeat repeat = Repeat::last_wins) {
  return {.name = name, .value = value, .help = help, .repeat = repeat, .job_key = key};
}

constexpr auto job_options = std::to_array<Option>({
    job_option("name", "NAME", "name", "What listings call the job"),
    job_option("priority", "N", "priority", "Higher goes first (default 0)"),
    job_option("timeout", "TIME", "timeout", "Stop an attempt after this long, such as 1h30m"),
    job_option("stall-timeout", "TIME", "stall_timeout", "Or after this long with no output, progress or checkpoint"),
    job_option("retries", "N", "retries", "Further tries after a failure (default 0)"),
    job_option("backoff", "TIME", "backoff", "The first wait before a retry; later ones grow (default 1s)"),
    job_option("on-lost", "resume|fail", "on_lost", "What becomes of a lost worker's tasks (default resume)"),
    {.name = "limit", .value = "N", .help = "Run at most N tasks at once", .letter = 'j', .job_key = "limit"},
    job_option("max-fails", "N", "max_fails", "Give up once N tasks have failed"),
    job_option("delay", "TIME", "delay", "Begin this long after the submission"),
    job_option("region", "REGION", "region", "Run only in this region"),
    job_option("label", "KEY=VALUE", "labels", "Run only on workers with this label", Repeat::pairs),
    job_option("resource", "NAME=N", "resources", "Each task holds N of this resource", Repeat::pairs),
    job_option("near", "HOST:PORT", "near", "Run on the workers that are closest to this target"),
    job_option("key", "TEMPLATE", "key", "Groups tasks for the next two, as {host} does for URLs"),
    job_option("key-limit", "N", "key_limit", "At most N at once for each key, across the cluster"),
    job_option("key-rate", "RATE", "key_rate", "The most starts for each key, such as 2/s or 30/m"),
    job_option("dedup", "TEMPLATE", "dedup", "Run each value once, as {} does for each input"),
    job_option("max-depth", "N", "max_depth", "Drop spawns that are deeper; the job's own tasks have depth 0"),
    job_option("max-tasks", "N", "max_tasks", "Drop spawns once a step has N tasks"),
    job_option("collect", "GLOB", "collect", "Bring these files back, for `dorami download`", Repeat::list),
    job_option("env", "KEY=VALUE", "env", "Set a variable for the tasks", Repeat::pairs),
    job_option("cwd", "DIR", "cwd", "Start in this folder of the worker (default: the job's own)"),
    job_option("max-output", "SIZE", "max_output", "Fail a task that prints more (default 256MiB)"),
    job_option("cron", "LINE", "schedule.cron", "Run at these times and not now, such as '30 2 * * *'"),
    job_option("tz", "ZONE", "schedule.tz", "Their time zone (default UTC)"),
});
constexpr Option shell_option = job_option("shell", "", "shell", "The command is a shell line; inputs stay data");
constexpr Option handler_option =
    job_option("handler", "", "handler", "The command stays warm, and takes its tasks as JSON Lines");
constexpr Option csv_option{"csv", "FILE", "The inputs are this file's rows, and {name} is a column"};
constexpr Option jsonl_option{"jsonl", "FILE", "The inputs are this file's lines of JSON, and {name} is a field"};
constexpr Option encoding_option{"encoding", "NAME", "That of the inputs' file, such as windows-1252"};
constexpr Option column_option{.name = "column",
                               .value = "NAME",
                               .help = "A column that the CSV must have, as for a handler",
                               .repeat = Repeat::list};
constexpr Option keep_order_option{"keep-order", "", "Print outputs in the order of the inputs", false, 'k'};
constexpr Option null_option{"null", "", "Inputs end in NUL, as from find -print0", false, '0'};
constexpr Option range_option{"range", "FROM..TO", "The inputs are these numbers, both ends included"};
constexpr Option chunk_option{"chunk", "N", "Each task takes N of them, from {lo} to {hi}"};

/// `run` gives its task's exit code, and says nothing of an ordinary one.
int pass_through(Follower& follower, Console& console, std::uint32_t retries) {
  const auto [job, result] = follower.stream_task(retries);
  if (!result) return conclude(job, console);
  // Tasks that it spawned may have failed.
  if (result->state == TaskState::succeeded)
    return job.tasks.total > 1 || job.tasks.capped > 0 ? conclude(job, console) : 0;
  if (result->ending != Ending::exited) console.note(result->error.value_or("the task failed"));
  if (result->ending == Ending::timed_out) return exit_code::timed_out;
  const bool is_its_own =
      result->ending == Ending::exited || result->ending == Ending::signalled || result->ending == Ending::not_started;
  return is_its_own && result->exit_code.value_or(0) != 0 ? *result->exit_code : exit_code::run_error;
}

std::string default_name(std::string_view text) {
  constexpr std::size_t longest = 48;
  std::string name = printable(text);
  if (name.size() <= longest) return name;
  for (name.resize(longest); !is_utf8(name);) name.pop_back();
  return name + "…";
}

/// A schedule replaces any other of its name, so that is not made up from a command.
std::string name_unless_scheduled(const Arguments& arguments, std::string_view line) {
  const auto is_cron = [](const auto& setting) { return setting.first->job_key == "schedule.cron"; };
  return std::ranges::any_of(arguments.settings, is_cron) ? "" : default_name(line);
}

client::LocalJob job_of_command(const Arguments& arguments) {
  if (arguments.command.front().empty()) throw Error(Fault::bad_input, "the command is empty");
  client::LocalJob job;
  job.submission.spec.steps.push_back({.name = "main", .run = arguments.command});
  std::string line;
  for (const std::string& word : arguments.command) line.append(line.empty() ? "" : " ").append(word);
  job.submission.spec.name = name_unless_scheduled(arguments, line);
  return job;
}

void set_range(const Arguments& arguments, JobSpec& job) {
  const std::string text = arguments.text(range_option);
  const std::size_t dots = text.find("..");
  if (dots == std::string::npos)
    arguments.field(range_option)->refuse(fmt::format("must be like 1..1000, not '{}'", text));
  Document range;
  range.open(Kind::map);
  for (const std::string& word :
       {std::string("from"), text.substr(0, dots), std::string("to"), text.substr(dots + 2)}) {
    range.add(Kind::plain, word);
  }
  if (const auto chunk = arguments.field(chunk_option)) {
    range.add(Kind::plain, "chunk");
    range.add(Kind::plain, std::to_string(chunk->integer<std::uint64_t>(1)));
  }
  range.close();
  set_job_option(job, "range", Field(range.root(), "--range"));
}

int launch_and_print(const Arguments& arguments, Console& console, client::LocalJob job) {
  const Order order = arguments.has(keep_order_option) ? Order::of_inputs : Order::as_they_end;
  return launch(arguments, console, std::move(job),
                [&](Follower& follower) { return conclude(follower.print_results(order), console); });
}

int run(const Arguments& arguments, Console& console) {
  std::uint32_t retries = 0;
  for (const auto& [option, setting] : arguments.settings) {
    if (option->job_key == "retries") retries = setting.field().integer(0U, limits::retries);
  }
  return launch(arguments, console, job_of_command(arguments),
                [&](Follower& follower) { return pass_through(follower, console, retries); });
}

InputFile input_file_of(const Arguments& arguments) {
  InputFile file{.format = arguments.has(null_option) ? InputFormat::nul : InputFormat::lines,
                 .path = arguments.operands.empty() ? "-" : arguments.operands[0],
                 .encoding = arguments.text(encoding_option),
                 .columns = arguments.values(column_option)};
  for (const auto& [option, format] : {std::pair(&csv_option, InputFormat::csv), {&jsonl_option, InputFormat::jsonl}}) {
    if (!arguments.has(*option)) continue;
    file.format = format;
    file.path = arguments.text(*option);
  }
  return file;
}

int map(const Arguments& arguments, Console& console) {
  const auto sources = std::array{arguments.has(range_option), arguments.has(csv_option), arguments.has(jsonl_option),
                                  !arguments.operands.empty() || arguments.has(null_option)};
  if (std::ranges::count(sources, true) > 1) {
    throw Error(Fault::bad_input, "the inputs come from only one of a list, --range, --csv and --jsonl");
  }
  for (const auto& [option, needed] : {std::pair(&chunk_option, &range_option), {&column_option, &csv_option}}) {
    if (arguments.has(*option) && !arguments.has(*needed)) arguments.field(*option)->refuse("needs " + needed->flag());
  }
  client::LocalJob job = job_of_command(arguments);
  if (arguments.has(range_option)) {
    if (const auto encoding = arguments.field(encoding_option)) encoding->refuse("is for a file, not for --range");
    set_range(arguments, job.submission.spec);
    return launch_and_print(arguments, console, std::move(job));
  }
  const InputFile& file = job.input_files[0] = input_file_of(arguments);
  if (file.path == "-" && isatty(STDIN_FILENO) == 1) console.note("type one input a line, and end with Ctrl-D");
  StepSpec& step = job.submission.spec.steps.front();
  step.inputs.emplace();
  step.records = arguments.has(csv_option) || arguments.has(jsonl_option);
  return launch_and_print(arguments, console, std::move(job));
}

int submit(const Arguments& arguments, Console& console) {
  const Path file = arguments.operands[0];
  client::LocalJob job = client::read_job_file(file);
  std::string& name = job.submission.spec.name;
  if (name.empty() && file != "-") name = default_name(file.stem().string());
  return launch_and_print(arguments, console, std::move(job));
}

int validate(const Arguments& arguments, Console& console) {
  int code = 0;
  for (const std::string& file : arguments.operands) {
    try {
      console.line(fmt::format("{}: {}", printable(file), check_job(client::read_job_file(file))));
    } catch (const Error& error) {
      console.note(error.what());
      code = exit_code::bad_input;
    }
  }
  return code;
}

int print_schema(const Arguments&, Console& console) {
  console.out(job_schema());
  return 0;
}

}  // namespace

CommandGroup work_commands() {
  const Options shared =
      Options{&file_option} + all_of(job_options) + Options{&detach_option, &dry_run_option} + connection_options();
  return {
      "Run work",
      {{"run", "-- COMMAND...", "Run one task, and pass its output and exit code through",
        R"(The command is an argument vector: no shell reads it, and nothing in it is substituted. Ctrl-C cancels the job.
With --retries, standard output comes when the task ends, so that it holds nothing from a failed attempt.
The exit code is the task's, 124 after a timeout, 128+N after signal N, and 125 for Dorami's own errors.

Examples:
  dorami run -- uname -a
  dorami run --region eu-west --timeout 10m --file report.py -- python3 report.py
  dorami run --shell -- 'df -h | sort -k5')",
        Options{&shell_option, &handler_option} + shared, run},
       {"map", "[FILE] -- COMMAND...", "Run one task for each line or row of a file, or for each number",
        R"(For the input a/b.txt, {} is a/b.txt, {.} is a/b, {/} is b.txt, {//} is a and {/.} is b. {#} counts from 1.
With no placeholder, the input is appended. Each task's output is printed whole; a failed task's log goes to
standard error. A handler's outputs are printed as JSON Lines. With no FILE, or -, the inputs come from standard
input. Ctrl-C cancels the job.

Examples:
  dorami map urls.txt --retries 3 -- curl -fsS {}
  find /data -name '*.csv' -print0 | dorami map -0 --shell -- 'gzip < {} > {.}.gz'
  dorami map --range 1..1000000 --chunk 5000 -k --file copy.sh -- ./copy.sh {lo} {hi}
  dorami map --csv users.csv --file invite -- ./invite {email} '{First name}'
  dorami map seeds.txt --handler --file crawl.py --dedup {} --key {host} --key-rate 2/s -- python3 crawl.py)",
        Options{&null_option, &range_option, &chunk_option, &csv_option, &jsonl_option, &encoding_option,
                &column_option, &keep_order_option, &shell_option, &handler_option} +
            shared,
        map},
       {"submit", "FILE", "Run the job in a YAML or JSON file",
        R"(Options replace what the file says, in every step. FILE may be - for standard input. Ctrl-C cancels the job.
A job with a schedule is not run now: it makes or updates the schedule of its name.

Examples:
  echo 'steps: {main: {run: [echo, "{}"], inputs: [a, b]}}' > job.yaml
  dorami submit job.yaml -k
  dorami submit job.yaml --priority 5 --detach)",
        Options{&keep_order_option} + shared, submit},
       {"validate",
        "FILE...",
        "Check job files, with the files that they name, and run nothing",
        "It needs no coordinator. A mistake is named with its file and line, and the exit code is then 2.\n\n"
        "Examples:\n  dorami validate nightly.yaml\n  dorami validate jobs/*.yaml",
        {},
        validate},
       {"schema",
        "",
        "Print the JSON Schema of job files, for editors",
        R"(Examples:
  dorami schema > dorami.schema.json
  sed -i '1i # yaml-language-server: $schema=dorami.schema.json' job.yaml)",
        {},
        print_schema}}};
}

}  // namespace dorami::cli
