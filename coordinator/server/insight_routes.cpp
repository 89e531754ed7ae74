#include <fmt/core.h>

#include "coordinator/server/services.hpp"
#include "coordinator/store/job_insight.hpp"
#include "coordinator/store/recovery.hpp"
#include "serialization/json.hpp"

namespace dorami::server {
namespace {

constexpr std::size_t most_running_listed = 1000;

std::string summary_of(const JobStatus& job) {
  const TaskCounts& tasks = job.tasks;
  if (!has_ended(job.state)) return fmt::format("{} running, {} waiting", tasks.running, tasks.waiting);
  const std::string_view how = job.state == JobState::cancelled ? "was cancelled" : name_of(job.state);
  return fmt::format("it {}, so nothing waits{}{}", how, job.reason ? ": " : "", job.reason.value_or(""));
}

std::string summary_of(const TaskResult& result, When when) {
  if (result.state == TaskState::cancelled) return "it was cancelled with its job";
  if (result.state == TaskState::skipped) {
    return when == When::failed ? "it was skipped: its step runs only after a failure, and there was none"
                                : "it was skipped: a step that it needs did not succeed";
  }
  return fmt::format("attempt {} {} on {}{}{}", result.attempts, name_of(result.state), result.worker.value_or(""),
                     result.error ? ": " : "", result.error.value_or(""));
}

void explain_task(Services& services, const std::string& name, Explanation& explanation) {
  const JobHistory::Layout& layout = services.history.layout_of(explanation.job);
  const TaskId task = services.history.find_task(layout, name);
  const std::string step = layout.spec.steps[task.step].name;
  const When when = layout.spec.steps[task.step].when;
  explanation.task = fmt::format("{}/{}", step, task.index);
  explanation.input = services.history.describe(layout, task).input;
  const ResultPage page = services.history.results(task.job, {.from = *explanation.task, .limit = 1, .in_order = true});
  if (!page.items.empty() && page.items[0].step == step && page.items[0].index == task.index) {
    explanation.state = page.items[0].state;
    explanation.summary = summary_of(page.items[0], when);
  } else if (page.next == explanation.task) {
    explanation.state = TaskState::waiting;
    explanation.summary = "it is waiting";
  } else {
    explanation.summary = "this input became no task: `dedup` had seen its value";
  }
  if (const core::Core* core = services.engine.view()) core->explain(task, step, explanation);
}

/// Whether a stream that was let in may go on: its token may have been rotated out, or the lead lost.
bool may_go_on(Services& services, const net::Headers& headers) {
  try {
    services.engine.require_lead();
    static_cast<void>(services.access.role_of(headers, net::wall_now()));
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

void get_explanation(Services& services, const Call& call) {
  JobStatus status = status_of(read_summary(services.store.reader(), call.id()));
  Explanation explanation{.job = status.id};
  std::string task = call.text("task");
  if (task.empty() && status.tasks.total == 1 && services.history.layout_of(status.id).spec.steps.size() == 1)
    task = "0";
  if (task.empty()) {
    if (const core::Core* core = services.engine.view()) {
      core->add_live_counts(status);
      core->explain(explanation);
    }
    explanation.summary = summary_of(status);
  } else {
    explain_task(services, task, explanation);
  }
  call.respond(json_response(to_json(explanation)));
}

void list_steps(Services& services, const Call& call) {
  const core::Core* core = services.engine.view();
  const StepQuery query{call.number("after").value_or(0), call.page_size(),
                        core != nullptr ? core->running_by_step(call.id()) : std::map<StepIndex, std::uint64_t>{}};
  call.respond(json_response(to_json(read_steps(services.store.reader(), services.history, call.id(), query))));
}

void list_attempts(Services& services, const Call& call) {
  const AttemptQuery query{call.number("after"), call.number("last"), net::wall_now()};
  if (query.after && query.last) throw Error(Fault::bad_input, "give after or last, not both", "last");
  AttemptPage page = read_attempts(services.store.reader(), services.history, call.id(), query);
  if (const core::Core* core = services.engine.view(); core != nullptr && !page.next) {
    page.running = core->running_attempts(call.id(), most_running_listed);
  }
  call.respond(json_response(to_json(page)));
}

void get_activity(Services& services, const Call& call) {
  if (const core::Core* core = services.engine.view()) services.activity.sample_if_due(*core);
  call.respond(json_response(to_json(services.activity.after(call.number("after").value_or(0)))));
}

void get_events(Services& services, const Call& call) {
  const net::Headers& headers = call.request().headers;
  EventLog::Query query{.after = call.text("after"),
                        .last = call.number("last").value_or(0),
                        .tasks = call.flag("tasks"),
                        .follow = call.text("follow").empty() || call.flag("follow")};
  // A reconnecting client repeats its first URL, so the header is the later word.
  if (const auto resumed = headers.find("last-event-id"); resumed != headers.end()) query.after = resumed->second;
  if (const std::string job = call.text("job"); !job.empty()) {
    query.job = parse_job_id(job);
    if (!query.job) throw Error(Fault::not_found, fmt::format("there is no job {}", job), "job");
    read_summary(services.store.reader(), *query.job);
  }
  const auto subscription = std::make_shared<EventLog::Subscription>(services.events, std::move(query));
  call.respond(
      {.headers = {{"content-type", "text/event-stream"}, {"cache-control", "no-store"}, {"x-accel-buffering", "no"}},
       .more = [&services, subscription, headers] { return may_go_on(services, headers) ? subscription->read() : ""; },
       .is_ready = [subscription](std::function<void()> wake) { return subscription->is_ready(std::move(wake)); }});
}

}  // namespace dorami::server
