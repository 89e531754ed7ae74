#pragma once
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <unordered_map>
#include <vector>

#include "worker/executor/events.hpp"
#include "worker/executor/outbox.hpp"
#include "worker/executor/stream_buffer.hpp"
#include "worker/executor/waiting_queue.hpp"

namespace dorami::exec {

/// The attempts that have left the queue, until their Finished is acknowledged: their time limits, their calls, and all
/// that is reported about them.
class Attempts {
 public:
  /// How long a running task's output, log and progress wait for more, or for its end.
  static constexpr Duration stream_delay = 50ms;
  /// Checkpoints that one attempt may have under way.
  static constexpr std::size_t saves_at_once = 16;

  struct Save {
    CallId call{};
    wire::Checkpoint checkpoint;
    std::vector<wire::Spawn> spawns;
  };
  /// What an attempt has spawned since its last checkpoint.
  struct Brood {
    std::vector<wire::Spawn> spawns;
    std::uint64_t bytes = 0;
    std::uint64_t bytes_in_last = 0;
    /// Of all that it has spawned.
    std::uint64_t count = 0;
  };
  struct Attempt {
    Attempt(Assignment& assignment, TimePoint now);

    Fence fence;
    TaskId task;
    std::shared_ptr<const wire::StepOrder> order;
    std::shared_ptr<const wire::Assign> run;
    std::optional<SlotId> slot;
    /// Empty while it waits ahead in its slot, or to run again.
    std::optional<Phase> phase;
    /// The last one that this attempt is known to have saved.
    std::optional<std::string> checkpoint;
    /// What `max_output` still allows.
    std::uint64_t output_room;
    StreamBuffer output;
    StreamBuffer log;
    StreamBuffer files;
    LogClip clip;
    /// Those that wait for an Ack come first: `saves_reported` of them.
    std::vector<Save> saves;
    std::size_t saves_reported = 0;
    std::unique_ptr<Brood> brood;
    std::optional<wire::Progress> progress;
    std::optional<Duration> retry_after;
    std::uint32_t reads = 0;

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
    /// It has started beyond doubt, or the coordinator has been told so. If not, it can still be returned.
    bool known = false;
    bool dropped = false;
    /// Some output was not kept, so no later checkpoint could be resumed from.
    bool truncated = false;
    bool progress_changed = false;
    bool in_turns = false;
    bool sent_bulk = false;
    bool finished = false;

    [[nodiscard]] bool is_waiting() const { return !phase; }
    /// Once it has an `exit`.
    [[nodiscard]] const Exit& outcome() const { return verdict ? *verdict : *exit; }
    [[nodiscard]] std::string last_checkpoint() const {
      return checkpoint ? *checkpoint : run->checkpoint.value_or("");
    }
    StreamBuffer& buffer(Stream stream) {
      return stream == Stream::output ? output : stream == Stream::log ? log : files;
    }
    [[nodiscard]] TimePoint timeout_at() const;
    [[nodiscard]] TimePoint stall_at() const;
  };

  /// What it asks for and announces goes to `effects`, which must outlive it.
  explicit Attempts(Effects& effects) : actions_(effects.actions), changes_(effects.changes) {}

  [[nodiscard]] bool empty() const { return attempts_.empty(); }
  /// Whether any of the `count` fences from `first` on is here.
  [[nodiscard]] bool overlaps(Fence first, std::uint32_t count) const;
  Attempt* find(Fence fence);
  /// Whether so much is unacknowledged that no more should start.
  [[nodiscard]] bool congested() const;
  [[nodiscard]] TimePoint next_deadline() const { return timers_.empty() ? never : timers_.begin()->first; }
  [[nodiscard]] std::vector<wire::Held> held(TimePoint now) const;

  /// It is waiting until `begin`. The assignment keeps its input.
  Attempt& add(Assignment& assignment, TimePoint now);
  void begin(Attempt& attempt, TimePoint now);
  void enter(Attempt& attempt, Phase phase, TimePoint now);
  /// Makes it wait again, as it was at its last checkpoint.
  void rewind(Attempt& attempt, const Exit& why, TimePoint now);
  void add_last_output(Attempt& attempt, std::string&& output);
  /// Returns whether it is a success so far.
  bool end(Attempt& attempt, Exit exit, TimePoint now);
  /// Only for one that is not `known`.
  void forget(Attempt& attempt, TimePoint now);
  void drop(Fence fence, TimePoint now);
  void interrupt_all(TimePoint now);
  void expire(TimePoint now);

  void on(Wrote wrote, TimePoint now);
  void on(SaveCheckpoint save, TimePoint now);
  void on(const LoadCheckpoint& load, TimePoint now);
  void on(const ReportProgress& report, TimePoint now);
  void on(Spawned spawned, TimePoint now);
  void on(const RetryAfter& request, TimePoint now);
  void on(ReadOutputs read, TimePoint now);
  void on(wire::Outputs outputs, TimePoint now);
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
  struct Read {
    CallId call{};
    wire::ReadOutputs request;
  };

  // attempts.cpp
  Change& announce(const Attempt& attempt, Stage stage, TimePoint now);
  void stop(Attempt& attempt, Ending ending, std::string error, TimePoint now);
  /// Gives up its unreported bytes, and fails its saves from number `first_save` on.
  void abandon(Attempt& attempt, std::size_t first_save, const Error& why);
  void note_activity(Attempt& attempt, TimePoint now);
  void set_timer(Attempt& attempt);
  void clear_timer(Attempt& attempt);

  // attempt_calls.cpp
  /// Null, with the call refused, unless the attempt runs and still counts.
  Attempt* caller(CallId call, Fence fence);
  void answer(Answer answer);
  void fail_reads(Attempt& attempt, const Error& why);

  // attempt_reports.cpp
  void give_turn(Attempt& attempt);
  /// False if nothing is due.
  bool report_next(Attempt& attempt);
  void report_bulk(Attempt& attempt, Report report);
  void report_spawns(std::vector<wire::Spawn>& spawns);
  /// Reports its Finished, if it has ended and all else is out.
  void try_finish(Attempt& attempt);

  std::vector<Action>& actions_;
  std::vector<Change>& changes_;
  std::unordered_map<Fence, Attempt> attempts_;
  Fence highest_{};
  /// By request.
  std::map<std::uint64_t, Read> reads_;
  std::uint64_t reads_made_ = 0;
  /// Those up to this one have been asked on the present link.
  std::uint64_t reads_sent_ = 0;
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

inline Error superseded() { return {Fault::conflict, "this attempt was cancelled or superseded"}; }

}  // namespace dorami::exec
