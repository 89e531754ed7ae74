#pragma once
#include <boost/unordered/unordered_flat_map.hpp>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "coordinator/core/timers.hpp"

namespace dorami::core {

/// What a step asks of a worker.
struct Requirement {
  std::string region;
  StringMap labels;
  Resources resources;
  /// Its tasks go only to a slot that is known to be free.
  bool at_most_once = false;
  std::string near;

  static Requirement of(const StepSpec& step);
  [[nodiscard]] bool is_met_by(const Worker& worker) const;
  auto operator<=>(const Requirement&) const = default;
};

struct Nearer {
  bool operator()(const Worker* one, const Worker* other) const {
    return std::tie(one->rtt, one->id) < std::tie(other->rtt, other->id);
  }
};

/// The workers that meet one requirement, and the lanes that wait for them. One check covers the whole queue, and a
/// blocked queue blocks no other.
struct Pool {
  std::uint64_t id = 0;
  const Requirement* requirement = nullptr;
  /// Those that take tasks, and those of them that are due one now.
  std::set<Worker*, Nearer> members;
  std::set<Worker*, Nearer> open;
  std::uint64_t slots = 0;
  /// With `near`, members are no farther than this from the target. It has none until this is known.
  std::optional<Duration> radius;

  std::map<Turn, Lane*> queue;
  /// Of the lanes in `queue`.
  std::uint64_t backlog = 0;
  std::uint64_t lanes = 0;
  ArrivalRate arrivals;
};

/// All workers, indexed so that no decision scans them.
class Fleet {
 public:
  Worker& add(stored::Member member);
  void remove(Worker& worker);
  [[nodiscard]] Worker* find(WorkerId id);
  [[nodiscard]] Worker* find(std::string_view name);
  [[nodiscard]] const std::map<std::string, Worker, std::less<>>& by_name() const { return workers_; }

  Pool& pool_for(const StepSpec& step);
  [[nodiscard]] std::map<Requirement, Pool>& pools() { return pools_; }
  /// Picks the members of a pool with `near` again.
  void set_radius(Pool& pool, std::optional<Duration> radius);
  /// Drops the pools that no lane uses and no recent arrival did.
  void forget_idle_pools(TimePoint now);

  /// Call when a worker's presence, draining or link estimate has changed.
  void reindex(Worker& worker, TimePoint now);
  /// Call when its flights have changed in a way that its forecast does not hold yet.
  void mark_changed(Worker& worker);
  /// Call when tasks were added to its forecast.
  void update_openness(Worker& worker, TimePoint now);
  /// Brings every forecast, and the pools' open sets, up to date.
  void review(TimePoint now);
  /// When `review` may next find a worker due, with no other event.
  [[nodiscard]] TimePoint next_review() const { return reviews_.next(); }
  /// Those with flights that have not started, as of the last review.
  [[nodiscard]] const std::vector<Worker*>& with_queue() const { return with_queue_; }

  /// Each worker has one timer for its pings and its expiry.
  void set_tick(Worker& worker, TimePoint when) { ticks_.set(worker, when); }
  [[nodiscard]] TimePoint next_tick() const { return ticks_.next(); }
  /// Clears and returns one timer that is due, or null.
  Worker* pop_tick(TimePoint now) { return ticks_.pop(now); }

 private:
  static void enter(Worker& worker, Pool& pool);
  void fill(Pool& pool);
  void set_has_queue(Worker& worker, bool has_queue);
  void unindex(Worker& worker);

  std::map<std::string, Worker, std::less<>> workers_;
  boost::unordered_flat_map<WorkerId, Worker*> by_id_;
  std::uint64_t last_id_ = 0;
  std::map<Requirement, Pool> pools_;
  std::vector<Worker*> changed_;
  std::vector<Worker*> with_queue_;
  Timers reviews_{&Worker::review_timer};
  Timers ticks_{&Worker::tick_timer};
};

}  // namespace dorami::core
