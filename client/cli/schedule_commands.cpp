#include <fmt/core.h>

#include "client/cli/connection.hpp"
#include "client/cli/wording.hpp"

namespace dorami::cli {
namespace {

using client::schedule_route;

int list_schedules(const Arguments& arguments, Console& console) {
  client::Api api = connect(arguments, console);
  const auto time = [](const std::optional<WallTime>& at) { return at ? local_time(*at) : "-"; };
  std::vector<std::vector<std::string>> rows{{"NAME", "CRON", "TZ", "OVERLAP", "STATE", "NEXT", "LAST", "LAST JOB"}};
  for_each_page<ScheduleList>(api, "/v1/schedules", [&](const ScheduleList& page) {
    for (const ScheduleStatus& one : page.items) {
      if (arguments.has(json_option)) console.line(to_json(one));
      rows.push_back({one.name, one.cron, one.tz, std::string(name_of(one.overlap)), one.paused ? "paused" : "active",
                      time(one.next_at), time(one.last_at), one.last_job ? to_string(*one.last_job) : "-"});
    }
    return true;
  });
  if (!arguments.has(json_option)) console.table(rows);
  return 0;
}

int change_schedules(const Arguments& arguments, Console& console, const std::string& action) {
  client::Api api = connect(arguments, console);
  for (const std::string& name : arguments.operands) {
    const auto schedule = from_json<ScheduleStatus>(api.call("POST", schedule_route(name) + action));
    console.line(arguments.has(json_option) ? to_json(schedule) : describe(schedule));
  }
  return 0;
}

int pause_schedules(const Arguments& arguments, Console& console) {
  return change_schedules(arguments, console, "/pause");
}

int resume_schedules(const Arguments& arguments, Console& console) {
  return change_schedules(arguments, console, "/resume");
}

int trigger_schedule(const Arguments& arguments, Console& console) {
  client::Api api = connect(arguments, console);
  const auto job = from_json<Created>(api.call_once("POST", schedule_route(arguments.operands[0]) + "/trigger"));
  console.line(arguments.has(json_option) ? to_json(job) : to_string(job.id));
  if (const auto failure = remember_job(api, job.id)) console.note(*failure);
  return 0;
}

int remove_schedules(const Arguments& arguments, Console& console) {
  client::Api api = connect(arguments, console);
  for (const std::string& name : arguments.operands) api.call("DELETE", schedule_route(name));
  return 0;
}

}  // namespace

CommandGroup schedule_commands() {
  const Options listing = Options{&json_option} + connection_options();
  return {
      "Look after schedules",
      {{"schedules", "", "List the schedules, with their next and last runs",
        "Submitting a job with a `schedule`, or with --cron, makes one, and replaces that of the same name.\n"
        "Times are in this machine's zone. `dorami schedules pause|resume|trigger|rm NAME` steer one.\n\n"
        "Examples:\n  dorami schedules\n  dorami schedules --json | jq -r .next_at",
        listing, list_schedules},
       {"schedules pause", "NAME...", "Let a schedule start no jobs",
        "A job that it has started goes on.\n\nExamples:\n  dorami schedules pause nightly", listing, pause_schedules},
       {"schedules resume", "NAME...", "Let a paused schedule go on", "Examples:\n  dorami schedules resume nightly",
        listing, resume_schedules},
       {"schedules trigger", "NAME", "Start a schedule's job now, and print its id",
        "Examples:\n  dorami schedules trigger nightly && dorami wait last", listing, trigger_schedule},
       {"schedules rm", "NAME...", "Remove a schedule; its jobs stay", "Examples:\n  dorami schedules rm nightly",
        connection_options(), remove_schedules}}};
}

}  // namespace dorami::cli
