#pragma once
#include <map>
#include <memory>
#include <set>
#include <vector>

#include "common/views.hpp"
#include "coordinator/core/estimates.hpp"
#include "coordinator/core/interval_set.hpp"
#include "serialization/batch.hpp"
#include "serialization/snapshot.hpp"

namespace dorami::core {

struct Job;
struct Pool;

/// A task that has a history and has not ended.
struct Task {
  stored::History history;
  /// Its next attempt shuns the worker of its last failure until then.
  WorkerId failed_on{};
  TimePoint shun_until{};
};

/// The place of a lane in the order of service; the least goes first.
struct Turn {
  std::int64_t minus_level = 0;
  /// Of equal levels, the job that holds the least goes first, which shares slots and not merely starts.
  std::uint64_t in_flight = 0;
  TimePoint served_at{};
  JobId job{};
  auto operator<=>(const Turn&) const = default;
};

/// The steps of one job that have the same requirements.
struct Lane {
  Job* job = nullptr;
  Pool* pool = nullptr;
  /// Those that may send a task now, by falling priority.
  std::set<std::pair<std::int32_t, StepIndex>> ready;
  /// The waiting tasks of those steps.
  std::uint64_t backlog = 0;
  /// Set while it is in its pool's queue.
  std::optional<Turn> turn;
};

/// A task that has not ended is in one of three places: waiting here, in flight on a worker, or parked until a commit
/// or a backoff is over.
struct Step {
  Job* job = nullptr;
  StepIndex index = 0;
  const StepSpec* spec = nullptr;
  std::shared_ptr<Profile> profile;
  Lane* lane = nullptr;

  /// Waiting tasks with no history, and with one.
  IntervalSet fresh;
  std::set<TaskIndex> again;
  std::map<TaskIndex, Task> tasks;
  std::uint64_t in_flight = 0;
  std::uint64_t failed = 0;
  /// Its share of its lane's backlog.
  std::uint64_t counted = 0;
  /// Its latest attempt's.
  Fence last_fence{};

  [[nodiscard]] TaskId id_of(TaskIndex task) const;
  [[nodiscard]] std::int32_t priority() const;
  [[nodiscard]] std::uint64_t waiting() const { return fresh.size() + again.size(); }
  [[nodiscard]] bool is_waiting(TaskIndex task) const { return fresh.contains(task) || again.contains(task); }
  /// Null for a task with no history.
  [[nodiscard]] Task* find(TaskIndex task);
  void add_waiting(TaskIndex task);
  void remove_waiting(TaskIndex task);
};

/// The live frontier of a job. It points into itself, so it never moves.
struct Job {
  /// Leaves every task that has not ended waiting, whatever its history says.
  explicit Job(stored::Job stored);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  [[nodiscard]] JobId id() const { return summary.id; }
  [[nodiscard]] bool has_ended() const { return dorami::has_ended(summary.state); }

  /// Counts a task's one outcome, and keeps it for `flush`.
  void add_result(Step& step, stored::Result result);
  void add_to_feed(const stored::FeedEntry& entry, Batch& batch);
  /// Writes the summary, and the results since the last call.
  void flush(Batch& batch);

  stored::Definition definition;
  stored::Summary summary;
  std::uint64_t bundle_size = definition.spec.bundle_size();
  std::vector<Step> steps;
  /// By the id of their pool.
  std::map<std::uint64_t, Lane> lanes;
  /// Those that have its folder.
  std::set<WorkerId> workers;

  /// Nothing is sent before the job itself is durable.
  bool durable = false;
  /// Workers may hold attempts of it that they have yet to report.
  bool inherited = false;
  TimePoint arrived_at{};
  /// When it last had a task sent or ended.
  TimePoint served_at{};
  std::uint64_t in_flight = 0;
  std::uint64_t running = 0;
  /// Summed over the running tasks.
  TaskProgress progress;

 private:
  struct Page {
    IntervalSet succeeded;
    IntervalSet failed;
  };
  using PageKey = std::pair<StepIndex, std::uint64_t>;

  void load_page(PageKey key, const stored::Outcomes& outcomes);

  /// Only those that are partly done.
  std::map<PageKey, Page> pages_;
  std::map<PageKey, stored::Results> new_results_;
};

}  // namespace dorami::core
