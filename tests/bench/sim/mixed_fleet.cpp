#include <fmt/core.h>

#include <algorithm>
#include <numbers>

#include "tests/bench/sim/figures.hpp"

namespace dorami::sim {
namespace {

struct Arrival {
  Duration at{};
  Duration lasts{};
};

/// Log-normal with a median of 50 ms: the mean is 82 ms, and one in a hundred takes over half a second.
Duration heavy_tailed(Random& random) {
  const double normal = std::sqrt(-2 * std::log(1 - random.unit())) * std::cos(2 * std::numbers::pi * random.unit());
  return scaled(50ms, std::exp(normal));
}

/// Half of the tasks come alone, and half in bursts of 50.
std::vector<Arrival> draw_arrivals(Random& random, double per_second) {
  std::vector<Arrival> arrivals;
  for (Duration at{}; at < 30s; at += random.exponential(scaled(1s, 100.0 / 51 / per_second))) {
    for (int left = random.chance(1.0 / 51) ? 50 : 1; left > 0; --left) arrivals.push_back({at, heavy_tailed(random)});
  }
  return arrivals;
}

/// Gives each task in turn the slot from which its result is back soonest, knowing every duration.
double greedy_mean(const std::vector<Arrival>& arrivals, const std::vector<WorkerPlan>& workers) {
  std::vector<std::pair<const WorkerPlan*, Duration>> slots;
  for (const WorkerPlan& worker : workers) slots.insert(slots.end(), worker.self.slots, {&worker, {}});
  double sum = 0;
  for (const Arrival& task : arrivals) {
    const auto back_at = [&](const auto& slot) {
      return std::max(slot.second, task.at) + scaled(task.lasts, slot.first->slowness) + slot.first->round_trip;
    };
    auto& slot = *std::ranges::min_element(slots, {}, back_at);
    sum += seconds(back_at(slot) - task.at);
    slot.second = back_at(slot) - slot.first->round_trip;
  }
  return sum / static_cast<double>(arrivals.size());
}

double actual_mean(SimCluster& cluster, const std::vector<Arrival>& arrivals) {
  const TimePoint began = cluster.now();
  std::vector<JobView> jobs;
  for (const Arrival& task : arrivals) {
    if (began + task.at > cluster.now()) cluster.pass(began + task.at - cluster.now());
    JobPlan plan = step();
    plan.programs.front().lasts = task.lasts;
    jobs.push_back(cluster.submit(std::move(plan)));
  }
  double sum = 0;
  for (const JobView& job : jobs) {
    cluster.wait_for(job);
    sum += seconds(job.latency());
  }
  return sum / static_cast<double>(jobs.size());
}

}  // namespace

void report_mixed_fleet(const std::vector<Region>& regions) {
  fmt::print("Mean latency on {} regions of 4 slots, at unequal speeds, with heavy tails and bursts\n", regions.size());
  for (const double load : {0.1, 0.3, 0.5, 0.7}) {
    double actual = 0;
    double greedy = 0;
    constexpr int seeds = 10;
    for (std::uint64_t seed = 1; seed <= seeds; ++seed) {
      Random random(seed);
      std::vector<WorkerPlan> workers;
      double capacity = 0;
      for (const Region& region : regions) {
        workers.push_back(worker(region.name).rtt(region.rtt).slots(4).slower_by(random.one_of({0.5, 1.0, 2.0})));
        capacity += 4 / (0.0824 * workers.back().slowness);
      }
      SimCluster cluster(seed);
      staff(cluster, workers);
      const std::vector<Arrival> arrivals = draw_arrivals(random, load * capacity);
      actual += actual_mean(cluster, arrivals) * 1000 / seeds;
      greedy += greedy_mean(arrivals, workers) * 1000 / seeds;
    }
    fmt::print("at {:.0f}% load: {:.1f} ms, greedy {:.1f} ms, ratio {:.3f}\n", 100 * load, actual, greedy,
               actual / greedy);
  }
}

}  // namespace dorami::sim
