#pragma once
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "serialization/wire.hpp"

namespace dorami::exec {

/// An attempt as it leaves the queue.
struct Assignment {
  Fence fence{};
  TaskId task;
  std::string input;
  std::shared_ptr<const wire::StepOrder> order;
  /// What it came in, less the inputs.
  std::shared_ptr<const wire::Assign> run;
};

/// The attempts that have not started, by priority, with one level more for each minute of waiting, then by arrival.
/// Within one level of one job, a longer path goes first. A run of tasks is one entry, and no operation looks at an
/// entry that it does not change.
class WaitingQueue {
 public:
  /// An attempt that may start. It is good until the queue changes.
  struct Front {
    JobId job{};
    StepIndex step = 0;
    std::int64_t priority = 0;
    Fence run{};
  };

  [[nodiscard]] std::uint64_t size() const { return size_; }
  /// Leaves out attempts that are passed over.
  [[nodiscard]] bool has_step(const wire::StepOrder& step) const { return step_lanes_.contains({step.job, step.step}); }
  /// Whether any of the `count` fences from `first` on is here.
  [[nodiscard]] bool overlaps(Fence first, std::uint32_t count) const;

  void add(wire::Assign assign, std::shared_ptr<const wire::StepOrder> order, TimePoint now);
  /// The first attempt whose job is not held, whose key is open and whose resources are within `free`.
  std::optional<Front> front(const Resources& free);
  /// The same among the attempts of one step.
  std::optional<Front> front_of(const wire::StepOrder& step, const Resources& free);
  Assignment take(const Front& front);
  std::optional<Assignment> remove(Fence fence);
  /// Also lifts the job's hold.
  std::vector<Assignment> remove_job(JobId job);
  /// Leaves the holds.
  std::vector<Assignment> clear();

  /// A held job's attempts keep their places, but are passed over.
  void set_held(JobId job, bool held);
  void reprioritise(JobId job, std::int32_t priority);

  /// Attempts of the run's key are passed over until its `key_interval`, or that of the key's latest run, after
  /// `start`. That is `never` while it is not known.
  void close_key(const wire::Assign& run, TimePoint start);
  [[nodiscard]] bool is_closed(const wire::Assign& run) const;
  void open_keys(TimePoint now);
  [[nodiscard]] TimePoint next_opening() const { return openings_.empty() ? never : openings_.begin()->first; }

 private:
  struct Delivery {
    wire::Assign assign;
    std::shared_ptr<const wire::StepOrder> order;
    TimePoint arrived;
    std::uint64_t serial = 0;
  };
  /// A level is worth a minute, so a run ranks as if it had arrived that much earlier. Waiting then reorders nothing.
  struct Rank {
    TimePoint as_if_arrived;
    std::uint64_t serial = 0;
    Duration minus_path{};
    Fence last{};
    auto operator<=>(const Rank&) const = default;
  };
  /// What is left of a delivery: the fences from `first` to `rank.last`. Taking one from its middle makes two.
  struct Run {
    std::shared_ptr<Delivery> delivery;
    Fence first{};
    Rank rank;
    /// It has left its lanes until its key opens.
    bool deferred = false;
  };
  /// A run's place within its job.
  struct Place {
    std::int64_t level = 0;
    Duration minus_path{};
    Fence last{};
    auto operator<=>(const Place&) const = default;
  };
  struct JobRuns {
    bool held = false;
    std::set<Place> runs;
  };
  struct ClosedKey {
    TimePoint start = never;
    Duration interval{};
    TimePoint until;
    std::vector<Fence> deferred;
  };
  using Runs = std::map<Fence, Run>;
  using StepId = std::pair<JobId, StepIndex>;

  static TimePoint as_if_arrived(const Delivery& delivery);
  static Place place_of(const Delivery& delivery, Fence last);
  static Assignment assignment(const Run& run, Fence fence);
  /// Empty, with the run deferred, if its key is closed.
  std::optional<Front> offer(Fence last);
  void set_opening(const std::string& name, ClosedKey& key);
  void insert(Run run);
  void drop_front(Runs::iterator run);
  void enter_lanes(const Run& run);
  void leave_lanes(const Run& run);

  /// By last fence, which stays the same as a run is used up.
  Runs runs_;
  /// The runs of jobs that are not held, by the resources that they need, so that one check covers them all.
  std::map<Resources, std::set<Rank>> lanes_;
  /// The same runs, by step.
  std::map<StepId, std::set<Rank>> step_lanes_;
  std::unordered_map<JobId, JobRuns> jobs_;
  std::unordered_map<std::string, ClosedKey> closed_;
  std::set<std::pair<TimePoint, std::string>> openings_;
  std::uint64_t size_ = 0;
  std::uint64_t deliveries_ = 0;
};

bool fits(const Resources& needed, const Resources& free);

}  // namespace dorami::exec
