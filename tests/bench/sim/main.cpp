#include <fmt/core.h>

#include <algorithm>

#include "common/text.hpp"
#include "tests/bench/sim/figures.hpp"

namespace dorami::sim {
namespace {

/// The row of us-east-1 in a matrix of round trips in ms, nearest first.
std::vector<Region> read_regions(const Path& matrix) {
  const std::string text = read_file(matrix, MiB);
  const auto rows = split(text, '\n');
  const auto names = split(rows.at(0), ',');
  const auto row = std::ranges::find_if(rows, [](std::string_view any) { return any.starts_with("us-east-1,"); });
  if (row == rows.end()) throw Error(Fault::bad_input, matrix.string() + " has no row for us-east-1");
  const auto cells = split(*row, ',');
  std::vector<Region> regions;
  for (std::size_t column = 1; column < cells.size(); ++column) {
    regions.push_back({std::string(names.at(column)), scaled(1ms, std::stod(std::string(cells[column])))});
  }
  std::ranges::sort(regions, {}, &Region::rtt);
  return regions;
}

}  // namespace

void staff(SimCluster& cluster, const std::vector<WorkerPlan>& workers) {
  cluster.coordinator.commit_time = 500us;
  cluster.coordinator.start();
  for (const WorkerPlan& plan : workers) cluster.add(plan);
  cluster.pass(5s);
}

}  // namespace dorami::sim

int main(int count, char** arguments) try {
  using namespace dorami::sim;
  if (count > 1) {
    const std::vector<Region> regions = read_regions(arguments[1]);
    if (count > 2) report_workflows(arguments[2], regions);
    report_mixed_fleet(regions);
  } else {
    std::puts("For more figures: sim_figures RTT-MATRIX.csv [WORKFLOW-FOLDER]");
  }
  report_placement_cost();
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
