#pragma once
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "common/error.hpp"
#include "common/views.hpp"
#include "coordinator/core/effects.hpp"
#include "serialization/snapshot.hpp"

namespace dorami::core {

struct State;

struct Settings {
  Duration worker_timeout = 6s;
  /// Nothing is sent, and workers keep their reports. Users may still cancel.
  bool disk_full = false;
};

/// No job has this id.
inline constexpr JobId every_job{};

struct Moment {
  TimePoint now;
  WallTime wall;
};

/// What waits in the whole cluster.
struct Backlog {
  std::uint64_t jobs = 0;
  std::uint64_t waiting = 0;
  std::uint64_t running = 0;
  /// The age of the oldest job that is not paused and has a waiting task.
  Duration oldest{};
};

/// The coordinator as a state machine, with no socket, clock, thread or file.
///
/// The shell calls `set_time`, then the functions for what happened, then `advance` once per burst. It performs
/// `effects` and clears them. It runs one commit at a time, and answers a user only after the commit that follows the
/// call. If a commit fails, it closes every link and makes a new Core from the store.
class Core {
 public:
  Core(Settings settings, stored::Snapshot snapshot, Moment moment);
  ~Core();

  void set_time(Moment moment);
  /// Fires timers and makes one bounded scheduling pass. Returns when to call it again if nothing else happens.
  TimePoint advance();
  Effects& effects();
  /// Answers a request in `effects` with its first inputs, at least one.
  void take_inputs(const InputRequest& request, const std::vector<std::string>& inputs);
  void take_histories(TaskId request, stored::Histories histories);

  [[nodiscard]] bool wants_commit() const;
  Commit take_commit();
  /// The batch last taken is on stable storage.
  void committed();

  void link_opened(LinkId link);
  void frame(LinkId link, std::string_view bytes);
  void link_closed(LinkId link);

  JobId new_job_id();
  /// The caller writes the job's inputs and bundle, in the same commit or an earlier one.
  [[nodiscard]] std::optional<Error> submit(JobId id, stored::Definition definition, std::string idempotency_key);
  /// Runs what failed, was skipped or was cancelled of a job that `holds` denies, as the store has it. Its
  /// histories are asked for later, a few at a time.
  [[nodiscard]] std::optional<Error> retry(stored::Job job);
  /// These do nothing to a job that has ended.
  void cancel(JobId id);
  void pause(JobId id);
  void resume(JobId id);
  void change(JobId id, const JobChange& change);
  [[nodiscard]] std::optional<Error> drain(std::string_view worker, std::optional<Duration> grace);

  /// True until the job's end is committed. From then on the store has all there is to know of it.
  [[nodiscard]] bool holds(JobId id) const;
  /// Adds to a stored status what is not stored: running tasks, their progress, and why the rest wait.
  void add_live_counts(JobStatus& status) const;
  void add_active_tasks(JobStatus& status) const;
  [[nodiscard]] std::vector<WorkerStatus> workers() const;
  [[nodiscard]] Backlog backlog() const;
  /// How many tasks run, by step, and the first `most` of their attempts.
  [[nodiscard]] std::map<StepIndex, std::uint64_t> running_by_step(JobId id) const;
  [[nodiscard]] std::vector<AttemptView> running_attempts(JobId id, std::size_t most) const;
  /// Adds why the job's tasks wait.
  void explain(Explanation& explanation) const;
  /// Adds where the task was sent and why, and, if the store has no outcome for it, what it is doing.
  void explain(TaskId task, const std::string& step, Explanation& explanation) const;
  /// The jobs whose tasks make events, which may be `every_job`.
  void watch_tasks(std::set<JobId> jobs);

 private:
  std::unique_ptr<State> state_;
};

}  // namespace dorami::core
