#include "client/cli/follow.hpp"

#include <fmt/core.h>

#include <thread>

#include "client/cli/connection.hpp"
#include "client/cli/progress.hpp"
#include "client/cli/wording.hpp"
#include "client/live_streams.hpp"
#include "common/net/loop.hpp"

namespace dorami::cli {
namespace {

constexpr std::size_t longest_input_shown = 200;

/// Each request costs the coordinator as much as hundreds of results do. So while thousands of tasks are still to come,
/// results gather for a moment, unless the last page shows that the reader is behind.
void let_results_gather(const PackedPage& page, TimePoint asked_at) {
  constexpr std::uint64_t many_tasks = 4096;
  std::uint64_t tasks = 0;
  for (const PackedItem& item : page.items) tasks += item.outputs ? item.outputs->indexes.size() : 1;
  if (!page.next || page.job.tasks.waiting < many_tasks || tasks >= many_tasks || page.bytes.size() >= 256 * KiB)
    return;
  std::this_thread::sleep_for(asked_at + 10ms - net::now());
}

/// Gives `take` each item of a list that ends when the job does.
template <class Take>
JobStatus follow_list(client::Api& api, Console& console, const std::string& route, Take take) {
  api.patience().outage = Duration::max();
  Progress progress(console);
  JobStatus status;
  TimePoint asked_at = net::now();
  const auto take_page = [&](PackedPage& page) {
    page.for_each_item(take);
    console.flush();
    progress.update(page.job);
    let_results_gather(page, asked_at);
    asked_at = net::now();
    status = std::move(page.job);
    return true;
  };
  for_each_page<PackedPage>(api, route, take_page, [&] { return progress.next_wait(); });
  return status;
}

}  // namespace

void Follower::print(const TaskResult& result) {
  api_.read_output(job_, result, [this](std::string_view bytes) { console_.out(bytes); });
  if (result.state != TaskState::failed) return;
  api_.read_stream(job_, result, Stream::log, 0, [this](std::string_view bytes) { console_.err(bytes); });
  console_.note(fmt::format("task {}/{}{} failed{}{}: {}", result.step, result.index,
                            result.input ? " (" + result.input->value.substr(0, longest_input_shown) + ")" : "",
                            result.worker ? " on " + *result.worker : "",
                            result.attempts > 1 ? fmt::format(" after {} attempts", result.attempts) : "",
                            result.error.value_or("no reason was given")));
}

void Follower::print(const PackedItem& item, std::string_view bytes) {
  if (item.outputs) console_.out(bytes);
  if (item.result) print(*item.result);
}

JobStatus Follower::print_results(Order order) {
  const char* list = order == Order::of_inputs ? "/results?state=succeeded,failed" : "/feed";
  return follow_list(api_, console_, client::job_route(job_) + list,
                     [this](const PackedItem& item, std::string_view bytes) { print(item, bytes); });
}

void Follower::tell(const Setback& setback) {
  console_.note(
      fmt::format("attempt {} on {}: {}; the task will run again", setback.attempt, setback.worker, setback.error));
}

Follower::Outcome Follower::stream_task(std::uint32_t retries) {
  Outcome outcome;
  client::LiveLog log;
  client::LiveOutput output([this](std::string_view bytes) { console_.out(bytes); });
  const auto take = [&](PackedItem& item, std::string_view data) {
    if (item.result && item.result->index > 0) return print(*item.result);
    if (outcome.result || (item.piece && item.piece->index > 0)) return;
    if (item.piece) item.piece->data.value = data;
    if (item.setback) tell(*item.setback);
    if (item.piece && item.piece->stream == Stream::log) console_.err(log.take(*item.piece));
    if (item.piece && item.piece->stream == Stream::output) output.take(*item.piece);
    if (!item.result) return;
    const TaskResult& result = outcome.result.emplace(std::move(*item.result));
    const bool consistent = output.finish(api_, job_, result);
    if (result.handler && result.state == TaskState::succeeded) console_.out("\n");
    api_.read_stream(job_, result, Stream::log, log.shown_of(result),
                     [this](std::string_view bytes) { console_.err(bytes); });
    if (!consistent) {
      console_.note(
          fmt::format("a lost attempt printed output that the last one did not; `dorami results {}` prints "
                      "the accepted output",
                      to_string(job_)));
    }
  };
  const std::string route = client::job_route(job_) + (retries == 0 ? "/feed?streams=output,log" : "/feed?streams=log");
  outcome.job = follow_list(api_, console_, route, take);
  return outcome;
}

JobStatus Follower::wait() {
  api_.patience().outage = Duration::max();
  Progress progress(console_);
  auto status = api_.get<JobStatus>(client::job_route(job_));
  const auto in_time = [this] { return net::now() < api_.patience().deadline; };
  try {
    while (!has_ended(status.state) && in_time()) {
      progress.update(status);
      status = api_.get<JobStatus>(client::job_route(job_), progress.next_wait());
    }
  } catch (const Error& error) {
    if (error.fault() != Fault::unavailable || in_time()) throw;
  }
  return status;
}

int conclude(const JobStatus& job, Console& console) {
  if (job.state == JobState::succeeded && job.tasks.capped > 0) {
    console.note(fmt::format("job {} dropped {} past its max_depth or max_tasks", to_string(job.id),
                             counted(job.tasks.capped, "spawn")));
  }
  if (job.state == JobState::succeeded) return 0;
  console.note(fmt::format("job {} {}: {}{}", to_string(job.id),
                           job.state == JobState::failed ? "failed" : "was cancelled", describe(job.tasks),
                           job.reason ? " (" + *job.reason + ")" : ""));
  return exit_code::failed;
}

}  // namespace dorami::cli
