#pragma once
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "common/files.hpp"
#include "common/net/address.hpp"
#include "common/net/token.hpp"
#include "common/spec.hpp"

namespace dorami {

struct WorkerOptions {
  std::vector<net::Url> join;
  /// Asked before each connection, so that a rotated token file needs no restart.
  std::function<net::Token()> token;
  /// Empty for the host name.
  std::string name;
  std::string region = "default";
  /// 0 for the CPU allowance.
  std::uint32_t slots = 0;
  /// Empty for a folder under state_folder(), named after the worker.
  Path data;
  StringMap labels;
  Resources resources;
  /// How long a drain lets tasks run on.
  Duration grace = 30s;
  std::uint64_t cache_size = 10 * GiB;
  /// The user that tasks run as, or empty for the worker's own.
  std::string run_as;
  /// If not empty, a file that gets a line of JSON for each change of a task's state.
  Path trace;
};

/// Runs a worker and its guardian until it has drained, and returns the exit code. It forks, so call it before any
/// thread or Loop exists. Throws Error if it can't start, or is refused.
int run_worker(const WorkerOptions& options);

/// Whether a worker runs in `data` and is joined to a coordinator right now. Empty if that is no worker's folder.
std::optional<bool> worker_is_joined(const Path& data);

}  // namespace dorami
