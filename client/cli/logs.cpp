#include "client/cli/logs.hpp"

#include <fmt/core.h>

#include <map>

#include "client/cli/connection.hpp"
#include "client/cli/interrupt.hpp"
#include "client/live_streams.hpp"
#include "common/insights.hpp"
#include "common/text.hpp"

namespace dorami::cli {
namespace {

/// A task as users name it. With no step, it is that index in any step.
struct TaskName {
  std::string step;
  TaskIndex index = 0;
  auto operator<=>(const TaskName&) const = default;
};

TaskName parse_task(const std::string& word, const JobStatus& job) {
  const std::size_t slash = word.find('/');
  const auto index = parse_integer<TaskIndex>(std::string_view(word).substr(slash + 1));
  if (!index) throw Error(Fault::bad_input, fmt::format("'{}' is not a task; write it like main/3, or 3", word));
  // An input that `dedup` drops may keep its index.
  if (*index >= job.tasks.total + job.tasks.duplicates) {
    throw Error(Fault::not_found,
                fmt::format("job {} has no task {}; tasks are counted from 0", to_string(job.id), word));
  }
  return {slash == std::string::npos ? "" : word.substr(0, slash), *index};
}

std::uint64_t count_steps(client::Api& api, JobId job) {
  return api.get<StepList>(client::job_route(job) + "/steps?limit=1").count;
}

class LogPrinter {
 public:
  LogPrinter(client::Api& api, Console& console, const JobStatus& job, std::optional<TaskName> only)
      : api_(api), console_(console), job_(job.id), only_(std::move(only)), labelled_(!only_ && job.tasks.total > 1) {}

  void take(const FeedItem& item) {
    if (item.piece && wanted(item.piece->index)) {
      const TaskName task{item.piece->step, item.piece->index};
      print(task, running_[task].take(*item.piece));
    }
    if (item.result && wanted(item.result->index)) {
      const TaskName task{item.result->step, item.result->index};
      const auto log = running_.extract(task);
      api_.read_stream(job_, *item.result, Stream::log, log ? log.mapped().shown_of(*item.result) : 0,
                       [&](std::string_view bytes) { print(task, bytes); });
      task_ended_ = only_.has_value();
    }
  }

  [[nodiscard]] bool task_ended() const { return task_ended_; }

 private:
  [[nodiscard]] bool wanted(TaskIndex index) const { return !only_ || only_->index == index; }

  void print(const TaskName& task, std::string_view bytes) {
    if (!labelled_) return console_.out(bytes);
    while (!bytes.empty()) {
      if (open_line_ != task) console_.out(fmt::format("{}{}/{}: ", open_line_ ? "\n" : "", task.step, task.index));
      const std::string_view line = bytes.substr(0, std::min(bytes.find('\n'), bytes.size() - 1) + 1);
      console_.out(line);
      open_line_ = line.ends_with('\n') ? std::nullopt : std::optional(task);
      bytes.remove_prefix(line.size());
    }
  }

  client::Api& api_;
  Console& console_;
  JobId job_;
  std::optional<TaskName> only_;
  bool labelled_;
  std::map<TaskName, client::LiveLog> running_;
  /// The task whose line is printed in part.
  std::optional<TaskName> open_line_;
  bool task_ended_ = false;
};

}  // namespace

int print_logs(const Arguments& arguments, Console& console) {
  const OnInterrupt interrupt([] {});
  client::Api api = connect(arguments, console);
  const auto job = api.get<JobStatus>(client::job_route(find_job(api, arguments.operands[0])));
  std::optional<TaskName> task;
  if (arguments.operands.size() > 1) task = parse_task(arguments.operands[1], job);
  std::string route = client::job_route(job.id) + "/feed?streams=log";
  if (task && !task->step.empty()) route = client::with_query(route, "task", arguments.operands[1]);

  LogPrinter printer(api, console, job, task);
  const bool follows = arguments.has(follow_option);
  // Any step may yet spawn a task of that index, so among several steps only the job's end is the end.
  const bool is_one_task = follows && task && (!task->step.empty() || count_steps(api, job.id) == 1);
  const auto following = [&] { return follows && !(is_one_task && printer.task_ended()); };
  if (following()) api.patience().outage = Duration::max();
  std::optional<std::string> cursor;
  const auto take_page = [&](const FeedPage& page) {
    for (const FeedItem& item : page.items) printer.take(item);
    console.flush();
    const bool caught_up = std::exchange(cursor, page.next) == page.next;
    return following() || !caught_up;
  };
  for_each_page<FeedPage>(api, route, take_page, [&] { return following() ? Duration(30s) : Duration{}; });
  return 0;
}

}  // namespace dorami::cli
