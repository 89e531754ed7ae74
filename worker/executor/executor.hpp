#pragma once
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "worker/executor/attempts.hpp"
#include "worker/executor/downloads.hpp"
#include "worker/executor/effects.hpp"
#include "worker/executor/events.hpp"
#include "worker/executor/waiting_queue.hpp"

namespace dorami::exec {

/// All that a worker decides, as a state machine with no socket, clock, thread, file or randomness. It does not know
/// how an attempt is run, nor what kinds of task there are.
///
/// Tell it the events that are ready with `handle`, then call `step` and perform the effects. Call `step` too when the
/// last effects' `wake` has come. Its owner dials: at the start, after a link closes, and after a HangUp.
class Executor {
 public:
  /// How long a drained worker with no link waits for one, to deliver its results.
  static constexpr Duration farewell_without_link = 5s;
  /// How long it waits for the coordinator to close the link, and for anything at all after a second signal.
  static constexpr Duration farewell = 2s;
  /// A deposed coordinator can't last this long, so one with an older epoch that does was restored from a backup.
  static constexpr Duration restore_after = 30s;
  /// The work that may wait ahead in a slot. An urgent task waits about that long for the slot.
  static constexpr Duration work_ahead = 4ms;
  /// When no task of a slot has started for this long, those ahead are recalled.
  static constexpr Duration patience_ahead = 50ms;

  /// Whether a step's tasks run in a folder that all jobs with the same files share, and not in their job's own.
  using SharesFolder = std::function<bool(const StepSpec&)>;

  /// `self` describes the worker; its `draining`, `held` and `jobs` are filled in for each link.
  Executor(wire::Hello self, Duration grace, SharesFolder shares_folder = {});
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;

  void handle(Event&& event, TimePoint now);
  Effects step(TimePoint now);
  /// The same into `effects`, whose memory it uses again.
  void step(TimePoint now, Effects& effects);

  /// Whether the present link has been welcomed.
  [[nodiscard]] bool joined() const { return link_ == LinkState::joined; }
  [[nodiscard]] bool draining() const { return drain_.has_value(); }
  /// The slots in use.
  [[nodiscard]] std::size_t running() const { return slots_.size(); }
  [[nodiscard]] std::uint64_t waiting() const { return queue_.size() + again_.size(); }

 private:
  enum class LinkState : std::uint8_t { down, greeting, joined, leaving };
  struct Slot;
  struct Step {
    std::shared_ptr<const wire::StepOrder> order;
    bool shares_folder = false;
    bool forgotten = false;
    /// What the present link has been told.
    std::uint32_t concurrency = 1;
    std::uint32_t slots = 0;
    /// Those of its slots that take more than one task.
    std::vector<Slot*> roomy;
    /// The mean duration of its latest tasks.
    double mean_seconds = 0;
    std::uint32_t ended = 0;
  };
  struct Workplace {
    bool wanted = false;
    /// Empty after it could not be made. The next Assign tries again.
    std::optional<FolderId> folder;
  };
  struct Job {
    std::vector<FileSpec> files;
    std::map<StepIndex, std::shared_ptr<Step>> steps;
    Workplace own;
    Workplace shared;
    /// They are made one at a time, so that the second finds its files in the cache.
    std::optional<FolderId> making;
    /// Unacknowledged failures that may end it.
    std::set<Fence> failures;

    Workplace& workplace(const Step& step) { return step.shares_folder ? shared : own; }
  };
  struct Folder {
    /// The one that it was made for.
    JobId job{};
    /// Jobs, until they let go of it, slots, attempts that will run again, and FolderKept events.
    std::uint32_t users = 1;
    /// Its key in `shared_folders_`.
    std::optional<std::string> contents;
  };
  /// Holds tasks of one step, and ends with the last of them.
  struct Slot {
    SlotId id{};
    std::shared_ptr<Step> step;
    FolderId folder{};
    bool alone = false;
    std::uint32_t at_once = 1;
    std::uint32_t ahead = 0;
    std::uint32_t running = 0;
    std::deque<Fence> waiting;
    TimePoint last_start;
    bool recalled = false;
  };
  struct Again {
    Start start;
    std::shared_ptr<Step> step;
  };
  struct Drain {
    /// `never` once it has passed.
    TimePoint interrupt_at = never;
    /// When the last task had ended.
    TimePoint idle_since = never;
    TimePoint hurried_at = never;
  };

  // executor.cpp: the link, and the drain.
  void decide(TimePoint now);
  void open_link(TimePoint now);
  void lose_link(TimePoint now);
  void hang_up(std::string reason, TimePoint now);
  [[nodiscard]] TimePoint silent_at() const;
  void notice_silence(TimePoint now);
  void receive(wire::ToWorker&& message, TimePoint now);
  [[nodiscard]] bool accepts_epoch(Fence fence, TimePoint now);
  void welcome(const wire::Welcome& welcome, TimePoint now);
  /// Returns when to send what it held back.
  TimePoint send(TimePoint now);
  [[nodiscard]] Duration time_to_gather() const;
  void drain(Duration grace, TimePoint now);
  /// Returns when to look again.
  TimePoint leave(TimePoint now);
  void quit(std::optional<Error> error);

  // jobs.cpp: jobs, their folders, and the tasks that wait.
  void add_job(wire::JobOrder order, TimePoint now);
  void add_step(wire::StepOrder order, TimePoint now);
  void assign(wire::Assign assign, TimePoint now);
  void give_back(const Assignment& waiting, TimePoint now);
  void give_back_all(TimePoint now);
  void recall(const std::vector<Fence>& fences, TimePoint now);
  void drop(const std::vector<Fence>& fences, TimePoint now);
  void forget(JobId id, TimePoint now);
  void acknowledge(std::uint64_t serial, TimePoint now);
  void update_hold(JobId id, const Job& job);
  void provide_folders(JobId id, Job& job);
  /// The job that waits for this folder to be made.
  std::optional<JobId> owner(FolderId folder) const;
  void folder_ready(FolderId folder);
  void folder_failed(const FolderFailed& failure, TimePoint now);
  void release(FolderId folder);

  // filling.cpp: which task goes to which slot.
  void start_again(TimePoint now);
  void start_tasks(TimePoint now);
  void refill(const WaitingQueue::Front& blocked, TimePoint now);
  /// The slot that gets nothing more, so that it comes free for a step that has too few.
  [[nodiscard]] const Slot* slot_to_free(const Step& needy) const;
  [[nodiscard]] static std::size_t room_ahead(const Slot& slot, TimePoint now);
  void hand_over(Slot& slot, const WaitingQueue::Front& front, TimePoint now);
  /// Returns when to look again.
  TimePoint recall_stuck(TimePoint now);
  void recall_ahead(Slot& slot);

  // slots.cpp: what happens in a slot.
  Slot& open_slot(std::shared_ptr<Step> step, FolderId folder);
  /// Null unless the attempt is in one.
  Slot* slot_of(const Attempts::Attempt* attempt);
  void run(Slot& slot, Attempts::Attempt& attempt, TimePoint now);
  void set_room(const Room& room);
  void set_roomy(Slot& slot, bool roomy);
  void enter(const Entered& entered, TimePoint now);
  void end(Ended&& ended, TimePoint now);
  void withdraw(const Withdrawn& withdrawn, TimePoint now);
  void restart(Restart&& order, TimePoint now);
  /// Takes the attempt out of its slot, and starts the next that waits there. It may end the slot.
  void vacate(Slot& slot, Attempts::Attempt& attempt, TimePoint now);
  void conclude(Attempts::Attempt& attempt, Exit exit, TimePoint now);
  /// For one that has left its slot with no outcome of its own.
  void conclude_or_return(Attempts::Attempt& attempt, Exit exit, TimePoint now);
  /// One that may never have started goes back with the queue, when the link ends or a drain begins.
  [[nodiscard]] bool stays_here(const Attempts::Attempt& attempt) const;
  /// Lets go of those that may no longer run again.
  void prune_again(TimePoint now);

  wire::Hello self_;
  Duration grace_;
  SharesFolder shares_folder_;
  Effects effects_;
  bool done_ = false;

  LinkState link_ = LinkState::down;
  /// When `link_` last became down or leaving.
  TimePoint link_since_;
  TimePoint last_heard_;
  /// Until a Welcome tells it, the coordinator's default.
  Duration worker_timeout_ = 6s;
  /// The latest that an Assign has shown.
  std::uint32_t epoch_ = 0;
  /// Since when it has been shown only older ones.
  TimePoint older_since_ = never;
  TimePoint send_by_ = never;
  std::vector<Fence> returned_;
  std::optional<Drain> drain_;
  bool stop_requested_ = false;

  std::map<JobId, Job> jobs_;
  std::unordered_map<FolderId, Folder> folders_;
  std::map<std::string, FolderId> shared_folders_;
  std::uint64_t folders_made_ = 0;
  Downloads downloads_;
  WaitingQueue queue_;
  /// Attempts that run again, each in a slot of its own. They go before the queue.
  std::deque<Again> again_;
  std::map<SlotId, Slot> slots_;
  /// Those that take more than one task.
  std::vector<Slot*> roomy_;
  std::uint64_t slots_opened_ = 0;
  std::uint64_t tasks_running_ = 0;
  Resources free_;
  /// A moving average of how long attempts run.
  std::optional<Duration> typical_duration_;
  Attempts attempts_{effects_};
};

}  // namespace dorami::exec
