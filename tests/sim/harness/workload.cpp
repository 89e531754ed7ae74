#include <iterator>

#include "tests/sim/harness/chaos.hpp"

namespace dorami::sim {
namespace {

Program random_program(Random& random) {
  Program program;
  program.lasts = random.one_of<Duration>({200us, 20ms, 300ms, 2s, 9s});
  if (random.chance(0.5)) program.spread = program.lasts;
  if (random.chance(0.5)) {
    program.rounds = random.from(2, 4);
    program.checkpoints = random.chance(0.8);
  }
  program.prints = random.chance(0.02) ? 90'000 : random.one_of({0U, 0U, 0U, 0U, 100U, 5000U});
  program.logs = random.one_of({0U, 0U, 0U, 0U, 0U, 1U, 1U, 3000U});
  program.fails = random.one_of({0.0, 0.0, 0.05, 0.4});
  program.on_sigterm = random.one_of({OnSigterm::dies, OnSigterm::exits_zero, OnSigterm::ignores});
  return program;
}

void choose_tasks(Random& random, const Program& program, const JobSpec& job, StepSpec& step) {
  const bool cheap = program.lasts < 100ms && program.prints < 1000;
  const std::uint32_t most = cheap ? random.one_of({16U, 16U, 16U, 16U, 16U, 16U, 16U, 300U}) : 4;
  const std::uint32_t count = random.chance(0.03) ? 0 : random.from(1, most);
  switch (random.below(3)) {
    case 0:
      step.inputs = InputSlice{job.input_count(), count};
      break;
    case 1:
      step.range = Range{1, count};
      break;
    default:
      break;
  }
}

void choose_limits(Random& random, Program& program, StepSpec& step) {
  if (random.chance(0.4)) step.retries = random.from(1, 3);
  step.backoff = random.one_of<Duration>({0ms, 50ms, 1s});
  if (random.chance(0.2)) step.on_lost = OnLost::fail;
  if (random.chance(0.15)) step.limit = random.from(1, 2);
  if (random.chance(0.05)) step.max_fails = random.from(1, 2);
  if (random.chance(0.05)) step.max_output = 6000;
  if (random.chance(0.2)) step.priority = static_cast<std::int32_t>(random.below(3)) - 1;
  if (random.chance(0.2)) {
    (random.chance(0.5) ? step.timeout : step.stall_timeout) = scaled(program.lasts, 0.8 + random.unit());
    program.hangs = 0.2;
  }
}

void choose_place(Random& random, const wire::Hello& worker, StepSpec& step) {
  if (random.chance(0.1)) step.region = worker.region;
  if (random.chance(0.1)) step.labels = worker.labels;
  if (random.chance(0.1)) step.near = "target:1";
  for (const auto& [name, amount] : worker.resources) {
    if (random.chance(0.3)) step.resources[name] = random.from(1, amount);
  }
}

/// Keys are few, so that jobs meet on them.
void choose_key(Random& random, Program& program, StepSpec& step) {
  if (random.chance(0.1)) program.retry_after = random.between(1ms, 2s);
  if (!random.chance(0.3)) return;
  step.key = random.one_of({"{host}", "{host}", "h0"});
  if (random.chance(0.7)) step.key_limit = random.from(1, 2);
  if (random.chance(0.4) && step.task_count() <= 16) step.key_interval = random.one_of({400ms, 1000ms});
}

/// Adds needs on earlier steps, and makes some of those spawn into this one.
void choose_needs(Random& random, JobPlan& plan, Program& program, StepSpec& step) {
  const auto index = static_cast<StepIndex>(plan.programs.size());
  for (StepIndex need = 0; need < index; ++need) {
    if (!random.chance(0.5)) continue;
    step.needs.push_back(need);
    if (plan.programs[need].spawns > 0 && random.chance(0.3)) plan.programs[need].spawns_into = index;
  }
  if (random.chance(0.1)) step.delay = random.between(1ms, 5s);
  if (random.chance(0.2)) step.estimate = random.between(1ms, 5s);
  if (step.needs.empty()) return;
  step.when = random.one_of({When::succeeded, When::succeeded, When::failed, When::always});
  program.reads_input = random.chance(0.4);
}

void choose_spawns(Random& random, Program& program, StepSpec& step) {
  if (random.chance(0.25)) step.dedup = "{/}";
  if (step.task_count() > 16 || program.prints > 1000 || !random.chance(0.25)) return;
  program.spawns = random.from(1, 2);
  if (step.dedup.empty()) step.max_tasks = random.from(1, 24);
  if (random.chance(0.6)) step.max_depth = random.from(0, 2);
}

/// Calls `request` with a job that no other request is about, if it finds one.
template <class Request>
void about_a_job(SimCluster& cluster, Request request) {
  const auto& jobs = cluster.auditor.ledger().jobs;
  if (jobs.empty()) return;
  const JobId job =
      std::next(jobs.begin(), static_cast<std::ptrdiff_t>(cluster.world.random.below(jobs.size())))->first;
  if (!cluster.coordinator.is_busy_with(job)) request(job);
}

template <void (CoordinatorHost::*request)(JobId)>
void ask(SimCluster& cluster) {
  about_a_job(cluster, [&](JobId job) { (cluster.coordinator.*request)(job); });
}

void submit(SimCluster& cluster) {
  if (!cluster.coordinator.disk_full()) cluster.submit(random_job(cluster));
}

void change(SimCluster& cluster) {
  Random& random = cluster.world.random;
  JobChange change;
  if (random.chance(0.7)) change.priority = static_cast<std::int32_t>(random.below(7)) - 3;
  if (random.chance(0.3)) change.limit = random.below(4);
  if (random.chance(0.1)) change.key_limit = random.below(3);
  if (random.chance(0.1)) change.key_interval = random.one_of({0ms, 100ms});
  about_a_job(cluster, [&](JobId job) { cluster.coordinator.change(job, change); });
}

/// While the cancelled attempts are still dying.
void cancel_and_retry(SimCluster& cluster) {
  about_a_job(cluster, [&](JobId job) {
    cluster.coordinator.cancel(job);
    cluster.coordinator.after(cluster.world.random.between(1ms, 1s),
                              [&cluster, job] { cluster.coordinator.retry(job); });
  });
}

}  // namespace

WorkerPlan random_worker(Random& random, std::size_t index) {
  WorkerPlan plan = worker("w" + std::to_string(index));
  plan.round_trip = random.between(200us, 250ms);
  plan.grace = random.between(10ms, 10s);
  plan.self.slots = random.from(1, 4);
  plan.self.region = random.one_of({"east", "west"});
  if (random.chance(0.5)) plan.self.labels["disk"] = random.one_of({"fast", "large"});
  if (random.chance(0.4)) plan.self.resources["gpu"] = random.from(1, 3);
  if (random.chance(0.2)) plan.slowness = 2;
  plan.distance = random.between(100us, 100ms);
  return plan;
}

JobPlan random_job(SimCluster& cluster) {
  Random& random = cluster.world.random;
  JobPlan plan;
  JobSpec& job = plan.spec;
  if (random.chance(0.3)) job.priority = static_cast<std::int32_t>(random.below(5)) - 2;
  if (random.chance(0.3)) job.limit = random.from(1, 3);
  if (random.chance(0.1)) job.max_fails = random.from(1, 3);
  if (random.chance(0.15)) job.files = {{"data", random.chance(0.1) ? 150'000U : 500U, "digest"}};
  for (std::uint32_t left = random.one_of({1U, 1U, 1U, 2U, 3U, 4U}); left > 0; --left) {
    Program program = random_program(random);
    StepSpec step{.name = "s" + std::to_string(job.steps.size()), .run = {"sleep", format_duration(program.lasts)}};
    choose_tasks(random, program, job, step);
    choose_limits(random, program, step);
    choose_key(random, program, step);
    choose_needs(random, plan, program, step);
    choose_spawns(random, program, step);
    choose_place(random, random.pick(cluster.workers).plan.self, step);
    job.steps.push_back(std::move(step));
    plan.programs.push_back(program);
  }
  return plan;
}

const std::vector<Move>& requests() {
  static const std::vector<Move> all{
      {"submit", 4, submit},
      {"cancel", 1, ask<&CoordinatorHost::cancel>},
      {"cancel and retry", 1, cancel_and_retry},
      {"pause", 1, ask<&CoordinatorHost::pause>},
      {"resume", 2, ask<&CoordinatorHost::resume>},
      {"retry", 2, ask<&CoordinatorHost::retry>},
      {"change", 2, change},
      {"remove", 1, ask<&CoordinatorHost::remove>},
  };
  return all;
}

}  // namespace dorami::sim
