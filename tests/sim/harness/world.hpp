#pragma once
#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "tests/sim/harness/random.hpp"

namespace dorami::sim {

using Task = std::function<void()>;

/// A promise was broken.
struct Violation : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline void expect(bool holds, const char* promise) {
  if (!holds) throw Violation(promise);
}

/// Virtual time, and the one source of chance. Events of equal time run in the order in which they were added.
class World {
 public:
  explicit World(std::uint64_t seed) : random(seed) {}

  /// The true time, which no simulated process can read.
  [[nodiscard]] TimePoint now() const { return now_; }
  void after(Duration delay, Task task);
  /// Returns false if `limit` passed first.
  bool run_until(const std::function<bool()>& done, Duration limit);
  void run_for(Duration span);

  /// Prints a line if `tracing`.
  void trace(std::string_view who, std::string_view what) const;

  Random random;
  bool tracing = false;
  /// The longest that a process gathers events before it acts on them.
  Duration burst{};

 private:
  struct Event {
    TimePoint at;
    std::uint64_t serial = 0;
    Task task;
  };
  static bool later(const Event& one, const Event& other);

  TimePoint now_{};
  std::uint64_t serial_ = 0;
  std::uint64_t events_this_instant_ = 0;
  std::vector<Event> heap_;
};

/// An event loop that can be frozen and killed. Each burst of events is followed by one `step`.
class Process {
 public:
  Process(World& world, std::string label) : world_(world), label_(std::move(label)) {}
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  virtual ~Process() = default;

  [[nodiscard]] bool alive() const { return alive_; }
  [[nodiscard]] bool frozen() const { return frozen_; }
  [[nodiscard]] bool responsive() const { return alive_ && !frozen_; }
  [[nodiscard]] std::uint64_t steps() const { return steps_; }
  void freeze();
  void thaw();

  /// The task waits while the process is frozen, and is forgotten if it dies.
  void after(Duration delay, Task task);

 protected:
  /// Gives it a monotonic clock that agrees with no other.
  void begin_life();
  void end_life();
  [[nodiscard]] TimePoint clock() const { return world_.now() + clock_offset_; }
  /// Like `after` with no delay, but ahead of other events of this instant.
  void deliver(Task task);
  void request_step();
  void trace(std::string_view what) const { world_.trace(label_, what); }
  /// Returns when to step again if nothing happens, by `clock`.
  virtual TimePoint step() = 0;

  World& world_;

 private:
  void run_step();
  void arm_timer();

  std::string label_;
  std::uint64_t life_ = 0;
  bool alive_ = false;
  bool frozen_ = false;
  bool step_requested_ = false;
  std::uint64_t steps_ = 0;
  Duration clock_offset_{};
  TimePoint wake_at_ = never;
  TimePoint armed_for_ = never;
  std::vector<Task> backlog_;
};

}  // namespace dorami::sim
