#pragma once
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "worker/executor/events.hpp"
#include "worker/executor/outbox.hpp"
#include "worker/executor/stream_buffer.hpp"
#include "worker/executor/waiting_queue.hpp"

namespace dorami::exec {

/// The attempts that have started, until their Finished is acknowledged: their time limits, their calls, and all that
/// is reported about them.
class Attempts {
 public:
  /// How long a running task's output, log and progress wait for more, or for its end.
  static constexpr Duration stream_delay = 50ms;
  /// Checkpoints that one attempt may have under way.
  static constexpr std::size_t saves_at_once = 16;

  /// What it asks for goes to `actions`, which must outlive it.
  explicit Attempts(std::vector<Action>& actions) : actions_(actions) {}

  [[nodiscard]] bool empty() const { return attempts_.empty(); }
  [[nodiscard]] bool contains(Fence fence) const { return attempts_.contains(fence); }
  /// Whether so much is unacknowledged that no more should start.
  [[nodiscard]] bool congested() const;
  [[nodiscard]] TimePoint next_deadline() const { return timers_.empty() ? never : timers_.begin()->first; }
  [[nodiscard]] std::vector<wire::Held> held(TimePoint now) const;

  void begin(Assignment assignment, TimePoint now);
  /// Returns whether it is a success so far.
  bool end(Fence fence, Exit exit, TimePoint now);
  void drop(Fence fence, TimePoint now);
  void interrupt_all(TimePoint now);
  void expire(TimePoint now);

  void on(Wrote wrote, TimePoint now);
  void on(SaveCheckpoint save, TimePoint now);
  void on(const LoadCheckpoint& load, TimePoint now);
  void on(const ReportProgress& report, TimePoint now);
  void on(SpoolRead read, TimePoint now);
  void on(const SpoolFailed& failure, TimePoint now);

  /// Turns what is due into reports, as far as the outbox has room. Only with a link.
  void pump();
  /// Moves what `pump` has left, if it is much, out of memory.
  void spill();

  [[nodiscard]] bool has_news() const;
  /// Whether someone waits for the news, or it fills a frame.
  [[nodiscard]] bool has_urgent_news() const { return urgent_ || outbox_.unsent_bytes() >= limits::frame_target; }
  void send_news(std::vector<wire::FromWorker>& messages, TimePoint now);
  /// After a Welcome and its drops: what is kept becomes news again.
  void replay();
  /// Returns the attempts that are now done with, of steps that `may_give_up`.
  std::vector<std::pair<JobId, Fence>> acknowledge(std::uint64_t serial, TimePoint now);

 private:
  struct Save {
    CallId call{};
    wire::Checkpoint checkpoint;
  };
  struct Attempt {
    Fence fence{};
    TaskId task;
    std::uint32_t number = 1;
    std::shared_ptr<const wire::StepOrder> order;
    /// The last one that is known to be saved.
    std::string checkpoint;
    /// What `max_output` still allows.
    std::uint64_t output_room = 0;
    StreamBuffer output;
    StreamBuffer log;
    LogClip clip;
    /// Those that wait for an Ack come first: `saves_reported` of them.
    std::vector<Save> saves;
    std::size_t saves_reported = 0;
    std::optional<wire::Progress> progress;

    TimePoint started;
    TimePoint last_active;
    TimePoint flush_at = never;
    TimePoint kill_at = never;
    /// Its entry in `timers_`, which is no later than any of its deadlines.
    TimePoint timer = never;

    /// Why the worker stopped it. That is its outcome, however it exits.
    std::optional<Exit> verdict;
    std::optional<Exit> exit;
    Duration took{};
    bool dropped = false;
    /// Some output was not kept, so no later checkpoint could be resumed from.
    bool truncated = false;
    bool progress_changed = false;
    bool in_turns = false;
    bool sent_bulk = false;
    bool finished = false;

    StreamBuffer& buffer(Stream stream) { return stream == Stream::output ? output : log; }
    [[nodiscard]] TimePoint timeout_at() const;
    [[nodiscard]] TimePoint stall_at() const;
  };

  // attempts.cpp
  Attempt* find(Fence fence);
  /// Null, with the call refused, unless the attempt runs and still counts.
  Attempt* caller(CallId call, Fence fence);
  void stop(Attempt& attempt, Ending ending, std::string error, TimePoint now);
  /// Gives up its unreported bytes, and fails its saves from number `first_save` on.
  void abandon(Attempt& attempt, std::size_t first_save, const Error& why);
  void note_activity(Attempt& attempt, TimePoint now);
  void set_timer(Attempt& attempt);
  void clear_timer(Attempt& attempt);

  // attempt_reports.cpp
  void give_turn(Attempt& attempt);
  /// False if nothing is due.
  bool report_next(Attempt& attempt);
  void report_bulk(Attempt& attempt, Report report);
  /// Reports its Finished, if it has ended and all else is out.
  void try_finish(Attempt& attempt);

  std::vector<Action>& actions_;
  std::map<Fence, Attempt> attempts_;
  std::set<std::pair<TimePoint, Fence>> timers_;
  Outbox outbox_;
  /// Attempts with something due. Each reports one piece in its turn, so that a loud task silences no other.
  std::deque<Fence> turns_;
  /// The one read that is under way.
  std::optional<SpoolId> reading_;
  std::vector<Fence> overflowing_;
  std::vector<Fence> unannounced_;
  std::set<Fence> progressed_;
  bool urgent_ = false;
};

}  // namespace dorami::exec
