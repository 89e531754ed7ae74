#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <limits>

#include "client/cli/connection.hpp"
#include "client/cli/download.hpp"
#include "client/cli/follow.hpp"
#include "client/cli/interrupt.hpp"
#include "client/cli/logs.hpp"
#include "client/cli/replay.hpp"
#include "client/cli/wording.hpp"
#include "common/net/loop.hpp"
#include "serialization/job_json.hpp"

namespace dorami::cli {
namespace {

using client::job_route;
using Rows = std::vector<std::vector<std::string>>;

constexpr std::uint64_t jobs_in_table = 50;

constexpr Option count_option{"count", "N", "List the newest N (default 50, or all with --json)", false, 'n'};
constexpr Option timeout_option{"timeout", "TIME", "Stop waiting after this long, with exit code 124"};
constexpr Option failed_option{"failed", "", "Only the tasks that failed"};
constexpr auto change_options = std::to_array<Option>({
    {.name = "priority", .value = "N", .help = "Higher goes first", .job_key = "priority"},
    {.name = "limit", .value = "N", .help = "Run at most N tasks at once", .letter = 'j', .job_key = "limit"},
    {.name = "key-limit", .value = "N", .help = "At most N at once for each key", .job_key = "key_limit"},
    {.name = "key-rate", .value = "RATE", .help = "The most starts for each key, such as 2/s", .job_key = "key_rate"},
});

std::string took(const JobStatus& job) { return job.ended_at ? rounded(*job.ended_at - job.submitted_at) : "-"; }

std::string fraction(const TaskProgress& progress) { return fmt::format("{}/{}", progress.done, progress.total); }

void drop_if_all_zero(Rows& rows, std::string_view title) {
  const auto column = std::ranges::find(rows.front(), title) - rows.front().begin();
  if (std::any_of(rows.begin() + 1, rows.end(), [&](const auto& row) { return row.begin()[column] != "0"; })) return;
  for (auto& row : rows) row.erase(row.begin() + column);
}

int list_jobs(const Arguments& arguments, Console& console) {
  const bool json = arguments.has(json_option);
  std::uint64_t left = json ? std::numeric_limits<std::uint64_t>::max() : jobs_in_table;
  if (const auto count = arguments.field(count_option)) left = count->integer<std::uint64_t>(1);
  client::Api api = connect(arguments, console);
  Rows rows{{"ID", "STATE", "SUCCEEDED", "FAILED", "SKIPPED", "DUPLICATES", "CAPPED", "RUNNING", "SUBMITTED", "TOOK",
             "NAME"}};
  bool more = false;
  for_each_page<JobList>(api, "/v1/jobs", [&](const JobList& page) {
    for (const JobStatus& job : page.items) {
      more = left == 0;
      if (more) break;
      --left;
      if (json) {
        console.line(to_json(job));
        continue;
      }
      rows.push_back({to_string(job.id), std::string(name_of(job.state)),
                      fraction({job.tasks.succeeded, job.tasks.total}), std::to_string(job.tasks.failed),
                      std::to_string(job.tasks.skipped), std::to_string(job.tasks.duplicates),
                      std::to_string(job.tasks.capped), std::to_string(job.tasks.running), local_time(job.submitted_at),
                      took(job), job.name});
    }
    return !more;
  });
  for (const char* title : {"SKIPPED", "DUPLICATES", "CAPPED"}) drop_if_all_zero(rows, title);
  if (!json) console.table(rows);
  if (more && !arguments.has(count_option)) console.note("older jobs are left out; -n sets how many to list");
  return 0;
}

void print_active(const JobStatus& job, Console& console) {
  Rows rows{{}, {"TASK", "ATTEMPT", "WORKER", "RUNNING", "PROGRESS"}};
  for (const RunningTask& task : job.active) {
    rows.push_back({fmt::format("{}/{}", task.step, task.index), std::to_string(task.attempt), task.worker,
                    rounded(scaled(1ms, task.running_ms)), task.progress ? fraction(*task.progress) : "-"});
  }
  console.table(rows);
}

int show_status(const Arguments& arguments, Console& console) {
  client::Api api = connect(arguments, console);
  const auto job = api.get<JobStatus>(job_route(find_job(api, arguments.operands[0])));
  if (arguments.has(json_option)) {
    console.line(to_json(job));
    return 0;
  }
  Rows rows{{"job", to_string(job.id)}, {"name", job.name}, {"state", std::string(name_of(job.state))}};
  if (job.reason) rows.push_back({"reason", *job.reason});
  rows.push_back({"tasks", describe(job.tasks)});
  if (job.progress) rows.push_back({"progress", fraction(*job.progress)});
  rows.push_back({"priority", std::to_string(job.priority)});
  if (job.limit) rows.push_back({"limit", std::to_string(*job.limit)});
  rows.push_back({"submitted", local_time(job.submitted_at)});
  if (job.ended_at) rows.push_back({"took", took(job)});
  console.table(rows);
  if (!job.active.empty()) print_active(job, console);
  return 0;
}

int wait_for_jobs(const Arguments& arguments, Console& console) {
  const OnInterrupt interrupt([] { Console().note("stopped watching; the job goes on"); });
  client::Api api = connect(arguments, console);
  if (const auto timeout = arguments.field(timeout_option)) api.patience().deadline = net::now() + timeout->duration();
  int code = 0;
  for (const std::string& word : arguments.operands) {
    const JobStatus job = Follower(api, console, find_job(api, word)).wait();
    if (arguments.has(json_option)) console.line(to_json(job));
    if (!has_ended(job.state)) {
      console.note(fmt::format("timed out; job {} has not ended: {}", to_string(job.id), describe(job.tasks)));
      return exit_code::timed_out;
    }
    code = std::max(code, conclude(job, console));
  }
  return code;
}

/// Fetches the streams that were too large for the page.
void complete(client::Api& api, JobId job, TaskResult& result) {
  for (const auto& [stream, held] : {std::pair(Stream::output, &result.output), std::pair(Stream::log, &result.log)}) {
    if (held->has_value()) continue;
    std::string whole;
    api.read_stream(job, result, stream, 0, [&](std::string_view bytes) { whole += bytes; });
    if (!whole.empty()) *held = Bytes{std::move(whole), result.handler && stream == Stream::output};
  }
}

int print_results(const Arguments& arguments, Console& console) {
  client::Api api = connect(arguments, console);
  const JobId job = find_job(api, arguments.operands[0]);
  const bool json = arguments.has(json_option);
  std::string route = job_route(job) + "/results";
  if (arguments.has(failed_option) || !json) {
    route += arguments.has(failed_option) ? "?state=failed" : "?state=succeeded,failed";
  }
  bool whole = true;
  if (json) {
    for_each_page<ResultPage>(api, route, [&](ResultPage& page) {
      whole = whole && has_ended(page.job.state);
      for (TaskResult& item : page.items) {
        // Taken out of the page, so that one large output at a time is in memory.
        TaskResult result = std::move(item);
        complete(api, job, result);
        console.line(to_json(result));
      }
      return true;
    });
  } else {
    Follower follower(api, console, job);
    for_each_page<PackedPage>(api, route, [&](PackedPage& page) {
      whole = whole && has_ended(page.job.state);
      page.for_each_item([&](const PackedItem& item, std::string_view bytes) { follower.print(item, bytes); });
      return true;
    });
  }
  if (!whole) console.note(fmt::format("job {} has not ended; these are its results so far", to_string(job)));
  return 0;
}

int change_jobs(const Arguments& arguments, Console& console, const std::string& method, const std::string& action,
                std::string_view body = {}) {
  client::Api api = connect(arguments, console);
  for (const std::string& word : arguments.operands) {
    const auto job = from_json<JobStatus>(api.call(method, job_route(find_job(api, word)) + action, body));
    console.line(arguments.has(json_option)
                     ? to_json(job)
                     : fmt::format("job {} {}: {}", to_string(job.id), name_of(job.state), describe(job.tasks)));
  }
  return 0;
}

int cancel(const Arguments& arguments, Console& console) { return change_jobs(arguments, console, "POST", "/cancel"); }
int pause(const Arguments& arguments, Console& console) { return change_jobs(arguments, console, "POST", "/pause"); }
int resume(const Arguments& arguments, Console& console) { return change_jobs(arguments, console, "POST", "/resume"); }
int retry(const Arguments& arguments, Console& console) { return change_jobs(arguments, console, "POST", "/retry"); }

int set(const Arguments& arguments, Console& console) {
  JobChange change;
  for (const Option& option : change_options) {
    if (const auto value = arguments.field(option)) set_change_option(change, option.job_key, *value);
  }
  if (to_json(change) == to_json(JobChange{})) {
    throw Error(Fault::bad_input, "nothing to set: pass --priority, -j, --key-limit or --key-rate");
  }
  return change_jobs(arguments, console, "PATCH", "", to_json(change));
}

int remove_jobs(const Arguments& arguments, Console& console) {
  client::Api api = connect(arguments, console);
  for (const std::string& word : arguments.operands) api.call("DELETE", job_route(find_job(api, word)));
  return 0;
}

}  // namespace

CommandGroup job_commands() {
  const Options listing = Options{&json_option} + connection_options();
  return {
      "Look at jobs and steer them (JOB is an id, or `last`)",
      {{"jobs", "", "List jobs, newest first", "Examples:\n  dorami jobs -n 10\n  dorami jobs --json | jq -r .id",
        Options{&count_option} + listing, list_jobs},
       {"status", "JOB", "Show a job's state, its running tasks and why it waits",
        "Examples:\n  dorami status last\n  dorami status last --json | jq .tasks.failed", listing, show_status},
       {"wait", "JOB...", "Wait until a job ends",
        "Exits with 0 if all its tasks succeeded, and 1 if not. Ctrl-C only stops the waiting.\n\n"
        "Examples:\n  dorami wait last\n  dorami wait --timeout 1h \"$(dorami submit job.yaml --detach)\"",
        Options{&timeout_option} + listing, wait_for_jobs},
       {"results", "JOB", "Print the outputs of ended tasks, by step and then index",
        "A failed task's log and error go to standard error.\n\n"
        "Examples:\n  dorami results last > all.txt\n  dorami results last --failed --json | jq -r .input",
        Options{&failed_option} + listing, print_results},
       {"download", "JOB DIR", "Write out the files that a job's tasks collected",
        "They keep their paths below DIR, and replace files that are there. No link in DIR is followed.\n\n"
        "Examples:\n  dorami map --range 1..8 --collect 'out/{}.png' -- ./render {}\n  dorami download last frames/",
        connection_options(), download_files},
       {"logs", "JOB [TASK]", "Print what tasks wrote to standard error",
        "TASK is step/index, or the index alone, from 0. Ctrl-C only stops the watching.\n\n"
        "Examples:\n  dorami logs last -f\n  dorami logs last main/3",
        Options{&follow_option} + connection_options(), print_logs},
       {"replay", "JOB TASK [-- WRAPPER...]", "Run one task again here, in the foreground, to debug it",
        "It gets its input, files, environment and last checkpoint, and runs as you. Nothing in the cluster changes.\n"
        "WRAPPER goes in front of its command. The exit code is the task's.\n\n"
        "Examples:\n  dorami replay last main/3\n  dorami replay last 3 -- gdb --args",
        Options{&folder_option} + connection_options(), replay_here},
       {"cancel", "JOB...", "Stop a job's running tasks and start no more", "Examples:\n  dorami cancel last", listing,
        cancel},
       {"pause", "JOB...", "Start no more of a job's tasks; running ones finish", "Examples:\n  dorami pause last",
        listing, pause},
       {"resume", "JOB...", "Let a paused job go on", "Examples:\n  dorami resume last", listing, resume},
       {"retry", "JOB...", "Run a job's failed, cancelled and skipped tasks again",
        "Examples:\n  dorami retry last && dorami wait last", listing, retry},
       {"set", "JOB...", "Change a job's priority or limits while it runs",
        "0 lifts a limit or a rate. Those for keys change in every step that has a key.\n\n"
        "Examples:\n  dorami set last --priority 10\n  dorami set last -j 4\n  dorami set last --key-rate 30/m",
        all_of(change_options) + listing, set},
       {"rm", "JOB...", "Remove a job that has ended, with its results", "Examples:\n  dorami rm last",
        connection_options(), remove_jobs}}};
}

}  // namespace dorami::cli
