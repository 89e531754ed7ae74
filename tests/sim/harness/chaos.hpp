#pragma once
#include <cstdint>
#include <string_view>
#include <vector>

#include "tests/sim/harness/cluster.hpp"

/// Random runs. A new feature joins them with an option in workload.cpp, a row in `mishaps` or `requests`, and a check
/// in the Auditor.
namespace dorami::sim {

/// Builds a cluster from the seed, lets users and faults loose on it, and then demands that everything ends and is
/// cleared away. Throws if a promise or an invariant is broken. Returns a digest of all that happened.
std::uint64_t run_seed(std::uint64_t seed, bool tracing = false);

/// Something that may be done to a cluster at any moment.
struct Move {
  std::string_view name;
  /// How often it is drawn, beside the others of its list.
  std::uint32_t weight = 1;
  void (*make)(SimCluster&) = nullptr;
};

const std::vector<Move>& mishaps();
const std::vector<Move>& requests();

WorkerPlan random_worker(Random& random, std::size_t index);
/// Some worker of the cluster can run each of its steps.
JobPlan random_job(SimCluster& cluster);

}  // namespace dorami::sim
