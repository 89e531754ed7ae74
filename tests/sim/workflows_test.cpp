#include <algorithm>

#include "tests/sim/harness/cluster.hpp"
#include "tests/support/catch.hpp"

/// Needs, spawning, keys and `near`. The harness checks order, counts and limits throughout.
namespace dorami::sim {
namespace {

std::vector<StepIndex> steps_started(const JobView& job) {
  std::vector<StepIndex> steps;
  for (const AttemptRecord* attempt : job.starts()) steps.push_back(attempt->task.step);
  return steps;
}

Duration span_of_starts(const JobView& job) { return job.starts().back()->started_at - job.starts()[0]->started_at; }

TEST_CASE("a join runs once and last, although one of its needs fails twice and another has no inputs") {
  SimCluster cluster{worker("one").slots(4)};
  const auto job = cluster.run(workflow({step(), step().failing(2).retries(2), step().inputs(0), step().tasks(3),
                                         step(), step().needs({0, 1, 2, 3, 4})}));
  CHECK(job.succeeded());
  CHECK(std::ranges::count(steps_started(job), 5U) == 1);
  CHECK(steps_started(job).back() == 5);
}

TEST_CASE("a failure skips what follows, and a retry runs only what failed or was skipped") {
  SimCluster cluster{worker("one")};
  const auto job = cluster.run(workflow({step(), step().failing(1).needs({0}), step().tasks(2).needs({1}),
                                         step().needs({2}, When::failed), step().needs({3}, When::always)}));
  CHECK(job.state() == JobState::failed);
  CHECK(job.counts().skipped == 2);
  CHECK(steps_started(job) == std::vector<StepIndex>{0, 1, 3, 4});
  cluster.pass(1s);
  cluster.coordinator.retry(job);
  cluster.pass(5s);
  CHECK(job.succeeded());
  CHECK(steps_started(job) == std::vector<StepIndex>{0, 1, 3, 4, 1, 2, 2});
}

TEST_CASE("the step on the longest path goes first") {
  SimCluster cluster{worker("one")};
  const auto job = cluster.run(workflow({step().estimate(2s), step().estimate(1s), step().estimate(5s).needs({1})}));
  CHECK(steps_started(job).front() == 1);
}

TEST_CASE("a delay counts from submission, across a restart") {
  SimCluster cluster{worker("one")};
  const auto job = cluster.submit(step().delay(10min));
  cluster.pass(4min);
  cluster.crash_coordinator(1min);
  cluster.wait_for(job);
  CHECK(job.latency() >= 10min);
  CHECK(job.latency() < 10min + 1s);
}

TEST_CASE("a crawl ends when its frontier is empty, with each value run once") {
  SimCluster cluster{worker("one").slots(2), worker("two").rtt(80ms)};
  const auto job = cluster.submit(step().inputs(30).dedup("{/}").spawning(8, 1000).checkpointing(3));
  cluster.pass(200ms);
  cluster.crash_coordinator(1s);
  cluster.wait_for(job);
  CHECK(job.counts().succeeded == 20);
  CHECK(job.counts().duplicates == 30 + 20 * 3 * 8 - 20);
}

TEST_CASE("spawns past the greatest depth are dropped and counted") {
  SimCluster cluster{worker("one").slots(2)};
  const auto job = cluster.run(step().spawning(2, 3));
  CHECK(job.counts().succeeded == 1 + 2 + 4 + 8);
  CHECK(job.counts().capped == 16);
}

TEST_CASE("a key's limit of one holds while the coordinator is killed again and again") {
  SimCluster cluster{worker("one").slots(4), worker("two").rtt(30ms).slots(4)};
  const auto job = cluster.submit(step().lasting(100ms).inputs(60).key_limit("{host}", 1));
  cluster.pass(10ms);
  while (!job.has_ended()) {
    cluster.crash_coordinator(50ms);
    cluster.pass(cluster.world.random.between(400ms, 1s));
  }
  CHECK(job.succeeded());
}

TEST_CASE("tasks that wait for their rate hold no slot and block nobody") {
  SimCluster cluster{worker("one").slots(2)};
  const auto slow = cluster.submit(step().tasks(1000).key_interval("all", 1s));
  cluster.pass(1500ms);
  CHECK(cluster.run(step().tasks(100)).latency() < 1200ms);
  CHECK(slow.done() <= 3);
}

TEST_CASE("a rate is reached, and not passed, from far away") {
  SimCluster cluster{worker("far").rtt(200ms).slots(32)};
  const auto job = cluster.run(step().tasks(201).key_interval("all", GENERATE(20ms, 500ms)));
  const Duration interval = *cluster.auditor.ledger().spec_of({job}).key_interval;
  CHECK(span_of_starts(job) >= 200 * interval);
  CHECK(span_of_starts(job) <= scaled(200 * interval, 1.02) + 400ms);
}

TEST_CASE("a step's limit holds when the report of a start lets its key's next task go") {
  SimCluster cluster{worker("one").slots(4)};
  StepPlan plan = step().lasting(10s).tasks(2).key_interval("all", 1s);
  plan.spec.limit = 1;
  const auto job = cluster.submit(plan);
  cluster.wait_until([&] { return job.sent().size() == 1; });
  cluster.cut_off(cluster["one"], 2s, {Way::up});
  cluster.wait_for(job);
  CHECK(span_of_starts(job) >= 10s);
}

TEST_CASE("the strictest job sets a key's limit, until it ends") {
  SimCluster cluster{worker("one").slots(8)};
  const auto strict = cluster.submit(step().lasting(1s).tasks(2).key_limit("all", 1));
  const auto lax = cluster.submit(step().lasting(1s).tasks(40).key_limit("all", 4));
  cluster.pass(500ms);
  CHECK(strict.running() + lax.running() == 1);
  cluster.wait_for(strict);
  cluster.pass(500ms);
  CHECK(lax.running() == 4);
  cluster.coordinator.change(lax, {.key_limit = 6});
  cluster.pass(100ms);
  CHECK(lax.running() == 6);
}

TEST_CASE("asking to wait holds back the whole key, across a restart, and spends no retry") {
  SimCluster cluster{worker("one").slots(4)};
  const auto refused = cluster.submit(step().failing(1).asking_to_wait(1min).key_limit("h0", 4));
  cluster.pass(1s);
  if (GENERATE(false, true)) cluster.crash_coordinator(1s);
  cluster.pass(2s);
  const auto others = cluster.submit(step().inputs(6).key_limit("{host}", 4));
  cluster.pass(50s);
  CHECK(others.done() == 4);
  cluster.pass(10s);
  CHECK(others.succeeded());
  CHECK(refused.succeeded());
}

TEST_CASE("lifting a job's rate ends a hold that another job left") {
  SimCluster cluster{worker("one")};
  const auto refused = cluster.submit(step().failing(1).asking_to_wait(20h).key_limit("all", 1));
  cluster.pass(1s);
  cluster.coordinator.cancel(refused);
  const auto job = cluster.submit(step().key_limit("all", 1));
  cluster.pass(1min);
  CHECK(job.done() == 0);
  cluster.coordinator.change(job, {.key_interval = 0s});
  cluster.pass(1s);
  CHECK(job.succeeded());
}

TEST_CASE("a start that only the worker remembers keeps no slot for long") {
  SimCluster cluster{worker("one")};
  cluster.run(step().key_interval("all", 1h));
  cluster.crash_coordinator(1s);
  cluster.pass(3s);
  cluster.submit(step().key_interval("all", 1h));
  CHECK(cluster.run(step()).latency() < 3s);
}

TEST_CASE("tasks go to the worker closest to their target, and to the next once that is gone") {
  SimCluster cluster{worker("home").rtt(2ms).slots(4).from_target(90ms), worker("blind").from_target(std::nullopt),
                     worker("abroad").rtt(200ms).from_target(1ms)};
  CHECK(cluster.run(step().tasks(50).near_target()).tasks_on("abroad") == 50);
  cluster.kill(cluster["abroad"]);
  CHECK(cluster.run(step().tasks(50).near_target()).tasks_on("home") == 50);
  cluster.kill(cluster["home"]);
  const auto job = cluster.submit(step().near_target());
  cluster.pass(20s);
  CHECK_THAT(cluster.status(job).reason.value_or(""), Catch::Matchers::StartsWith("no worker can reach target:1"));
}

TEST_CASE("a billion tasks under a key are taken at once") {
  SimCluster cluster{worker("one")};
  const auto job = cluster.submit(step().tasks(1'000'000'000).key_limit("all", 1));
  cluster.pass(1s);
  CHECK(job.done() > 30);
}

}  // namespace
}  // namespace dorami::sim
