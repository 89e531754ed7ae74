#pragma once
#include <string>
#include <vector>

#include "common/files.hpp"
#include "tests/sim/harness/cluster.hpp"

/// Figures from the real cores in virtual time.
namespace dorami::sim {

struct Region {
  std::string name;
  /// From the coordinator's region.
  Duration rtt{};
};

/// `folder` holds workflows in WfFormat.
void report_workflows(const Path& folder, const std::vector<Region>& regions);
void report_mixed_fleet(const std::vector<Region>& regions);
void report_placement_cost();

/// Starts these workers, with a real machine's commit time, and waits until their links are measured.
void staff(SimCluster& cluster, const std::vector<WorkerPlan>& workers);

}  // namespace dorami::sim
