#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "common/spec.hpp"
#include "common/states.hpp"

/// What the store holds. keys.hpp says where each record lives.
namespace dorami::stored {

struct Counters {
  JobId next_job{};
  /// No fence has reached the epoch after next.
  std::uint32_t epoch = 0;
};
DORAMI_FIELDS(Counters, next_job, epoch)

struct Secret {
  std::string role;
  std::string secret;
  /// Set once it has been rotated.
  std::optional<WallTime> expires_at;
};
DORAMI_FIELDS(Secret, role, secret, expires_at)

struct Credentials {
  std::string authority_certificate;
  std::string authority_key;
  std::vector<std::string> names;
  std::vector<Secret> secrets;
};
DORAMI_FIELDS(Credentials, authority_certificate, authority_key, names, secrets)

/// A worker that has joined and has not been given up.
struct Member {
  std::string name;
  std::string identity;
  std::string boot;
  std::string region;
  /// Its attempts below this are from before it was last given up.
  Fence floor{};
};
DORAMI_FIELDS(Member, name, identity, boot, region, floor)

/// The part of a job that never changes.
struct Definition {
  JobSpec spec;
  /// The size of a typical input.
  std::uint64_t input_bytes = 0;
};
DORAMI_FIELDS(Definition, spec, input_bytes)

struct Summary {
  JobId id{};
  std::string name;
  JobState state = JobState::running;
  std::int32_t priority = 0;
  std::optional<std::uint64_t> limit;
  std::uint64_t total = 0;
  std::uint64_t succeeded = 0;
  std::uint64_t failed = 0;
  WallTime submitted_at;
  std::optional<WallTime> ended_at;
  /// Why it gave up.
  std::optional<std::string> reason;
  /// Attempts below this are from before its last `retry`.
  Fence floor{};
  /// The number of entries in its feed.
  std::uint64_t feed_size = 0;
  std::string idempotency_key;
  std::uint64_t skipped = 0;
  /// Inputs and spawns that became no task, and are not in `total`.
  std::uint64_t duplicates = 0;
  std::uint64_t capped = 0;
  /// Set by a user, in place of the steps' own; 0 is no limit.
  std::optional<std::uint64_t> key_limit;
  std::optional<Duration> key_interval;

  /// Tasks with no outcome: waiting or running, or cancelled once the job has ended.
  [[nodiscard]] std::uint64_t unended() const { return total - succeeded - failed - skipped; }
};
DORAMI_FIELDS(Summary, id, name, state, priority, limit, total, succeeded, failed, submitted_at, ended_at, reason,
              floor, feed_size, idempotency_key, skipped, duplicates, capped, key_limit, key_interval)

/// What has become of a step beyond its spec. Most steps have none.
struct StepRecord {
  std::uint64_t spawned = 0;
  std::uint64_t spawned_bytes = 0;
  /// With `dedup`: how many of its own inputs have been checked, and how many of those were duplicates.
  std::uint64_t screened = 0;
  std::uint64_t duplicates = 0;
  /// So are all of its tasks that have no outcome.
  bool skipped = false;
  /// A step that needs it has begun or is skipped, so it takes no more tasks.
  bool sealed = false;
};
DORAMI_FIELDS(StepRecord, spawned, spawned_bytes, screened, duplicates, skipped, sealed)

/// What an idempotency key stands for.
struct Receipt {
  JobId job{};
  std::string body_sha256;
};
DORAMI_FIELDS(Receipt, job, body_sha256)

/// Rows under a job id that no job owns: an upload, or what is left of a removed job.
struct Draft {
  WallTime expires_at;
};
DORAMI_FIELDS(Draft, expires_at)

struct Interval {
  std::uint64_t first = 0;
  std::uint64_t count = 0;

  [[nodiscard]] std::uint64_t end() const { return first + count; }
};
DORAMI_FIELDS(Interval, first, count)

/// Which tasks have ended, of one page of a step. A result counts only if its task is listed here.
struct Outcomes {
  static constexpr std::uint64_t page_size = 4096;

  std::vector<Interval> succeeded;
  std::vector<Interval> failed;
  /// Indexes that are no task, because of `dedup`.
  std::vector<Interval> duplicates;
};
DORAMI_FIELDS(Outcomes, succeeded, failed, duplicates)

/// The first `size` bytes of one attempt's stored stream.
struct Segment {
  Fence fence{};
  std::uint64_t size = 0;
};
DORAMI_FIELDS(Segment, fence, size)

/// Kept only for a task with more of a past than one successful attempt.
struct History {
  /// Those that started and have ended.
  std::uint32_t attempts = 0;
  std::uint32_t failures = 0;
  /// Since the last checkpoint.
  std::uint32_t losses = 0;
  /// Attempts below this, but for `holder`, began from an older history.
  Fence floor{};
  std::optional<Fence> holder;
  /// Where `holder` runs; empty once that worker is lost.
  std::string worker;
  bool has_checkpoint = false;
  /// The output that the checkpoint covers.
  std::vector<Segment> kept;
  std::optional<WallTime> retry_at;
  /// Set if the task itself asked for that wait, which then holds back its whole key.
  std::optional<Duration> retry_after;
  std::optional<std::string> key;
  /// How many inputs that attempt had spawned by its last checkpoint.
  Fence spawner{};
  std::uint64_t spawned = 0;
};
DORAMI_FIELDS(History, attempts, failures, losses, floor, holder, worker, has_checkpoint, kept, retry_at, retry_after,
              key, spawner, spawned)

inline std::uint64_t size_of(const std::vector<Segment>& segments) {
  std::uint64_t size = 0;
  for (const Segment& segment : segments) size += segment.size;
  return size;
}

/// A whole stream: stored segments, then bytes that came with the result.
struct Content {
  std::vector<Segment> segments;
  std::string tail;

  [[nodiscard]] std::uint64_t size() const { return size_of(segments) + tail.size(); }
};
DORAMI_FIELDS(Content, segments, tail)

/// When things happened to an attempt, from its job's submission and by the coordinator's clock.
struct Timing {
  Duration sent{};
  Duration started{};
  /// When the coordinator learnt of its end.
  Duration ended{};
  /// It began from a checkpoint.
  bool resumed = false;
};
DORAMI_FIELDS(Timing, sent, started, ended, resumed)

struct Result {
  TaskIndex index = 0;
  Ending ending = Ending::exited;
  std::int32_t exit_code = 0;
  std::uint32_t attempts = 0;
  std::string worker;
  Duration took{};
  Content output;
  Content log;
  std::string error;
  Content files;
  Timing timing;

  [[nodiscard]] bool succeeded() const { return ending == Ending::exited && exit_code == 0; }
};
DORAMI_FIELDS(Result, index, ending, exit_code, attempts, worker, took, output, log, error, files, timing)

/// The results that one commit brought to one page of a step. A task's last one holds.
struct Results {
  static constexpr std::uint64_t page_size = 256;

  std::vector<Result> items;
};
DORAMI_FIELDS(Results, items)

struct ResultsEntry {
  StepIndex step = 0;
  std::uint64_t page = 0;
};
DORAMI_FIELDS(ResultsEntry, step, page)

struct PieceEntry {
  StepIndex step = 0;
  TaskIndex index = 0;
  std::uint32_t attempt = 0;
  Fence fence{};
  Stream stream = Stream::output;
  Interval bytes;
  /// What earlier attempts left of the stream, which users' offsets include.
  std::uint64_t base = 0;
};
DORAMI_FIELDS(PieceEntry, step, index, attempt, fence, stream, bytes, base)

struct SetbackEntry {
  StepIndex step = 0;
  TaskIndex index = 0;
  std::uint32_t attempt = 0;
  std::string worker;
  std::string error;
  Timing timing;
};
DORAMI_FIELDS(SetbackEntry, step, index, attempt, worker, error, timing)

using FeedEntry = std::variant<ResultsEntry, PieceEntry, SetbackEntry>;

}  // namespace dorami::stored
