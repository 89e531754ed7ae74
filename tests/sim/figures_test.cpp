#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "tests/sim/harness/cluster.hpp"
#include "tests/support/catch.hpp"

/// Placement's headline figures, in virtual time. DORAMI_SIM_FIGURES=1 prints them.
namespace dorami::sim {
namespace {

double in_ms(Duration span) { return seconds(span) * 1000; }

double figure(std::string_view name, double value) {
  if (std::getenv("DORAMI_SIM_FIGURES") != nullptr) fmt::print("{:<50} {:.3f}\n", name, value);
  return value;
}

/// Three workers of 4 slots at 2, 80 and 200 ms, with tasks of 20 ms.
struct Regions : SimCluster {
  Regions()
      : SimCluster{worker("near").rtt(2ms).slots(4), worker("middle").rtt(80ms).slots(4),
                   worker("far").rtt(200ms).slots(4)} {}

  /// What a real machine adds: fsync, process starts, and uneven links and event loops.
  void add_overheads() {
    coordinator.commit_time = 500us;
    coordinator.commit_spread = 1ms;
    world.burst = 200us;
    for (WorkerHost& host : workers) host.route.jitter = 500us;
    task.lasting(21ms, 2ms);
  }

  /// Sorted latencies in ms, of jobs of one task that arrive at random.
  std::vector<double> poisson(int per_second, Duration span) {
    std::vector<JobView> jobs;
    for (const TimePoint end = now() + span; now() < end; pass(world.random.exponential(Duration{1s} / per_second))) {
      jobs.push_back(submit(task));
    }
    std::vector<double> latencies;
    for (const JobView& job : jobs) {
      wait_for(job);
      latencies.push_back(in_ms(job.latency()));
    }
    std::ranges::sort(latencies);
    return latencies;
  }

  /// A batch's makespan over the T that solves: the sum of slots x max(0, T - rtt) is the total work.
  double batch(std::int64_t tasks) {
    const JobView job = run(StepPlan(task).tasks(tasks));
    double work = 0;
    for (const AttemptRecord* attempt : job.starts()) work += in_ms(attempt->took);
    double slots = 0;
    double bound = work;
    for (const WorkerHost& host : workers) {
      slots += host.plan.self.slots;
      work += host.plan.self.slots * in_ms(host.route.rtt);
      bound = std::min(bound, work / slots);
    }
    return in_ms(job.latency()) / bound;
  }

  StepPlan task = step().lasting(20ms);
};

double mean(const std::vector<double>& values) {
  double sum = 0;
  for (const double value : values) sum += value;
  return sum / static_cast<double>(values.size());
}

TEST_CASE("steady arrivals spill to farther workers before near queues grow", "[figures]") {
  const auto [rate, most_ms] = GENERATE(table<int, double>({{100, 25}, {300, 60}, {500, 112}}));
  Regions cluster;
  cluster.warm_up(cluster.task);
  CHECK(figure(fmt::format("ideal: mean ms at {}/s", rate), mean(cluster.poisson(rate, 10s))) <= most_ms);
}

TEST_CASE("a batch ends close to its bound", "[figures]") {
  Regions cluster;
  cluster.warm_up(cluster.task);
  CHECK(figure("ideal: batch of 40", cluster.batch(40)) <= 1.04);
  cluster.pass(5s);
  CHECK(figure("ideal: batch of 3,000", cluster.batch(3000)) <= 1.015);
}

TEST_CASE("with overheads, light load stays near and pays little more than the trip", "[figures]") {
  Regions cluster;
  cluster.add_overheads();
  std::vector<double> latencies;
  std::uint64_t near = 0;
  for (int i = 0; i < 200; ++i) {
    const JobView job = cluster.run(cluster.task);
    latencies.push_back(in_ms(job.latency()));
    near += job.tasks_on("near");
  }
  std::ranges::sort(latencies);
  const double median = figure("one at a time: median ms", latencies[100]);
  CHECK(figure("one at a time: near, of 200", static_cast<double>(near)) == 200);
  CHECK(median <= 2 + 22 + 5);

  latencies = cluster.poisson(100, 10s);
  CHECK(figure("100/s: mean over that median", mean(latencies) / median) <= 1.25);
  CHECK(figure("100/s: p99 over that median", latencies[latencies.size() * 99 / 100] / median) <= 4);
}

TEST_CASE("with overheads, batches end close to their bounds, the first of a command too", "[figures]") {
  Regions cluster;
  cluster.add_overheads();
  CHECK(figure("batch of 3,000, not learnt", cluster.batch(3000)) <= 1.08);
  cluster.pass(1s);
  CHECK(figure("batch of 3,000", cluster.batch(3000)) <= 1.04);
  double worst = 0;
  for (int i = 0; i < 10; ++i) worst = std::max(worst, cluster.batch(40));
  CHECK(figure("batch of 40, worst of 10", worst) <= 1.3);
}

TEST_CASE("work leaves a link that turns slow within three seconds, and comes back", "[figures]") {
  Regions cluster;
  cluster.add_overheads();
  cluster.warm_up(cluster.task);
  // Returns how long the last of six seconds of tasks went to another worker than `best`.
  const auto time_to_settle = [&](Duration near_rtt, const std::string& best) {
    cluster["near"].route.rtt = near_rtt;
    const TimePoint changed = cluster.now();
    std::vector<JobView> jobs;
    for (; cluster.now() < changed + 6s; cluster.pass(50ms)) jobs.push_back(cluster.submit(cluster.task));
    TimePoint last_astray = changed;
    for (const JobView& job : jobs) {
      for (const AttemptRecord* attempt : job.sent()) {
        if (attempt->worker != best) last_astray = std::max(last_astray, attempt->sent_at);
      }
    }
    return seconds(last_astray - changed);
  };
  const Duration slow = GENERATE(120ms, 300ms, 1000ms);
  CHECK(time_to_settle(2ms, "near") == 0);
  CHECK(figure(fmt::format("near turns {}: seconds to leave", format_duration(slow)), time_to_settle(slow, "middle")) <=
        3);
  CHECK(figure("seconds to come back", time_to_settle(2ms, "near")) <= 3);
}

}  // namespace
}  // namespace dorami::sim
