#pragma once
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/fields.hpp"
#include "common/ids.hpp"
#include "common/limits.hpp"
#include "common/units.hpp"

namespace dorami {

using StringMap = std::map<std::string, std::string>;
using Resources = std::map<std::string, std::uint32_t>;

enum class OnLost : std::uint8_t { resume, fail };
BOOST_DESCRIBE_ENUM(OnLost, resume, fail)

/// When a step runs, once all that it needs have ended: if all of them succeeded, if any failed, or always. Otherwise
/// it is skipped. A step that was skipped after a failure passes that failure on; one that was skipped because nothing
/// failed passes on neither a failure nor a success.
enum class When : std::uint8_t { succeeded, failed, always };
BOOST_DESCRIBE_ENUM(When, succeeded, failed, always)

/// Whole numbers, both ends included. With a `chunk`, one task takes that many of them.
struct Range {
  std::int64_t from = 0;
  std::int64_t to = 0;
  std::optional<std::uint64_t> chunk;
};
DORAMI_FIELDS(Range, from, to, chunk)

/// A step's share of its job's input list, which is stored apart from the spec, in parts.
struct InputSlice {
  std::uint64_t first = 0;
  std::uint64_t count = 0;
};
DORAMI_FIELDS(InputSlice, first, count)

/// With neither `inputs` nor `range`, a step is one task, which has no input. Spawned tasks follow a step's own, from
/// index `task_count()` on, and always have one.
struct StepSpec {
  std::string name;
  /// An argument vector; with `shell`, words that are joined by spaces into one shell line.
  std::vector<std::string> run;
  bool shell = false;
  std::optional<InputSlice> inputs;
  std::optional<Range> range;
  StringMap env;
  /// Empty for the job's folder; a relative path starts there.
  std::string cwd;
  /// Added to the job's.
  std::int32_t priority = 0;
  std::optional<Duration> timeout;
  std::optional<Duration> stall_timeout;
  std::uint32_t retries = 0;
  Duration backoff = 1s;
  OnLost on_lost = OnLost::resume;
  /// Holds as well as the job's.
  std::optional<std::uint64_t> limit;
  std::optional<std::uint64_t> max_fails;
  std::string region;
  StringMap labels;
  Resources resources;
  std::uint64_t max_output = limits::default_output;

  /// The command is a warm process that serves many tasks. Nothing is substituted in it or appended to it but {date}.
  bool handler = false;
  /// Its inputs are JSON objects, as from CSV or JSON Lines, and {name} stands for a field. See common/inputs.hpp.
  bool records = false;
  /// What {date} stands for; with none it stays as it is. The coordinator fills in an empty one, at submission.
  std::optional<std::string> date;

  /// Distinct, and with no cycle.
  std::vector<StepIndex> needs;
  When when = When::succeeded;
  /// Of one task, until its command's duration has been learnt.
  std::optional<Duration> estimate;
  /// From the job's submission.
  Duration delay{};

  /// Templates over a task's input, or empty.
  std::string key;
  std::string dedup;
  /// For each value of `key`, across the cluster: the most at once, and the least time between two starts.
  std::optional<std::uint64_t> key_limit;
  std::optional<Duration> key_interval;
  /// Spawns into this step past these are dropped, and counted. The step's own tasks have depth 0, and count.
  std::optional<std::uint32_t> max_depth;
  std::optional<std::uint64_t> max_tasks;

  /// "host:port", or empty.
  std::string near;
  /// Globs, relative to the task's working folder, with placeholders.
  std::vector<std::string> collect;

  [[nodiscard]] std::uint64_t task_count() const;
};
DORAMI_FIELDS(StepSpec, name, run, shell, inputs, range, env, cwd, priority, timeout, stall_timeout, retries, backoff,
              on_lost, limit, max_fails, region, labels, resources, max_output, handler, records, date, needs, when,
              estimate, delay, key, dedup, key_limit, key_interval, max_depth, max_tasks, near, collect)

/// A shipped file. A job's files are stored end to end, in the order of its list, as one bundle.
struct FileSpec {
  /// Relative to the job's folder, with no "." or ".." in it. A path that ends in "/" is an empty folder.
  std::string path;
  std::uint64_t size = 0;
  /// In hex.
  std::string sha256;
  bool executable = false;
};
DORAMI_FIELDS(FileSpec, path, size, sha256, executable)

struct JobSpec {
  std::string name;
  std::int32_t priority = 0;
  std::optional<std::uint64_t> limit;
  std::optional<std::uint64_t> max_fails;
  std::vector<FileSpec> files;
  std::vector<StepSpec> steps;

  [[nodiscard]] std::uint64_t bundle_size() const;
  [[nodiscard]] std::uint64_t input_count() const;
};
DORAMI_FIELDS(JobSpec, name, priority, limit, max_fails, files, steps)

/// What a schedule does when its last job has not ended.
enum class Overlap : std::uint8_t { skip, queue, allow, replace };
BOOST_DESCRIBE_ENUM(Overlap, skip, queue, allow, replace)

struct ScheduleSpec {
  std::string cron;
  std::string tz = "UTC";
  Overlap overlap = Overlap::skip;
  /// Runs that were missed by no more than this are made up for.
  std::optional<Duration> catch_up;
};
DORAMI_FIELDS(ScheduleSpec, cron, tz, overlap, catch_up)

/// The numbers that one task of a range covers, both included.
struct Bounds {
  std::int64_t lo = 0;
  std::int64_t hi = 0;
};
Bounds bounds_of(const Range& range, TaskIndex index);
/// That task's input as text: "7", or "1..100" with a chunk.
std::string input_of(const Range& range, TaskIndex index);

}  // namespace dorami
