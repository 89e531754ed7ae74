#pragma once
#include <deque>
#include <map>
#include <set>
#include <unordered_map>
#include <variant>
#include <vector>

#include "coordinator/core/core.hpp"
#include "coordinator/core/decisions.hpp"
#include "coordinator/core/fleet.hpp"

namespace dorami::core {

/// Lets a parked task wait for a worker again.
struct Release {
  TimePoint not_before{};
  TaskId task;
  /// Its job's floor, which tells a job from the same one after `retry`.
  Fence round{};
  auto operator<=>(const Release&) const = default;
};

/// Lets a step send its tasks.
struct ReleaseStep {
  TimePoint not_before{};
  JobId job{};
  StepIndex step = 0;
  Fence round{};
  auto operator<=>(const ReleaseStep&) const = default;
};

/// Lets tasks that were spawned or screened wait for a worker.
struct AdmitTasks {
  TaskId first;
  std::uint64_t count = 0;
};

struct AdmitWorker {
  LinkId link{};
};
struct OpenJob {
  JobId job{};
};
struct RetireJob {
  JobId job{};
};
struct EndRecovery {};

/// What may happen only once all that came before it is durable. These keep their order.
using AfterCommit = std::variant<Send, Release, ReleaseStep, AdmitTasks, AdmitWorker, OpenJob, RetireJob, EndRecovery>;

/// All that the core knows. The other files of this folder are functions over it.
struct State {
  Settings settings;
  TimePoint now;
  WallTime wall;
  Effects effects;

  // The next commit, and the one under way.
  Batch batch;
  std::set<JobId> unflushed;
  std::vector<Event> events;
  std::vector<AfterCommit> after_next_commit;
  std::vector<AfterCommit> after_this_commit;

  stored::Counters counters;
  Fence next_fence{};

  Fleet fleet;
  boost::unordered_flat_map<LinkId, WorkerId> links;
  /// Links that are closed at that time unless they belong to a worker.
  std::deque<std::pair<TimePoint, LinkId>> on_probation;
  /// Workers from before the restart that have neither reported nor timed out.
  std::set<WorkerId> awaited;
  bool recovering = false;
  /// When the last of them did.
  std::optional<TimePoint> recovered_at;
  /// After our own pause nobody expires before this, since their silence may be ours.
  TimePoint sheltered_until{};

  Profiles profiles;
  std::map<JobId, Job> jobs;
  /// They count against their job's limits for as long as they may run.
  std::map<JobId, std::map<Fence, StepIndex>> strays;
  std::set<Release> backoffs;
  std::set<ReleaseStep> delays;
  /// Steps that may want more of their inputs read.
  std::set<std::pair<JobId, StepIndex>> hungry;
  std::unordered_map<std::string, Key> keys;
  std::set<std::pair<TimePoint, Key*>> key_reviews;

  /// The jobs whose tasks make events.
  std::set<JobId> watched;
  Decisions decisions;

  std::uint64_t pass = 0;
  TimePoint wake_at = never;
  TimePoint last_send_at = TimePoint::min();
  TimePoint rebalance_at{};
  TimePoint sweep_at{};
  /// Set it to now when workers come or go, or anything else changes who is nearest to a target.
  TimePoint survey_at = never;

  /// Null once it has ended.
  [[nodiscard]] Job* live_job(JobId id);
  /// Takes consecutive fences, and returns the first.
  Fence take_fences(std::uint64_t count);
  void write_counters();
  void send(const Worker& worker, wire::ToWorker message);
  void send_after_commit(const Worker& worker, wire::ToWorker message);
  void inform(std::string text) { effects.notices.push_back({false, std::move(text)}); }
  void warn(std::string text) { effects.notices.push_back({true, std::move(text)}); }
};

}  // namespace dorami::core
