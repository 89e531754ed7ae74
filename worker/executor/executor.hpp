#pragma once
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
/// how an attempt is run.
///
/// Tell it the events that are ready with `handle`, then call `step` and perform the effects. Call `step` too when the
/// last effects' `wake` has come. Its owner dials: at the start, after a link closes, and after a HangUp.
class Executor {
 public:
  /// How long a drained worker with no link waits for one, to deliver its results.
  static constexpr Duration farewell_without_link = 5s;
  /// How long it waits for the coordinator to close the link, and for anything at all after a second signal.
  static constexpr Duration farewell = 2s;

  /// `self` describes the worker; its `draining`, `held` and `jobs` are filled in for each link.
  Executor(wire::Hello self, Duration grace);
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;

  void handle(Event event, TimePoint now);
  Effects step(TimePoint now);

  /// Whether the present link has been welcomed.
  [[nodiscard]] bool joined() const { return link_ == LinkState::joined; }
  [[nodiscard]] bool draining() const { return drain_.has_value(); }
  [[nodiscard]] std::size_t running() const { return slots_.size(); }
  [[nodiscard]] std::uint64_t waiting() const { return queue_.size(); }

 private:
  enum class LinkState : std::uint8_t { down, greeting, joined, leaving };
  struct Job {
    std::vector<FileSpec> files;
    std::map<StepIndex, std::shared_ptr<const wire::StepOrder>> steps;
    /// Empty after it could not be made. The next Assign tries again.
    std::optional<FolderId> folder;
    bool folder_ready = false;
    /// Unacknowledged failures that may end it.
    std::set<Fence> failures;
  };
  struct Folder {
    JobId job{};
    /// Its job, until that lets go of it, and the attempts that run in it.
    std::uint32_t users = 1;
  };
  struct Slot {
    std::shared_ptr<const wire::StepOrder> order;
    FolderId folder{};
    TimePoint since;
  };
  struct Drain {
    TimePoint interrupt_at = never;
    /// When the last task had ended.
    TimePoint idle_since = never;
    TimePoint hurried_at = never;
  };

  // executor.cpp: the link, and the drain.
  void open_link(TimePoint now);
  void lose_link(TimePoint now);
  void hang_up(std::string reason, TimePoint now);
  [[nodiscard]] TimePoint silent_at() const;
  void notice_silence(TimePoint now);
  void receive(wire::ToWorker message, TimePoint now);
  void welcome(const wire::Welcome& welcome, TimePoint now);
  /// Returns when to send what it held back.
  TimePoint send(TimePoint now);
  [[nodiscard]] bool stays_busy_for(Duration span) const;
  void drain(Duration grace, TimePoint now);
  /// Returns when to look again.
  TimePoint leave(TimePoint now);
  void quit(std::optional<Error> error);

  // scheduling.cpp: jobs, their folders, and slots.
  void add_job(wire::JobOrder order);
  void add_step(wire::StepOrder order, TimePoint now);
  void assign(wire::Assign assign, TimePoint now);
  void drop(const std::vector<Fence>& fences, TimePoint now);
  void forget(JobId id);
  void acknowledge(std::uint64_t serial, TimePoint now);
  void start_tasks(TimePoint now);
  void end(Ended ended, TimePoint now);
  void update_hold(JobId id, const Job& job);
  void open_folder(JobId id, Job& job);
  /// The job whose present folder this is.
  std::optional<JobId> owner(FolderId folder) const;
  void folder_ready(FolderId folder);
  void folder_failed(const FolderFailed& failure, TimePoint now);
  void release(FolderId folder);

  wire::Hello self_;
  Duration grace_;
  Effects effects_;
  bool done_ = false;

  LinkState link_ = LinkState::down;
  /// When `link_` last became down or leaving.
  TimePoint link_since_;
  TimePoint last_heard_;
  /// Until a Welcome tells it, the coordinator's default.
  Duration worker_timeout_ = 6s;
  TimePoint send_by_ = never;
  std::vector<Fence> returned_;
  std::optional<Drain> drain_;
  bool stop_requested_ = false;

  std::map<JobId, Job> jobs_;
  std::unordered_map<FolderId, Folder> folders_;
  std::uint64_t folders_made_ = 0;
  Downloads downloads_;
  WaitingQueue queue_;
  std::unordered_map<Fence, Slot> slots_;
  Resources free_;
  /// A moving average of how long attempts hold their slots.
  std::optional<Duration> typical_duration_;
  Attempts attempts_{effects_.actions};
};

}  // namespace dorami::exec
