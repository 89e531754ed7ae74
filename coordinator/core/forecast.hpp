#pragma once
#include <boost/container/small_vector.hpp>
#include <cstdint>

#include "common/units.hpp"

namespace dorami::core {

struct Worker;

/// When each of a worker's slots will be free, in send time: a task that is sent then arrives as the slot frees.
///
/// A slot is unsure while its task's duration is unknown, or so long that a round trip is nothing beside it. Nothing is
/// sent ahead to such a slot: a wrong guess would cost far more than a right one saves.
class Forecast {
 public:
  /// Starts over from the worker's flights, and notes in each waiting one when it should start.
  void rebuild(Worker& worker, TimePoint now);
  /// Rebuilds now or soon. That costs time in step with the worker's places, so with thousands of them, a rebuild for
  /// each report would read reports more slowly than they come.
  void refresh(Worker& worker, TimePoint now);
  /// Puts a task in the first slot that frees, and returns when it starts.
  TimePoint add(TimePoint not_before, Duration duration, bool sure);

  /// When a task could be sent with no wait at the worker; `never` if no slot is sure.
  [[nodiscard]] TimePoint ready_at() const { return sure_.empty() ? never : sure_.front(); }
  /// When the first of the tasks that are known to run should end.
  [[nodiscard]] TimePoint first_end() const { return first_end_; }
  /// How many tasks of this duration it could be sent from `now` to `deadline`.
  [[nodiscard]] std::uint64_t starts_by(TimePoint deadline, Duration duration, TimePoint now) const;
  /// If no report has come by then, the forecast was wrong.
  [[nodiscard]] TimePoint stale_at() const { return stale_at_; }

 private:
  void add_running(Worker& worker, TimePoint now);
  void add_queued(Worker& worker, TimePoint now);
  void push(TimePoint free_at, bool sure);

  /// A heap, earliest first. In a large fleet each worker is out of the CPU's cache, so every pointer costs a miss.
  using Slots = boost::container::small_vector<TimePoint, 8>;

  Slots sure_;
  Slots unsure_;
  Duration rtt_{};
  TimePoint first_end_{};
  TimePoint stale_at_ = never;
  TimePoint rests_until_ = TimePoint::min();
};

}  // namespace dorami::core
