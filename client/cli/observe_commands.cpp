#include "client/cli/observe_commands.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "client/cli/interrupt.hpp"
#include "client/cli/wording.hpp"
#include "common/insights.hpp"
#include "common/text.hpp"

namespace dorami::cli {
namespace {

constexpr Option task_events_option{"tasks", "", "Also each task's starts, checkpoints and ends"};
constexpr Option events_after_option{"after", "ID", "Go on after this event, as --json gave it"};
constexpr Option events_back_option{"last", "N", "Begin with the last N that are kept (default 10)", false, 'n'};
constexpr Option no_follow_option{"no-follow", "", "Print what there is, and exit"};

/// The coordinator gives a sign of life every three seconds.
constexpr Duration event_silence = 10s;

std::string in_words(std::string_view name) {
  std::string words(name);
  std::ranges::replace(words, '_', ' ');
  return words;
}

std::string milliseconds_text(double ms) {
  return ms < 1000     ? fmt::format("{:.1f}ms", ms)
         : ms < 60'000 ? fmt::format("{:.2f}s", ms / 1000)
                       : rounded(scaled(1ms, ms));
}

void print_placement(const PlacementView& placement, Console& console) {
  const std::string title = placement.at ? fmt::format("Attempt {} was placed at {}", placement.attempt.value_or(1),
                                                       local_time(*placement.at))
                                         : fmt::format("If the next task of {} were placed now", placement.step);
  console.line(printable(title).insert(0, "\n") +
               fmt::format(", with {} waiting:", counted(placement.backlog, "task")));
  std::vector<std::vector<std::string>> rows{{"", "WORKER", "STANDING", "WAIT", "TRAVEL", "RUN", "RESULT IN"}};
  for (const CandidateView& one : placement.candidates) {
    rows.push_back({"", one.worker.value_or("(gone)"), in_words(name_of(one.standing)), milliseconds_text(one.wait_ms),
                    milliseconds_text(one.travel_ms), milliseconds_text(one.run_ms), milliseconds_text(one.finish_ms)});
  }
  console.table(rows);
  if (!placement.duration_known) console.line("  RUN is a guess, since this command had not yet succeeded.");
}

int explain_job(const Arguments& arguments, Console& console) {
  client::Api api = connect(arguments, console);
  std::string route = client::job_route(find_job(api, arguments.operands[0])) + "/explain";
  if (arguments.operands.size() > 1) route = client::with_query(route, "task", arguments.operands[1]);
  const auto answer = api.get<Explanation>(route);
  if (arguments.has(json_option)) {
    console.line(to_json(answer));
    return 0;
  }
  console.line(printable(fmt::format("{}job {}: {}", answer.task ? fmt::format("task {} of ", *answer.task) : "",
                                     to_string(answer.job), answer.summary)));
  for (const Reason& reason : answer.reasons) {
    console.line(printable(fmt::format("  {}{}", reason.step && !answer.task ? *reason.step + ": " : "", reason.text)));
  }
  if (answer.more_steps > 0)
    console.line(fmt::format("  and {} with waiting tasks", counted(answer.more_steps, "more step")));
  for (const PlacementView& placement : answer.placements) print_placement(placement, console);
  const bool has_run =
      answer.state == TaskState::running || answer.state == TaskState::succeeded || answer.state == TaskState::failed;
  if (has_run && answer.placements.empty()) console.line("  How the workers compared for it is no longer kept.");
  return 0;
}

std::string line_of(const Event& event) {
  std::string subject = event.job ? to_string(*event.job) : event.worker.value_or("");
  if (event.index) {
    subject += fmt::format(" {}/{} attempt {} on {}", event.step.value_or(""), *event.index, event.attempt.value_or(0),
                           event.worker.value_or(""));
  }
  return printable(fmt::format("{}  {:<17}  {}{}{}", local_time(event.at), in_words(name_of(event.type)), subject,
                               event.detail && !subject.empty() ? ": " : "", event.detail.value_or("")));
}

/// Reads a text/event-stream as the coordinator writes it.
class EventPrinter {
 public:
  EventPrinter(Console& console, bool as_json, std::string cursor)
      : console_(console), as_json_(as_json), cursor_(std::move(cursor)) {}

  /// Where a new stream is to begin. What came of an unfinished event is dropped.
  const std::string& restart() {
    unread_.clear();
    return cursor_;
  }

  void take(std::string_view bytes) {
    unread_ += bytes;
    const std::size_t end = unread_.rfind("\n\n");
    if (end == std::string::npos) return;
    for (const std::string_view line : split(std::string_view(unread_).substr(0, end), '\n')) {
      if (line.starts_with("id: ")) cursor_ = line.substr(4);
      if (!line.starts_with("data: ")) continue;
      console_.line(as_json_ ? std::string(line.substr(6)) : line_of(from_json<Event>(line.substr(6))));
    }
    unread_.erase(0, end + 2);
    console_.flush();
  }

 private:
  Console& console_;
  bool as_json_;
  std::string cursor_;
  std::string unread_;
};

int print_events(const Arguments& arguments, Console& console) {
  const OnInterrupt interrupt([] {});
  client::Api api = connect(arguments, console);
  const bool follows = !arguments.has(no_follow_option);
  const auto back = arguments.field(events_back_option);
  std::string route = fmt::format("/v1/events?follow={}&tasks={}&last={}", follows, arguments.has(task_events_option),
                                  back ? back->integer<std::uint64_t>() : 10);
  if (!arguments.operands.empty())
    route = client::with_query(route, "job", to_string(find_job(api, arguments.operands[0])));
  EventPrinter printer(console, arguments.has(json_option), arguments.text(events_after_option));
  // Until a coordinator has answered, a call has little patience.
  api.call("GET", "/healthz");
  for (bool is_whole = false; follows || !is_whole;) {
    bool has_heard = false;
    const auto take = [&](std::string_view bytes) {
      has_heard = true;
      printer.take(bytes);
    };
    api.call([&] {
      // A call's patience covers one outage. So after a stream has broken, this call only waits for the coordinator.
      is_whole = !has_heard;
      if (has_heard) return net::Call{.target = "/v1/events?follow=false"};
      return net::Call{
          .target = client::with_query(route, "after", printer.restart()), .timeout = event_silence, .sink = take};
    });
  }
  return 0;
}

}  // namespace

CommandGroup observe_commands() {
  const Options listing = Options{&json_option} + connection_options();
  return {
      "See what the cluster is doing",
      {{"ui", "[JOB]", "Open the web page, signed in",
        "The link works once, for five minutes, and signs in with the token that this command has. For a\n"
        "coordinator elsewhere the command keeps running: it carries the page over TLS, checked against the token.\n\n"
        "Examples:\n  dorami ui\n  dorami ui --url https://dorami.example:7420 --token-file viewer.token",
        Options{&no_browser_option, &relay_port_option} + connection_options(), open_web_page},
       {"explain", "JOB [TASK]", "Say why tasks wait, or why one ran where it did",
        "TASK is step/index, or the index alone, from 0.\n\nExamples:\n  dorami explain last\n  dorami explain last "
        "load/3",
        listing, explain_job},
       {"events", "[JOB]", "Follow what happens to jobs, workers and tasks",
        "It rides out a restart of the coordinator. Wherever events are missing, it prints a gap.\n\n"
        "Examples:\n  dorami events\n  dorami events last --tasks --json | jq 'select(.type == \"task_failed\")'",
        Options{&task_events_option, &events_back_option, &events_after_option, &no_follow_option} + listing,
        print_events},
       {"trace", "JOB", "Write a job's timeline as a file that Perfetto opens",
        "Examples:\n  dorami trace last\n  dorami trace last -o - | gzip > trace.json.gz",
        Options{&trace_output_option} + connection_options(), write_trace}}};
}

}  // namespace dorami::cli
