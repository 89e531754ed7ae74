#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "common/spec.hpp"
#include "common/states.hpp"

/// What a worker and a coordinator say to each other. A frame is a run of encoded messages. Ping and Pong may overtake
/// other frames; all else keeps its order.
///
/// Piece, Spawn, Checkpoint and Finished are durable reports: the worker keeps each until an Ack covers it or its
/// attempt is dropped. After each Welcome it sends the kept ones again, unchanged and in order.
namespace dorami::wire {

/// The WebSocket's path. It holds the protocol version, so peers that differ learn it before the first frame.
inline constexpr std::string_view link_path = "/v1/link/1";

// From the worker.

/// An attempt that has started, and whose Finished has not been acknowledged.
struct Held {
  Fence fence{};
  TaskId task;
  std::uint32_t attempt = 1;
  Duration age{};
  /// As in its Assign.
  std::optional<std::string> key;
};
DORAMI_FIELDS(Held, fence, task, attempt, age, key)

/// The first message of a link. A worker forgets its unstarted attempts when a link ends, so what is not in `held` is
/// not there. It sends nothing else but Pong until Welcome.
struct Hello {
  std::string name;
  /// Kept in the worker's data folder: a worker that comes back with it replaces the old one.
  std::string identity;
  /// New in each process.
  std::string boot;
  std::string region;
  std::uint32_t slots = 1;
  StringMap labels;
  Resources resources;
  std::string version;
  bool draining = false;
  std::vector<Held> held;
  /// The jobs that it has not been told to forget.
  std::vector<JobId> jobs;
};
DORAMI_FIELDS(Hello, name, identity, boot, region, slots, labels, resources, version, draining, held, jobs)

struct Pong {
  std::uint64_t serial = 0;
};
DORAMI_FIELDS(Pong, serial)

/// May be left out when the attempt's Finished goes in the same frame.
struct Started {
  Fence fence{};
  /// How long before this was sent.
  Duration ago{};
};
DORAMI_FIELDS(Started, fence, ago)

/// From 1 to limits::piece bytes. Each stream of each attempt counts from 0.
struct Piece {
  Fence fence{};
  Stream stream = Stream::output;
  std::uint64_t offset = 0;
  std::string bytes;
};
DORAMI_FIELDS(Piece, fence, stream, offset, bytes)

/// Inputs for new tasks. The coordinator holds them in memory, and commits them with the attempt's next Checkpoint or
/// its success. So the worker keeps them to itself until then, sends them just before that report with no Mark in
/// between, and drops them if the attempt fails.
struct Spawn {
  Fence fence{};
  /// Empty for the task's own.
  std::string step;
  /// The spawning task's, from its Assign.
  std::uint32_t depth = 0;
  /// How many inputs the attempt spawned before these, so that those sent again on a new link count once.
  std::uint64_t offset = 0;
  /// Tagged, as common/inputs.hpp says. Each has at most limits::input bytes and no NUL; all have about limits::piece.
  std::vector<std::string> inputs;
};
DORAMI_FIELDS(Spawn, fence, step, depth, offset, inputs)

/// Follows Pieces that hold exactly the first `output_size` bytes of this attempt's output. It is saved if an Ack
/// covers it before a Drop names its attempt.
struct Checkpoint {
  Fence fence{};
  std::uint64_t output_size = 0;
  std::string bytes;
};
DORAMI_FIELDS(Checkpoint, fence, output_size, bytes)

struct Progress {
  Fence fence{};
  std::uint64_t done = 0;
  std::uint64_t total = 0;
};
DORAMI_FIELDS(Progress, fence, done, total)

/// The end of one stream: what no Piece has carried, at most limits::inline_output bytes, after `offset` that did.
struct Tail {
  std::uint64_t offset = 0;
  std::string bytes;

  [[nodiscard]] std::uint64_t end() const { return offset + bytes.size(); }
};
DORAMI_FIELDS(Tail, offset, bytes)

/// Ends every attempt that started, a dropped one too, once its processes are gone.
struct Finished {
  Fence fence{};
  Ending ending = Ending::exited;
  /// As a shell reports it: 128+N after signal N, and 127 or 126 for a program that is missing or can't be run.
  std::int32_t exit_code = 0;
  /// Empty for a success.
  std::string error;
  /// How long it held its slot, or its place in a handler. Waiting behind other tasks in a handler does not count.
  Duration took{};
  Tail output;
  Tail log;
  Tail files;
  /// With a failure: try again after this, hold back the task's whole key meanwhile, and spend no retry.
  std::optional<Duration> retry_after;

  [[nodiscard]] bool succeeded() const { return ending == Ending::exited && exit_code == 0; }
};
DORAMI_FIELDS(Finished, fence, ending, exit_code, error, took, output, log, files, retry_after)

/// Ends attempts that never started: recalled, dropped, or given up by a drain.
struct Returned {
  std::vector<Fence> fences;
};
DORAMI_FIELDS(Returned, fences)

/// Asks for an Ack of the durable reports before it. Serials rise.
struct Mark {
  std::uint64_t serial = 0;
};
DORAMI_FIELDS(Mark, serial)

/// Asks for up to limits::piece bytes of a job's bundle. A job that is gone gets no answer but its Forget.
struct Fetch {
  JobId job{};
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};
DORAMI_FIELDS(Fetch, job, offset, size)

/// It takes nothing new.
struct Draining {};
BOOST_DESCRIBE_STRUCT(Draining, (), ())

/// It holds nothing, and is about to exit. The coordinator answers by closing the link.
struct Goodbye {};
BOOST_DESCRIBE_STRUCT(Goodbye, (), ())

/// One process of this step's handler runs so many tasks at the same time. Sent once on each link, when it is known and
/// is more than 1.
struct Concurrency {
  JobId job{};
  StepIndex step = 0;
  std::uint32_t tasks = 1;
};
DORAMI_FIELDS(Concurrency, job, step, tasks)

/// Answers a Probe with the least of a few TCP connects, or with why none succeeded, within 3 seconds.
struct Probed {
  std::string target;
  std::optional<Duration> took;
  std::string error;
};
DORAMI_FIELDS(Probed, target, took, error)

/// A place in the outputs of a step.
struct OutputCursor {
  TaskIndex index = 0;
  std::uint64_t offset = 0;
};
DORAMI_FIELDS(OutputCursor, index, offset)

/// Asks for the outputs of a step that this attempt's step needs. Ask again on a new link if no answer has come.
struct ReadOutputs {
  std::uint64_t request = 0;
  Fence fence{};
  std::string step;
  OutputCursor from;
};
DORAMI_FIELDS(ReadOutputs, request, fence, step, from)

using FromWorker = std::variant<Hello, Pong, Started, Piece, Checkpoint, Progress, Finished, Returned, Mark, Fetch,
                                Draining, Goodbye, Spawn, Concurrency, Probed, ReadOutputs>;

// From the coordinator.

/// Answers Hello. Held attempts that are not in `dropped` are adopted.
struct Welcome {
  Duration worker_timeout{};
  std::vector<Fence> dropped;
  std::vector<JobId> forgotten;
};
DORAMI_FIELDS(Welcome, worker_timeout, dropped, forgotten)

/// Answers a Hello that will never be accepted as it is. The worker exits with this reason.
struct Refusal {
  std::string reason;
};
DORAMI_FIELDS(Refusal, reason)

/// Answered at once, also before Welcome. One comes at least every sixth of the worker timeout.
struct Ping {
  std::uint64_t serial = 0;
};
DORAMI_FIELDS(Ping, serial)

/// Comes before a job's first StepOrder on each link. A worker that already has the job keeps its folder.
struct JobOrder {
  JobId job{};
  std::vector<FileSpec> files;
};
DORAMI_FIELDS(JobOrder, job, files)

/// Comes before a step's first Assign on each link.
struct StepOrder {
  JobId job{};
  StepIndex step = 0;
  StepSpec spec;
  /// Set when a failure may end the job. After one, the worker starts no more of that job until the failure is
  /// acknowledged: by then any Drop has come.
  bool may_give_up = false;
};
DORAMI_FIELDS(StepOrder, job, step, spec, may_give_up)

/// A run of `count` consecutive tasks, with consecutive fences.
struct Assign {
  TaskId first;
  Fence fence{};
  std::uint32_t count = 1;
  std::uint32_t attempt = 1;
  /// The job's and the step's together.
  std::int32_t priority = 0;
  /// Levels gained by waiting, on top of `priority`.
  std::int32_t boost = 0;
  /// One for each task, if the step has `inputs` or the tasks were spawned.
  std::vector<std::string> inputs;
  /// Only in a run of one.
  std::optional<std::string> checkpoint;
  /// Output that the checkpoint kept, which counts towards `max_output`.
  std::uint64_t kept_output = 0;
  /// How many spawns led to these tasks.
  std::uint32_t depth = 0;
  /// Only in a run of one. With `key_interval`, the worker starts no two tasks of one key closer together than that.
  std::optional<std::string> key;
  std::optional<Duration> key_interval;
  /// The longest path from these tasks to the job's end. Of equal priority and boost in one job, the longer goes first.
  Duration path{};
};
DORAMI_FIELDS(Assign, first, fence, count, attempt, priority, boost, inputs, checkpoint, kept_output, depth, key,
              key_interval, path)

/// Give these back, if they have not started.
struct Recall {
  std::vector<Fence> fences;
};
DORAMI_FIELDS(Recall, fences)

/// These are cancelled or superseded: stop them, fail their checkpoints and discard their kept reports.
struct Drop {
  std::vector<Fence> fences;
};
DORAMI_FIELDS(Drop, fences)

/// The job's priority is now this. Its waiting attempts get it, plus their step's.
struct Reprioritise {
  JobId job{};
  std::int32_t priority = 0;
};
DORAMI_FIELDS(Reprioritise, job, priority)

/// The job has ended: remove its folder once no attempt uses it. A later JobOrder, after a retry, starts it afresh.
struct Forget {
  JobId job{};
};
DORAMI_FIELDS(Forget, job)

/// All that came before that Mark is on stable storage, or was refused by an earlier Drop.
struct Ack {
  std::uint64_t serial = 0;
};
DORAMI_FIELDS(Ack, serial)

/// Answers a Fetch in full.
struct FileData {
  JobId job{};
  std::uint64_t offset = 0;
  std::string bytes;
};
DORAMI_FIELDS(FileData, job, offset, bytes)

/// Drain and exit. With no `grace`, the worker uses its own.
struct Drain {
  std::optional<Duration> grace;
};
DORAMI_FIELDS(Drain, grace)

/// Time a TCP connect to this "host:port".
struct Probe {
  std::string target;
};
DORAMI_FIELDS(Probe, target)

/// Answers ReadOutputs with the next bytes of the outputs of that step's succeeded tasks, in index order. A handler's
/// output is followed by a newline. The bytes may be few or none and still have a `next`.
struct Outputs {
  std::uint64_t request = 0;
  std::string bytes;
  std::optional<OutputCursor> next;
  /// If it is not empty, the call fails with it.
  std::string error;
};
DORAMI_FIELDS(Outputs, request, bytes, next, error)

using ToWorker = std::variant<Welcome, Refusal, Ping, JobOrder, StepOrder, Assign, Recall, Drop, Reprioritise, Forget,
                              Ack, FileData, Drain, Probe, Outputs>;

}  // namespace dorami::wire
