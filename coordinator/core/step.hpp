#pragma once
#include <array>
#include <boost/unordered/unordered_flat_set.hpp>
#include <map>
#include <memory>
#include <set>
#include <unordered_map>
#include <vector>

#include "coordinator/core/estimates.hpp"
#include "coordinator/core/interval_set.hpp"

namespace dorami::core {

struct Job;
struct Key;
struct Lane;
struct Step;

/// A task that has a history and has not ended.
struct Task {
  stored::History history;
  /// Its next attempt shuns the worker of its last failure until then.
  WorkerId failed_on{};
  TimePoint shun_until{};
};

/// The tasks of one step that wait under one key.
struct KeyQueue {
  Step* step = nullptr;
  Key* key = nullptr;
  IntervalSet tasks;
  /// How many of them the key's limits let go now, and the first of those.
  std::uint64_t offered = 0;
  TaskIndex offered_from = 0;
};

/// The values that `dedup` has seen, as the first half of their SHA-256.
class SeenValues {
 public:
  using Digest = std::array<char, 16>;

  static Digest digest_of(std::string_view value);
  void load(std::string_view digests);
  [[nodiscard]] bool contains(const Digest& digest) const { return digests_.contains(digest); }
  void add(const Digest& digest);
  /// Those added since the last call, end to end.
  std::string take_new() { return std::exchange(new_, {}); }

 private:
  boost::unordered_flat_set<Digest> digests_;
  std::string new_;
};

/// A step is blocked until all that it needs have ended. It has ended once all its tasks have, or it is skipped.
enum class Phase : std::uint8_t { blocked, open, ended };

/// A task that has not ended is in one of four places: on its way in (past `record.screened`, `arriving` or
/// `retried`), waiting here, in flight on a worker, or parked until a commit or a backoff is over.
struct Step {
  Job* job = nullptr;
  StepIndex index = 0;
  const StepSpec* spec = nullptr;
  std::uint64_t own_tasks = spec->task_count();
  stored::StepRecord record;
  std::shared_ptr<Profile> profile;
  Lane* lane = nullptr;

  // Its place in the workflow.
  Phase phase = Phase::blocked;
  /// It is open, the store knows why, and its delay is over.
  bool released = false;
  std::vector<StepIndex> dependents;
  /// Of the steps that it needs.
  std::size_t needs_ended = 0;
  std::size_t needs_succeeded = 0;
  std::size_t needs_failed = 0;
  /// From the start of one of its tasks to the job's end, by the longest way.
  Duration path{};

  SeenValues seen;
  /// Tasks that were spawned or screened, and wait for the commit that says so.
  std::uint64_t arriving = 0;
  /// Tasks that `retry` runs again, and whose histories have yet to be read.
  IntervalSet retried;
  /// The last spawned inputs, as in keys::spawned, which are in no part yet.
  std::string unwritten;
  std::uint64_t unwritten_count = 0;

  /// With no `key`: waiting tasks with no history, and with one.
  IntervalSet fresh;
  std::set<TaskIndex> again;
  /// With a `key`: waiting tasks whose inputs have yet to be read, and the rest by key.
  IntervalSet unread;
  std::unordered_map<const Key*, KeyQueue> queues;
  std::uint64_t queued = 0;
  /// The queues that offer a task, by that task, and the sum of their offers.
  std::map<TaskIndex, KeyQueue*> offers;
  std::uint64_t offered = 0;
  /// Workers that have started a task of it under a rate, and so have its files.
  std::set<WorkerId> warm_on;

  std::map<TaskIndex, Task> tasks;
  std::uint64_t in_flight = 0;
  /// Indexes with an outcome, duplicates too.
  std::uint64_t ended = 0;
  std::uint64_t failed = 0;
  /// Its share of its lane's backlog.
  std::uint64_t counted = 0;
  double counted_work = 0;
  /// Its latest attempt's.
  Fence last_fence{};

  [[nodiscard]] TaskId id_of(TaskIndex task) const;
  [[nodiscard]] std::int32_t priority() const;
  [[nodiscard]] bool has_key() const { return !spec->key.empty(); }
  /// The number of its indexes, spawned ones and duplicates too.
  [[nodiscard]] std::uint64_t size() const { return own_tasks + record.spawned; }
  [[nodiscard]] std::uint64_t input_bytes() const;
  /// The front of `span` whose inputs are in one list: a step's own and its spawned ones are stored apart.
  [[nodiscard]] Interval stored_together(Interval span) const;
  /// Waiting tasks that no need, delay or key holds back.
  [[nodiscard]] std::uint64_t sendable() const { return released ? fresh.size() + again.size() + offered : 0; }
  /// Null for a task with no history.
  [[nodiscard]] Task* find(TaskIndex task);

  /// These leave out the queues by key.
  [[nodiscard]] bool is_waiting(TaskIndex task) const;
  void add_waiting(TaskIndex task);
  /// Where waiting tasks with no history go.
  [[nodiscard]] IntervalSet& entrance() { return has_key() ? unread : fresh; }
  void add_fresh(Interval span) { entrance().add(span); }
  void remove_fresh(Interval span) { entrance().remove(span); }
  void remove_waiting(TaskIndex task);
  /// For a task that waits.
  void load_history(TaskIndex task, stored::History history);
  void clear_waiting();
};

}  // namespace dorami::core
