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
  std::uint32_t attempt = 1;
  std::shared_ptr<const wire::StepOrder> order;
  std::string input;
  std::string checkpoint;
  std::uint64_t kept_output = 0;
};

/// The attempts that have not started, by priority, with one level more for each minute of waiting, then by arrival.
/// A run of tasks is one entry, and no operation looks at an entry that it does not change.
class WaitingQueue {
 public:
  [[nodiscard]] std::uint64_t size() const { return size_; }
  /// Whether any of the `count` fences from `first` on is here.
  [[nodiscard]] bool overlaps(Fence first, std::uint32_t count) const;

  void add(wire::Assign assign, std::shared_ptr<const wire::StepOrder> order, TimePoint now);
  /// The first attempt whose job is not held and whose resources are within `free`.
  std::optional<Assignment> pop(const Resources& free);
  /// False if it is not here.
  bool remove(Fence fence);
  /// Also lifts the job's hold.
  std::vector<Assignment> remove_job(JobId job);
  /// Leaves the holds.
  std::vector<Fence> clear();

  /// A held job's attempts keep their places, but are passed over.
  void set_held(JobId job, bool held);
  void reprioritise(JobId job, std::int32_t priority);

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
    Fence last{};
    auto operator<=>(const Rank&) const = default;
  };
  /// What is left of a delivery: the fences from `first` to `rank.last`. Taking one from its middle makes two.
  struct Run {
    std::shared_ptr<Delivery> delivery;
    Fence first{};
    Rank rank;
  };
  struct JobRuns {
    bool held = false;
    std::set<Fence> runs;
  };
  using Runs = std::map<Fence, Run>;

  static TimePoint as_if_arrived(const Delivery& delivery, std::int64_t priority);
  static Assignment assignment(const Run& run, Fence fence);
  void insert(Run run);
  void drop_front(Runs::iterator run);
  void enter_lane(const Run& run);
  void leave_lane(const Run& run);

  /// By last fence, which stays the same as a run is used up.
  Runs runs_;
  /// The runs of jobs that are not held, by the resources that they need, so that one check covers them all.
  std::map<Resources, std::set<Rank>> lanes_;
  std::unordered_map<JobId, JobRuns> jobs_;
  std::uint64_t size_ = 0;
  std::uint64_t deliveries_ = 0;
};

}  // namespace dorami::exec
