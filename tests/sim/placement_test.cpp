#include <algorithm>

#include "tests/sim/harness/cluster.hpp"
#include "tests/support/catch.hpp"

namespace dorami::sim {
namespace {

/// The share of a worker's slot time that a job used, between its first start and its last.
double busy_share(const JobView& job, std::uint32_t slots) {
  const auto starts = job.starts();
  const TimePoint end = starts.back()->started_at;
  Duration busy{};
  for (const AttemptRecord* attempt : starts) busy += std::min(attempt->ended_at, end) - attempt->started_at;
  return seconds(busy) / seconds(end - starts.front()->started_at) / slots;
}

TEST_CASE("a link's round trip is measured, whatever flows over it") {
  SimCluster cluster{worker("near").rtt(2ms), worker("far").rtt(200ms)};
  cluster["far"].route.bytes_per_second = 1e6;
  const auto job = cluster.submit(step().tasks(40).printing(200'000));
  cluster.wait_for(job);
  CHECK(*cluster.status("near").rtt_ms == Approx(2).margin(0.1));
  CHECK(*cluster.status("far").rtt_ms == Approx(200).margin(1));
}

TEST_CASE("a slow machine loses a task to a fast one that is farther away") {
  SimCluster cluster{worker("slow").rtt(2ms).slower_by(4), worker("fast").rtt(50ms)};
  cluster.run(step().lasting(200ms).tasks(200));
  CHECK(cluster.run(step().lasting(200ms)).tasks_on("fast") == 1);
}

TEST_CASE("a task stays with the worker that already has its job's files") {
  SimCluster cluster{worker("near").rtt(2ms), worker("far").rtt(10ms)};
  cluster.warm_up(step().lasting(20ms));
  CHECK(cluster.run(step().lasting(20ms).tasks(4)).tasks_on("far") > 0);
  const auto job = cluster.run(step().lasting(20ms).tasks(4).limit(1).file(4 * MiB));
  CHECK(job.tasks_on("near") == 4);
}

TEST_CASE("a busy near worker beats an idle far one when the wait is shorter than the trip") {
  SimCluster cluster{worker("near").rtt(2ms).slots(1), worker("far").rtt(200ms).slots(1)};
  cluster.warm_up(step().lasting(20ms));
  CHECK(cluster.run(step().lasting(20ms).tasks(3)).tasks_on("near") == 3);
}

TEST_CASE("an idle far worker beats a busy near one when the wait is longer than the trip") {
  SimCluster cluster{worker("near").rtt(2ms).slots(1), worker("far").rtt(200ms).slots(1)};
  cluster.warm_up(step().lasting(1s));
  CHECK(cluster.run(step().lasting(1s).tasks(2)).tasks_on("far") == 1);
}

TEST_CASE("equal finishes go to the lower load") {
  SimCluster cluster{worker("one").slots(4), worker("two").slots(4)};
  const auto job = cluster.run(step().lasting(10s).tasks(4));
  CHECK(job.tasks_on("one") == 2);
}

TEST_CASE("a long link does not starve its worker") {
  SimCluster cluster{worker("far").rtt(200ms).slots(32)};
  CHECK(busy_share(cluster.run(step().lasting(50ms).tasks(6000)), 32) > 0.9);
}

TEST_CASE("uneven tasks don't leave a far worker's slots idle") {
  SimCluster cluster{worker("far").rtt(200ms).slots(4)};
  CHECK(busy_share(cluster.run(step().lasting(1ms, 400ms).tasks(1000)), 4) > 0.97);
}

TEST_CASE("tiny tasks far away are sent by the thousand") {
  SimCluster cluster{worker("far").rtt(200ms).slots(4)};
  cluster.warm_up(step().lasting(200us));
  CHECK(busy_share(cluster.run(step().lasting(200us).tasks(20'000)), 4) > 0.95);
}

TEST_CASE("neither an unknown command nor a long one is sent ahead") {
  SimCluster cluster{worker("only").rtt(20ms).slots(2)};
  const auto job = cluster.submit(step().lasting(1min).tasks(10));
  cluster.pass(59s);
  CHECK(job.sent().size() == 2);
  cluster.wait_for(job);
  for (const AttemptRecord* attempt : job.starts()) CHECK(attempt->started_at - attempt->sent_at < 11ms);
}

TEST_CASE("a big batch fills every region, and its tail stays off the far one") {
  SimCluster cluster{worker("near").rtt(2ms).slots(4), worker("far").rtt(200ms).slots(4)};
  cluster.warm_up(step());
  const auto job = cluster.run(step().tasks(1000));
  CHECK(job.tasks_on("far") > 400);
  const auto sent = job.sent();
  CHECK(std::all_of(sent.end() - 30, sent.end(), [](const auto* attempt) { return attempt->worker == "near"; }));
}

TEST_CASE("one high task takes the next free slot after a thousand low ones") {
  const Duration rtt = GENERATE(2ms, 200ms);
  SimCluster cluster{worker("only").rtt(rtt).slots(2)};
  cluster.warm_up(step());
  cluster.submit(step().tasks(1000));
  cluster.pass(1s);
  const TimePoint submitted = cluster.now();
  const auto high = cluster.run(step().priority(1));
  CHECK(high.starts()[0]->started_at - submitted <= rtt / 2 + 21ms);
}

TEST_CASE("a change of priority reaches tasks that were sent ahead") {
  SimCluster cluster{worker("far").rtt(400ms)};
  cluster.warm_up(step());
  cluster.submit(step().tasks(1000));
  cluster.pass(1s);
  const auto late = cluster.submit(step());
  cluster.wait_until([&] { return !late.sent().empty(); });
  const auto other = cluster.submit(step().tasks(1000).priority(1));
  cluster.pass(1ms);
  cluster.coordinator.change(late, {.priority = 2});
  cluster.wait_for(late);
  CHECK(late.latency() < 500ms);
  CHECK(other.done() < 5);
}

TEST_CASE("a running task is never preempted") {
  SimCluster cluster{worker("only")};
  const auto low = cluster.submit(step().lasting(1min));
  cluster.pass(1s);
  cluster.run(step().priority(100));
  CHECK(low.succeeded());
  CHECK(low.starts().size() == 1);
}

TEST_CASE("a job gains a level for each minute that it is passed over") {
  SimCluster cluster{worker("only")};
  cluster.submit(step().lasting(1s).tasks(1000).priority(2));
  const auto low = cluster.run(step().lasting(1s));
  CHECK(low.latency() > 2min);
  CHECK(low.latency() < 2min + 10s);
}

TEST_CASE("jobs of equal priority share slots, however long their tasks are") {
  SimCluster cluster{worker("only").slots(8)};
  const auto slow = cluster.submit(step().lasting(2s).tasks(10'000));
  cluster.pass(5s);
  const auto quick = cluster.submit(step().lasting(500ms).tasks(10'000));
  cluster.pass(5s);
  const std::uint64_t slow_before = slow.done();
  const std::uint64_t quick_before = quick.done();
  cluster.pass(60s);
  CHECK(static_cast<double>(slow.done() - slow_before) * 2 == Approx(4 * 60).epsilon(0.1));
  CHECK(static_cast<double>(quick.done() - quick_before) / 2 == Approx(4 * 60).epsilon(0.1));
}

TEST_CASE("a small job is not kept behind a large one of its priority") {
  SimCluster cluster{worker("only").slots(4)};
  cluster.submit(step().tasks(100'000));
  cluster.pass(1s);
  CHECK(cluster.run(step().tasks(8)).latency() < 150ms);
}

TEST_CASE("tasks that wait behind one that overruns are taken back") {
  SimCluster cluster{worker("near").rtt(10ms), worker("far").rtt(100ms)};
  cluster.warm_up(step());
  cluster["near"].plan.slowness = 1000;
  const auto job = cluster.submit(step().tasks(3));
  cluster.pass(1s);
  CHECK(job.sent().size() > 3);
  CHECK(job.tasks_on("far") == 2);
  cluster.wait_for(job);
  CHECK(job.starts().size() == 3);
}

TEST_CASE("a long task that runs over does not keep a short one from an idle worker") {
  SimCluster cluster{worker("near").rtt(2ms).slots(1), worker("far").rtt(80ms).slots(1)};
  cluster.submit(step().named("long").estimate(10min).lasting(1h));
  cluster.pass(10min + GENERATE(1s, 30s, 100s));
  const auto job = cluster.run(step().estimate(20ms));
  CHECK(job.tasks_on("far") == 1);
  CHECK(job.latency() < 200ms);
}

TEST_CASE("a worker that fails everything is set aside, and the job succeeds on one retry") {
  SimCluster cluster{worker("broken").rtt(2ms).slots(4), worker("sound").rtt(80ms).slots(4)};
  const bool learnt = GENERATE(false, true);
  if (learnt) cluster.warm_up(step());
  cluster["broken"].plan.broken = true;
  const auto job = cluster.run(step().tasks(1000).retries(1));
  CHECK(job.succeeded());
  CHECK(job.starts().size() < 1030);
  CHECK(cluster.status("broken").state == WorkerState::suspect);

  cluster["broken"].plan.broken = false;
  CHECK(cluster.run(step().tasks(10'000)).tasks_on("broken") > 1000);
  CHECK(cluster.status("broken").state == WorkerState::ready);
}

TEST_CASE("a command that fails everywhere sets no worker aside") {
  SimCluster cluster{worker("one").slots(2), worker("two").slots(2)};
  const auto job = cluster.run(step().tasks(200).failing(1));
  CHECK(job.latency() < 1500ms);
  CHECK(cluster.status("one").state == WorkerState::ready);
  CHECK(cluster.status("two").state == WorkerState::ready);
}

TEST_CASE("a job that its limit holds back blocks no other") {
  SimCluster cluster{worker("only").slots(101)};
  const auto limited = cluster.submit(step().lasting(1s).tasks(1000).limit(1).priority(1));
  CHECK(cluster.run(step().tasks(100)).latency() < 25ms);
  CHECK(limited.running() == 1);
}

TEST_CASE("a limit may be changed in mid-job") {
  SimCluster cluster{worker("only").slots(8)};
  const auto job = cluster.submit(step().lasting(1s).tasks(100).limit(2));
  for (const std::uint64_t limit : {5, 1, 0}) {
    cluster.coordinator.change(job, {.limit = limit});
    cluster.pass(1500ms);
    CHECK(job.running() == (limit > 0 ? limit : 8));
  }
}

TEST_CASE("a task that needs much of a resource is not starved by those that need little") {
  SimCluster cluster{worker("only").slots(4).resource("gpu", 4)};
  cluster.submit(step().lasting(1s, 1s).tasks(1000).resource("gpu", 1));
  cluster.pass(5s);
  CHECK(cluster.run(step().resource("gpu", 4)).latency() < 5s);
}

TEST_CASE("a job that no worker can run waits, says why, and blocks no other") {
  SimCluster cluster{worker("plain").region("east")};
  const auto job = cluster.submit(step().region("west").label("disk", "fast").resource("gpu", 2).priority(1));
  CHECK(cluster.run(step()).succeeded());
  CHECK(cluster.status(job).reason == "no connected worker has region west and label disk=fast and resource gpu=2");

  cluster.add(worker("fit").region("west").label("disk", "fast").resource("gpu", 2));
  cluster.wait_for(job);
  CHECK(job.tasks_on("fit") == 1);
}

TEST_CASE("with no worker at all, a job says so") {
  SimCluster cluster{worker("gone")};
  cluster["gone"].sigterm();
  cluster.pass(1s);
  const auto job = cluster.submit(step());
  cluster.pass(1s);
  CHECK(cluster.status(job).reason == "no worker is connected");
}

TEST_CASE("a pause takes back what was sent ahead") {
  SimCluster cluster{worker("far").rtt(200ms)};
  const auto job = cluster.submit(step().tasks(200));
  cluster.pass(1s);
  cluster.coordinator.pause(job);
  const TimePoint paused = cluster.now();
  cluster.pass(1min);
  CHECK(job.starts().back()->started_at <= paused + 101ms);
  cluster.coordinator.resume(job);
  cluster.wait_for(job);
  CHECK(job.starts().size() == 200);
}

}  // namespace
}  // namespace dorami::sim
