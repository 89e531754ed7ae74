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

/// With neither `inputs` nor `range`, a step is one task, and nothing is substituted in its command.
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

  [[nodiscard]] std::uint64_t task_count() const;
};
DORAMI_FIELDS(StepSpec, name, run, shell, inputs, range, env, cwd, priority, timeout, stall_timeout, retries, backoff,
              on_lost, limit, max_fails, region, labels, resources, max_output)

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

/// The numbers that one task of a range covers, both included.
struct Bounds {
  std::int64_t lo = 0;
  std::int64_t hi = 0;
};
Bounds bounds_of(const Range& range, TaskIndex index);
/// That task's input as text: "7", or "1..100" with a chunk.
std::string input_of(const Range& range, TaskIndex index);

}  // namespace dorami
