#pragma once
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "common/views.hpp"
#include "coordinator/store/sequences.hpp"
#include "serialization/packed.hpp"
#include "serialization/task_setup.hpp"

namespace dorami {

/// As committed. Every task that has not ended counts as waiting, or as cancelled once the job has ended.
JobStatus status_of(const stored::Summary& summary);

struct ResultQuery {
  /// "step/index", or empty for the start.
  std::string from;
  std::set<TaskState> states{TaskState::succeeded, TaskState::failed, TaskState::cancelled, TaskState::skipped};
  std::uint64_t limit = 1000;
  /// Stops before the first task that has not ended or may yet be spawned, and does not pass over it.
  bool in_order = false;
};

struct FeedQuery {
  /// A cursor, "end", or empty for the start.
  std::string from;
  std::set<Stream> streams;
  /// "step/index", or empty for all.
  std::string task;
};

/// Some of the outputs of a step's succeeded tasks, end to end, with a newline after each of a handler's.
struct OutputPage {
  std::string bytes;
  /// A task, and a place in its output.
  std::optional<std::pair<TaskIndex, std::uint64_t>> next;
};

/// One whole stream of a task, to be read piece by piece.
struct StoredStream {
  TaskId task;
  Stream stream = Stream::output;
  stored::Content content;
};

/// What users may read of jobs, running or ended. It shows only what is committed. Each page is bounded in the items,
/// bytes and records that it takes, so it may be empty and still have a `next`. Throws Error.
class JobHistory {
 public:
  explicit JobHistory(Reader& reader) : reader_(reader), inputs_(reader) {}

  /// Newest first, from before the job `after`.
  JobList list(std::optional<JobId> after, std::uint64_t limit);
  ResultPage results(JobId job, const ResultQuery& query);
  FeedPage feed(JobId job, const FeedQuery& query);
  /// The same two, in the form that is cheap for many small tasks.
  PackedPage results(JobId job, const ResultQuery& query, Successes successes);
  PackedPage feed(JobId job, const FeedQuery& query, Successes successes);
  TaskSetup setup(JobId job, std::string_view task);
  StoredStream stream(JobId job, std::string_view task, Stream which);
  OutputPage outputs(TaskId from, std::uint64_t offset);

  /// A job's spec, with its steps by name.
  struct Layout {
    JobId job{};
    JobSpec spec;
    std::map<std::string, StepIndex, std::less<>> steps;

    [[nodiscard]] TaskId parse_task(std::string_view text) const;
  };
  /// It lasts until another job is asked for.
  const Layout& layout_of(JobId job);
  stored::StepRecord read_step(JobId job, StepIndex step);
  /// Throws unless the job has that task.
  TaskId find_task(const Layout& layout, std::string_view name);
  /// What is known of a task before it runs.
  TaskResult describe(const Layout& layout, TaskId task);

 private:
  struct Filling;
  struct Listing;

  void list_page(Listing& listing, const Layout& layout, const stored::StepRecord& record);
  void add_result(Filling& filling, const Layout& layout, StepIndex step, stored::Result& result);
  TaskResult describe(const Layout& layout, StepIndex step, stored::Result result);

  Reader& reader_;
  InputReader inputs_;
  /// The latest first.
  std::list<Layout> layouts_;
};

}  // namespace dorami
