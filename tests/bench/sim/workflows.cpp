#include <fmt/core.h>

#include <algorithm>
#include <boost/json.hpp>
#include <queue>

#include "tests/bench/sim/figures.hpp"

namespace dorami::sim {
namespace {

/// A recorded second lasts this long, which brings steps and round trips to the same scale.
constexpr Duration recorded_second = 10ms;

/// Steps of one program run the same command, so that its duration can be learnt.
JobPlan read_workflow(const Path& file) {
  const boost::json::value document = boost::json::parse(read_file(file, 256 * MiB));
  const auto& tasks = document.at_pointer("/workflow/specification/tasks").as_array();
  const auto text = [](const boost::json::value& value) { return std::string(value.as_string()); };
  std::map<std::string, const boost::json::value*> runs;
  for (const auto& run : document.at_pointer("/workflow/execution/tasks").as_array()) runs[text(run.at("id"))] = &run;
  JobPlan plan;
  std::map<std::string, StepIndex> placed;
  while (placed.size() < tasks.size()) {
    for (const auto& task : tasks) {
      const std::string id = text(task.at("id"));
      const auto& parents = task.at("parents").as_array();
      const auto is_placed = [&](const boost::json::value& parent) { return placed.contains(text(parent)); };
      if (placed.contains(id) || !std::ranges::all_of(parents, is_placed)) continue;
      const boost::json::value& run = *runs.at(id);
      StepSpec step{.name = id, .run = {text(run.at_pointer("/command/program"))}};
      for (const auto& parent : parents) step.needs.push_back(placed.at(text(parent)));
      placed.emplace(id, placed.size());
      plan.spec.steps.push_back(std::move(step));
      plan.programs.push_back({.lasts = scaled(recorded_second, run.at("runtimeInSeconds").to_number<double>())});
    }
  }
  return plan;
}

/// The T that solves sum(slots x max(0, T - rtt)) = work.
Duration time_for(Duration work, const std::vector<WorkerPlan>& workers) {
  Duration least = work + workers.front().round_trip;
  std::uint32_t slots = 0;
  for (const WorkerPlan& worker : workers) {
    slots += worker.self.slots;
    work += worker.round_trip * worker.self.slots;
    least = std::min(least, work / slots);
  }
  return least;
}

struct LowerBounds {
  /// The longer of the critical path and the time for all the work.
  Duration simple{};
  /// Steps that can't start before some time, and leave some time to go, must fit their work in between.
  Duration windowed{};
};

LowerBounds lower_bounds(const JobPlan& plan, const std::vector<WorkerPlan>& workers) {
  const std::size_t count = plan.programs.size();
  const auto lasts = [&](std::size_t step) { return plan.programs[step].lasts; };
  const Duration trip = workers.front().round_trip;
  std::vector<Duration> before(count);
  std::vector<Duration> after(count);
  for (std::size_t step = 0, back = count - 1; step < count; ++step, --back) {
    for (const StepIndex need : plan.spec.steps[step].needs) {
      before[step] = std::max(before[step], before[need] + trip + lasts(need));
    }
    for (const StepIndex need : plan.spec.steps[back].needs) {
      after[need] = std::max(after[need], after[back] + trip + lasts(back));
    }
  }
  const auto with_window = [&](Duration head, Duration tail) {
    Duration work{};
    for (std::size_t step = 0; step < count; ++step)
      work += before[step] >= head && after[step] >= tail ? lasts(step) : 0s;
    return work > 0s ? head + time_for(work, workers) + tail : 0s;
  };
  Duration simple = with_window({}, {});
  for (std::size_t step = 0; step < count; ++step) simple = std::max(simple, before[step] + trip + lasts(step));
  Duration windowed = simple;
  for (const Duration head : std::set(before.begin(), before.end())) {
    for (const Duration tail : after) windowed = std::max(windowed, with_window(head, tail));
  }
  return {simple, windowed};
}

/// Steps go in the order in which they became ready, to a free slot that is drawn at random.
Duration plain_makespan(const JobPlan& plan, const std::vector<WorkerPlan>& workers, Random& random) {
  const std::vector<StepSpec>& steps = plan.spec.steps;
  std::vector<Duration> free;
  for (const WorkerPlan& worker : workers) free.insert(free.end(), worker.self.slots, worker.round_trip);
  std::vector<std::size_t> unmet;
  std::vector<std::vector<StepIndex>> dependents(steps.size());
  std::queue<StepIndex> ready;
  for (StepIndex index = 0; index < steps.size(); ++index) {
    unmet.push_back(steps[index].needs.size());
    for (const StepIndex need : steps[index].needs) dependents[need].push_back(index);
    if (unmet.back() == 0) ready.push(index);
  }
  std::multimap<Duration, std::pair<StepIndex, Duration>> running;
  Duration now{};
  while (!ready.empty() || !running.empty()) {
    for (; !ready.empty() && !free.empty(); ready.pop(), free.pop_back()) {
      std::swap(random.pick(free), free.back());
      running.emplace(now + free.back() + plan.programs[ready.front()].lasts, std::pair(ready.front(), free.back()));
    }
    const auto ended = running.extract(running.begin());
    now = ended.key();
    free.push_back(ended.mapped().second);
    for (const StepIndex dependent : dependents[ended.mapped().first]) {
      if (--unmet[dependent] == 0) ready.push(dependent);
    }
  }
  return now;
}

void report_workflow(const Path& file, const std::vector<WorkerPlan>& workers) {
  JobPlan plan = read_workflow(file);
  const LowerBounds bounds = lower_bounds(plan, workers);
  const double bound = seconds(bounds.simple);
  Random random(1);
  double plain = 0;
  for (int run = 0; run < 20; ++run) plain += seconds(plain_makespan(plan, workers, random)) / 20;

  const auto makespan = [&](SimCluster& cluster) {
    const JobView job = cluster.run(plan);
    expect(job.succeeded(), "the workflow succeeds");
    cluster.pass(10s);
    return seconds(job.latency());
  };
  SimCluster cluster(1);
  staff(cluster, workers);
  const double first = makespan(cluster);
  const double learnt = makespan(cluster);
  for (std::size_t step = 0; step < plan.programs.size(); ++step) {
    plan.spec.steps[step].estimate = plan.programs[step].lasts;
  }
  SimCluster informed(1);
  staff(informed, workers);
  const double estimated = makespan(informed);
  const std::string name = file.stem().string();
  fmt::print("{:<12} {:>5} {:>8.2f} {:>6.3f} {:>6.3f} {:>9.3f} {:>6.3f} {:>15.3f} {:>18.3f}\n",
             name.substr(0, name.find('-')), plan.programs.size(), bound, first / bound, learnt / bound,
             estimated / bound, plain / bound, estimated / plain, estimated / seconds(bounds.windowed));
}

}  // namespace

void report_workflows(const Path& folder, const std::vector<Region>& regions) {
  const std::set<Path> files(std::filesystem::directory_iterator(folder), {});
  for (const auto& [every, slots] : {std::pair(9U, 4U), std::pair(1U, 2U)}) {
    std::vector<WorkerPlan> workers;
    for (std::size_t index = 0; index < regions.size(); index += every) {
      workers.push_back(worker(regions[index].name).rtt(regions[index].rtt).slots(slots));
    }
    fmt::print("Makespan over its lower bound, on {} regions of {} slots\n", workers.size(), slots);
    fmt::print("workflow     steps  bound s  first learnt estimated  plain estimated/plain estimated/windowed\n");
    for (const Path& file : files) {
      if (file.extension() == ".json") report_workflow(file, workers);
    }
  }
}

}  // namespace dorami::sim
