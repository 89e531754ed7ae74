#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/spec.hpp"
#include "common/states.hpp"

/// What the HTTP API answers with, and the CLI's --json prints. Field names are the JSON keys; an empty optional is
/// null.
namespace dorami {

/// Any bytes. In JSON a field `x` of this type is the text "x" when it is UTF-8, and otherwise "x_base64".
struct Bytes {
  std::string value;
  /// `value` is one line of valid JSON, and "x" is that value itself. A reader sets it for any "x" but text and null,
  /// and for the `output` of a result whose `handler` is true.
  bool is_json = false;
};

struct TaskCounts {
  std::uint64_t total = 0;
  std::uint64_t waiting = 0;
  std::uint64_t running = 0;
  std::uint64_t succeeded = 0;
  std::uint64_t failed = 0;
  std::uint64_t cancelled = 0;
  std::uint64_t skipped = 0;
  /// Inputs and spawns that became no task, and are not in `total`: by `dedup`, and by `max_depth` or `max_tasks`.
  std::uint64_t duplicates = 0;
  std::uint64_t capped = 0;
};
DORAMI_FIELDS(TaskCounts, total, waiting, running, succeeded, failed, cancelled, skipped, duplicates, capped)

/// What a task last told `dorami progress`.
struct TaskProgress {
  std::uint64_t done = 0;
  std::uint64_t total = 0;
};
DORAMI_FIELDS(TaskProgress, done, total)

struct RunningTask {
  std::string step;
  TaskIndex index = 0;
  std::uint32_t attempt = 0;
  std::string worker;
  double running_ms = 0;
  std::optional<TaskProgress> progress;
};
DORAMI_FIELDS(RunningTask, step, index, attempt, worker, running_ms, progress)

struct JobStatus {
  JobId id{};
  std::string name;
  JobState state = JobState::running;
  std::int32_t priority = 0;
  std::optional<std::uint64_t> limit;
  TaskCounts tasks;
  WallTime submitted_at;
  std::optional<WallTime> ended_at;
  /// Why its tasks can't start, or why it gave up.
  std::optional<std::string> reason;
  /// Summed over the running tasks that report it.
  std::optional<TaskProgress> progress;
  /// The first 100 running tasks; filled by `GET /v1/jobs/{id}` alone.
  std::vector<RunningTask> active;
};
DORAMI_FIELDS(JobStatus, id, name, state, priority, limit, tasks, submitted_at, ended_at, reason, progress, active)

struct TaskResult {
  std::string step;
  TaskIndex index = 0;
  std::optional<Bytes> input;
  TaskState state = TaskState::succeeded;
  std::optional<Ending> ending;
  /// 128+N after signal N; 127 or 126 when the program is missing or can't be run.
  std::optional<std::int32_t> exit_code;
  std::uint32_t attempts = 0;
  std::optional<std::string> worker;
  double duration_ms = 0;
  /// Its output is JSON, on one line and with no newline after it.
  bool handler = false;
  /// Null past limits::piece bytes: then read it from the task's own `output` route.
  std::optional<Bytes> output;
  std::uint64_t output_size = 0;
  /// The last attempt's log. Null in the same way.
  std::optional<Bytes> log;
  std::uint64_t log_size = 0;
  std::optional<std::string> error;
  /// Of what it collected. Read that from the task's own `files` route.
  std::uint64_t files_size = 0;
};
DORAMI_FIELDS(TaskResult, step, index, input, state, ending, exit_code, attempts, worker, duration_ms, handler, output,
              output_size, log, log_size, error, files_size)

/// Part of what one attempt wrote. After a reconnect a piece may come twice, with the same fence and offset.
struct StreamPiece {
  std::string step;
  TaskIndex index = 0;
  std::uint32_t attempt = 0;
  /// In decimal, since it does not fit a JSON number.
  std::string fence;
  Stream stream = Stream::output;
  /// A log starts at 0 in each attempt. Output starts after what the task's last checkpoint kept.
  std::uint64_t offset = 0;
  Bytes data;
};
DORAMI_FIELDS(StreamPiece, step, index, attempt, fence, stream, offset, data)

/// An attempt that ended with the task still to do.
struct Setback {
  std::string step;
  TaskIndex index = 0;
  std::uint32_t attempt = 0;
  std::string worker;
  std::string error;
};
DORAMI_FIELDS(Setback, step, index, attempt, worker, error)

/// One entry of a job's feed. Exactly one field is set.
struct FeedItem {
  std::optional<TaskResult> result;
  std::optional<StreamPiece> piece;
  std::optional<Setback> setback;
};
DORAMI_FIELDS(FeedItem, result, piece, setback)

struct WorkerStatus {
  std::string name;
  std::string region;
  WorkerState state = WorkerState::ready;
  std::uint32_t slots = 0;
  std::uint32_t running = 0;
  /// Sent to it and not yet started.
  std::uint32_t queued = 0;
  std::optional<double> rtt_ms;
  StringMap labels;
  Resources resources;
  std::string version;
  /// Why it is not `ready`.
  std::optional<std::string> reason;
};
DORAMI_FIELDS(WorkerStatus, name, region, state, slots, running, queued, rtt_ms, labels, resources, version, reason)

struct JobList {
  std::vector<JobStatus> items;
  std::optional<std::string> next;
};
DORAMI_FIELDS(JobList, items, next)

struct WorkerList {
  std::vector<WorkerStatus> items;
  std::optional<std::string> next;
};
DORAMI_FIELDS(WorkerList, items, next)

struct ResultPage {
  std::vector<TaskResult> items;
  std::optional<std::string> next;
  JobStatus job;
};
DORAMI_FIELDS(ResultPage, items, next, job)

/// What `POST /v1/jobs?wait=true` adds to the job's status.
struct FirstResults {
  std::vector<TaskResult> results;
  std::optional<std::string> next;
};
DORAMI_FIELDS(FirstResults, results, next)

struct FeedPage {
  std::vector<FeedItem> items;
  /// Null once the job has ended and nothing is left.
  std::optional<std::string> next;
  JobStatus job;
};
DORAMI_FIELDS(FeedPage, items, next, job)

/// The answer to a submit, and to the start of an upload.
struct Created {
  JobId id{};
};
DORAMI_FIELDS(Created, id)

/// The body of `PATCH /v1/jobs/{id}`. A `limit` of 0 lifts the limit.
struct JobChange {
  std::optional<std::int32_t> priority;
  std::optional<std::uint64_t> limit;
  /// For all steps that have a key; 0 lifts them too. In JSON the second is `key_rate`.
  std::optional<std::uint64_t> key_limit;
  std::optional<Duration> key_interval;
};
DORAMI_FIELDS(JobChange, priority, limit, key_limit, key_interval)

struct ScheduleStatus {
  std::string name;
  std::string cron;
  std::string tz;
  Overlap overlap = Overlap::skip;
  bool paused = false;
  std::optional<WallTime> next_at;
  std::optional<WallTime> last_at;
  std::optional<JobId> last_job;
};
DORAMI_FIELDS(ScheduleStatus, name, cron, tz, overlap, paused, next_at, last_at, last_job)

struct ScheduleList {
  std::vector<ScheduleStatus> items;
  std::optional<std::string> next;
};
DORAMI_FIELDS(ScheduleList, items, next)

struct RotatedToken {
  std::string role;
  std::string token;
};
DORAMI_FIELDS(RotatedToken, role, token)

/// RFC 9457.
struct Problem {
  std::string title;
  std::uint32_t status = 0;
  std::string detail;
  std::optional<std::string> field;
};
DORAMI_FIELDS(Problem, title, status, detail, field)

}  // namespace dorami
