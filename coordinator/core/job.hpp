#pragma once
#include <map>
#include <set>
#include <vector>

#include "common/views.hpp"
#include "coordinator/core/step.hpp"
#include "serialization/batch.hpp"
#include "serialization/snapshot.hpp"

namespace dorami::core {

struct Pool;

/// The place of a lane in the order of service; the least goes first.
struct Turn {
  std::int64_t minus_level = 0;
  /// Of equal levels, the job that holds the least goes first, which shares slots and not merely starts.
  std::uint64_t in_flight = 0;
  TimePoint served_at{};
  JobId job{};
  auto operator<=>(const Turn&) const = default;
};

/// The place of a step in its lane: by priority, then the longest way to the job's end.
struct Rank {
  std::int32_t minus_priority = 0;
  Duration minus_path{};
  StepIndex step = 0;
  auto operator<=>(const Rank&) const = default;
};

/// The steps of one job that have the same requirements.
struct Lane {
  Job* job = nullptr;
  Pool* pool = nullptr;
  /// Those that may send a task now.
  std::set<Rank> ready;
  /// The waiting tasks of those steps, and the seconds that they should take together.
  std::uint64_t backlog = 0;
  double work = 0;
  /// Set while it is in its pool's queue.
  std::optional<Turn> turn;
};

/// The live frontier of a job. It points into itself, so it never moves.
struct Job {
  /// Leaves every task that has not ended waiting, whatever its history says.
  explicit Job(stored::Job stored);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  [[nodiscard]] JobId id() const { return summary.id; }
  [[nodiscard]] bool has_ended() const { return dorami::has_ended(summary.state); }
  /// Null if it has none of that name.
  Step* step_named(std::string_view name);

  /// Counts a task's one outcome, and keeps it for `flush`.
  void add_result(Step& step, stored::Result result);
  /// That one of the step's own inputs is no task.
  void add_duplicate(Step& step, TaskIndex index);
  /// Makes it the input of the step's next index.
  void add_spawned(Step& step, std::string_view input, std::uint32_t depth, Batch& batch);
  /// Call when a step's `record` or `seen` has changed.
  void mark_changed(const Step& step) { changed_steps_.insert(step.index); }
  void add_to_feed(const stored::FeedEntry& entry, Batch& batch);
  /// Writes the summary, and all that has changed since the last call.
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
  /// Steps that have ended since paths were last worked out.
  std::size_t unranked = 0;

 private:
  struct Page {
    stored::Outcomes outcomes;
    std::uint64_t size = 0;
  };
  using PageKey = std::pair<StepIndex, std::uint64_t>;

  void load_page(PageKey key, stored::Outcomes outcomes);
  void write_spawned(Step& step, Batch& batch) const;

  /// Only those that are partly done.
  std::map<PageKey, Page> pages_;
  std::map<PageKey, stored::Results> new_results_;
  std::set<PageKey> changed_pages_;
  std::set<StepIndex> changed_steps_;
  /// Filled on first use.
  std::map<std::string_view, Step*> names_;
};

}  // namespace dorami::core
