#pragma once
#include "common/views.hpp"

/// What the API answers with when it is asked why, when and where. As in views.hpp, field names are the JSON keys.
namespace dorami {

enum class EventType : std::uint8_t {
  job_submitted,
  job_paused,
  job_resumed,
  job_changed,
  job_retried,
  job_succeeded,
  job_failed,
  job_cancelled,
  worker_joined,
  worker_away,
  worker_draining,
  worker_left,
  worker_lost,
  task_started,
  task_checkpointed,
  task_set_back,
  task_succeeded,
  task_failed,
  /// Events are missing here.
  gap,
};
BOOST_DESCRIBE_ENUM(EventType, job_submitted, job_paused, job_resumed, job_changed, job_retried, job_succeeded,
                    job_failed, job_cancelled, worker_joined, worker_away, worker_draining, worker_left, worker_lost,
                    task_started, task_checkpointed, task_set_back, task_succeeded, task_failed, gap)

struct Event {
  /// A cursor for what follows it.
  std::string id;
  WallTime at;
  EventType type = EventType::gap;
  std::optional<JobId> job;
  std::optional<std::string> step;
  std::optional<TaskIndex> index;
  std::optional<std::uint32_t> attempt;
  std::optional<std::string> worker;
  std::optional<std::string> detail;
};
DORAMI_FIELDS(Event, id, at, type, job, step, index, attempt, worker, detail)

/// Why a task has not started.
enum class Cause : std::uint8_t {
  disk_full,
  paused,
  recovering,
  needs,
  delay,
  backoff,
  key_limit,
  key_rate,
  retry_after,
  limit,
  no_worker,
  higher_priority,
  in_line,
  busy,
  doubted,
  nearer_soon,
  /// It is at a worker, or on its way there.
  sent,
  /// Nothing holds it back but a commit, or the next scheduling pass.
  imminent,
};
BOOST_DESCRIBE_ENUM(Cause, disk_full, paused, recovering, needs, delay, backoff, key_limit, key_rate, retry_after,
                    limit, no_worker, higher_priority, in_line, busy, doubted, nearer_soon, sent, imminent)

struct Reason {
  Cause cause = Cause::imminent;
  /// Null if it holds for the whole job.
  std::optional<std::string> step;
  std::string text;
};
DORAMI_FIELDS(Reason, cause, step, text)

/// Whether a worker could be given a task at the moment of a decision.
enum class Standing : std::uint8_t { chosen, free, busy, no_room, doubted };
BOOST_DESCRIBE_ENUM(Standing, chosen, free, busy, no_room, doubted)

struct CandidateView {
  /// Null once the coordinator has forgotten it.
  std::optional<std::string> worker;
  Standing standing = Standing::free;
  double wait_ms = 0;
  double travel_ms = 0;
  double run_ms = 0;
  /// Their sum: when the result would be back.
  double finish_ms = 0;
};
DORAMI_FIELDS(CandidateView, worker, standing, wait_ms, travel_ms, run_ms, finish_ms)

struct PlacementView {
  std::string step;
  /// Null for a task that has yet to be sent: the figures are then those of the step's next task, as of now.
  std::optional<WallTime> at;
  std::optional<std::uint32_t> attempt;
  /// The tasks that waited for the same workers.
  std::uint64_t backlog = 0;
  /// If not, `run_ms` is a guess.
  bool duration_known = false;
  /// Soonest first.
  std::vector<CandidateView> candidates;
};
DORAMI_FIELDS(PlacementView, step, at, attempt, backlog, duration_known, candidates)

struct Explanation {
  JobId job{};
  /// "step/index", or null for the whole job.
  std::optional<std::string> task;
  /// The task's.
  std::optional<TaskState> state;
  std::optional<Bytes> input;
  std::string summary;
  std::vector<Reason> reasons;
  /// Steps with waiting tasks that `reasons` leaves out.
  std::uint64_t more_steps = 0;
  std::vector<PlacementView> placements;
};
DORAMI_FIELDS(Explanation, job, task, state, input, summary, reasons, more_steps, placements)

struct StepStatus {
  std::string name;
  /// The start of it.
  std::string command;
  /// The first 100.
  std::vector<std::string> needs;
  std::uint64_t needs_count = 0;
  When when = When::succeeded;
  TaskCounts tasks;
};
DORAMI_FIELDS(StepStatus, name, command, needs, needs_count, when, tasks)

struct StepList {
  std::vector<StepStatus> items;
  std::optional<std::string> next;
  /// Of all the job's steps.
  std::uint64_t count = 0;
};
DORAMI_FIELDS(StepList, items, next, count)

enum class AttemptState : std::uint8_t { running, succeeded, failed, set_back };
BOOST_DESCRIBE_ENUM(AttemptState, running, succeeded, failed, set_back)

/// Times count from the job's submission, by the coordinator's clock.
struct AttemptView {
  std::string step;
  TaskIndex index = 0;
  std::uint32_t attempt = 0;
  std::string worker;
  AttemptState state = AttemptState::running;
  double sent_ms = 0;
  double started_ms = 0;
  /// When it stopped at its worker, and when the coordinator learnt of that. Both are now while it runs.
  double stopped_ms = 0;
  double ended_ms = 0;
  /// It began from a checkpoint.
  bool resumed = false;
  std::optional<std::string> error;
};
DORAMI_FIELDS(AttemptView, step, index, attempt, worker, state, sent_ms, started_ms, stopped_ms, ended_ms, resumed,
              error)

struct AttemptPage {
  /// Those that have ended, in that order.
  std::vector<AttemptView> items;
  std::optional<std::string> next;
  /// On the last page, the first 1,000 that run.
  std::vector<AttemptView> running;
  /// From the job's submission to its end, or to now.
  double age_ms = 0;
};
DORAMI_FIELDS(AttemptPage, items, next, running, age_ms)

struct ActivitySample {
  WallTime at;
  /// Since the sample before, in which so many tasks ended.
  double span_ms = 0;
  std::uint64_t succeeded = 0;
  std::uint64_t failed = 0;
  std::uint64_t waiting = 0;
  std::uint64_t running = 0;
};
DORAMI_FIELDS(ActivitySample, at, span_ms, succeeded, failed, waiting, running)

struct Activity {
  std::vector<ActivitySample> items;
  /// By worker, one for each of the last items. It is null where that worker had no link.
  std::map<std::string, std::vector<std::optional<double>>> rtt_ms;
  std::string next;
};
DORAMI_FIELDS(Activity, items, rtt_ms, next)

struct Ticket {
  std::string ticket;
};
DORAMI_FIELDS(Ticket, ticket)

/// To the microsecond.
constexpr double in_ms(Duration span) { return static_cast<double>(span.count()) / 1000; }

}  // namespace dorami
