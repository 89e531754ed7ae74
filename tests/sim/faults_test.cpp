#include <algorithm>

#include "tests/sim/harness/cluster.hpp"
#include "tests/support/catch.hpp"

/// The harness checks every promise throughout, so each story asserts only what is its own.
namespace dorami::sim {
namespace {

std::uint64_t workers_expired(const SimCluster& cluster) { return cluster.auditor.ledger().workers_expired; }

TEST_CASE("a task that waits and then runs for five worker timeouts starts once") {
  SimCluster cluster{worker("one"), worker("two")};
  const auto job = cluster.run(step().lasting(30s).tasks(3));
  CHECK(job.succeeded());
  CHECK(job.starts().size() == 3);
}

TEST_CASE("a killed worker's task resumes elsewhere within 2 s, and a frozen one's within 7 s") {
  SimCluster cluster{worker("near").rtt(2ms), worker("far").rtt(200ms)};
  const auto job = cluster.submit(step().lasting(10s).checkpointing(10));
  cluster.pass(4500ms);
  const TimePoint failed_at = cluster.now();
  const bool killed = GENERATE(true, false);
  killed ? cluster.kill(cluster["near"]) : cluster.freeze(cluster["near"], 1h);
  cluster.wait_for(job);
  REQUIRE(job.starts().size() == 2);
  CHECK(job.starts()[1]->started_at - failed_at < (killed ? 2s : 7s));
  CHECK(job.result().duration_ms < 8000);
  CHECK(std::ranges::count(job.result().output->value, '\n') == 10);
}

TEST_CASE("a worker that thaws after its task went elsewhere has its result and checkpoint refused") {
  SimCluster cluster{worker("near").rtt(2ms), worker("far").rtt(50ms)};
  const auto job = cluster.submit(step().lasting(20s).checkpointing(GENERATE(1, 4)));
  cluster.pass(1s);
  cluster.freeze(cluster["near"], GENERATE(10s, 1min));
  cluster.pass(2min);
  CHECK(job.result().worker == "far");
  CHECK(job.starts()[0]->dropped);
  CHECK(cluster["near"].is_clean());
}

TEST_CASE("a lost worker that returns before its task has gone elsewhere carries on") {
  SimCluster cluster{worker("only")};
  const auto job = cluster.submit(step().lasting(1min));
  cluster.pass(1s);
  cluster.cut_off(cluster["only"], 20s);
  cluster.wait_for(job);
  CHECK(workers_expired(cluster) == 1);
  CHECK(job.starts().size() == 1);
}

TEST_CASE("an attempt stays superseded when its successor is lost unheard of") {
  SimCluster cluster{worker("first").rtt(2ms), worker("second").rtt(50ms)};
  const auto job = cluster.submit(step().lasting(1min));
  cluster.pass(1s);
  cluster.cut_off(cluster["first"], 20s);
  cluster.wait_until([&] { return job.sent().size() == 2; });
  cluster.cut_off(cluster["second"], 1h, {Way::up});
  cluster.wait_for(job);
  CHECK(job.starts().size() == 3);
}

TEST_CASE("a superseded attempt counts against the limit until it has died") {
  SimCluster cluster{worker("first").rtt(2ms), worker("second").rtt(50ms)};
  cluster["first"].plan.slowness = 10;
  const auto job = cluster.submit(step().lasting(20s).on_sigterm(OnSigterm::ignores).tasks(2).limit(1));
  cluster.pass(1s);
  cluster.freeze(cluster["first"], 23s);
  cluster.wait_for(job);
  const auto starts = job.starts();
  REQUIRE(starts.size() == 3);
  CHECK(starts[2]->started_at >= starts[0]->ended_at);
}

TEST_CASE("a reset link costs nothing") {
  SimCluster cluster{worker("far").rtt(200ms).slots(4), worker("spare").rtt(300ms)};
  const auto job = cluster.submit(step().lasting(100ms).tasks(300));
  for (int resets = 0; resets < 3; ++resets) {
    cluster.pass(2s);
    cluster["far"].reset_link();
  }
  cluster.wait_for(job);
  CHECK(job.starts().size() == 300);
}

TEST_CASE("a removed job does not run again when old workers return to a restarted coordinator") {
  SimCluster cluster{worker("old").rtt(2ms), worker("other").rtt(20ms)};
  const auto job = cluster.submit(step().lasting(1s).tasks(4));
  cluster.pass(500ms);
  cluster.cut_off(cluster["old"], 1min);
  cluster.wait_for(job);
  const std::size_t starts = job.starts().size();
  cluster.pass(1s);
  cluster.coordinator.remove(job);
  cluster.pass(1s);
  cluster.crash_coordinator(1s);
  cluster.pass(2min);
  CHECK(job.starts().size() == starts);
  CHECK(cluster["old"].joined());
  CHECK(cluster["old"].is_clean());
}

TEST_CASE("a limit of one neither leaks nor doubles when the coordinator is killed again and again") {
  SimCluster cluster{worker("one").rtt(10ms).slots(4), worker("two").rtt(12ms).slots(4)};
  cluster.coordinator.commit_time = 5ms;
  const auto job = cluster.submit(step().lasting(100ms).tasks(100).limit(1));
  for (int kills = 0; kills < 40; ++kills) {
    cluster.pass(100ms + cluster.world.random.up_to(300ms));
    cluster.crash_coordinator(10ms);
  }
  cluster.wait_for(job);
  const auto starts = job.starts();
  REQUIRE(starts.size() == 100);
  for (std::size_t i = 1; i < starts.size(); ++i) CHECK(starts[i]->started_at >= starts[i - 1]->ended_at);
}

TEST_CASE("a task that is cancelled while its worker is cut off never starts, whatever restarts") {
  SimCluster cluster{worker("only")};
  cluster.cut_off(cluster["only"], 4s);
  const auto job = cluster.submit(step());
  cluster.pass(100ms);
  REQUIRE(job.sent().size() == 1);
  cluster.coordinator.cancel(job);
  cluster.pass(100ms);
  cluster.crash_coordinator(1s);
  if (GENERATE(false, true)) {
    cluster.kill(cluster["only"]);
    cluster["only"].start();
  }
  cluster.pass(1min);
  CHECK(job.state() == JobState::cancelled);
  CHECK(job.starts().empty());
}

TEST_CASE("tasks that were only sent ahead to workers that die are not blamed") {
  SimCluster cluster{worker("far").rtt(200ms)};
  cluster.warm_up(step());
  const auto job = cluster.submit(step().tasks(300));
  for (int kills = 0; kills < 8; ++kills) {
    cluster.wait_until([&] { return cluster["far"].joined(); });
    cluster.pass(500ms);
    cluster.kill(cluster["far"]);
    cluster["far"].start();
  }
  cluster.wait_for(job);
  CHECK(job.succeeded());
  CHECK(job.sent().size() > job.starts().size());
  for (const AttemptRecord* attempt : job.sent()) CHECK(attempt->number <= 2);
}

TEST_CASE("a task fails on its fifth loss, unless it checkpoints between them") {
  SimCluster cluster{worker("only")};
  const bool checkpoints = GENERATE(false, true);
  const auto job = cluster.submit(step().lasting(100s).checkpointing(checkpoints ? 100 : 1));
  for (int kills = 0; kills < 8; ++kills) {
    cluster.pass(1500ms);
    cluster.kill(cluster["only"]);
    cluster["only"].start();
  }
  cluster.wait_for(job);
  CHECK(job.result().ending == (checkpoints ? Ending::exited : Ending::lost));
  CHECK(job.starts().size() == (checkpoints ? 9 : 5));
}

TEST_CASE("with on_lost fail, a lost task fails and is not run again") {
  SimCluster cluster{worker("near").rtt(2ms), worker("far").rtt(50ms)};
  const auto job = cluster.submit(step().lasting(10s).at_most_once().retries(3));
  cluster.pass(1s);
  cluster.kill(cluster["near"]);
  cluster.wait_for(job);
  CHECK(job.result().ending == Ending::lost);
  CHECK(job.starts().size() == 1);
}

TEST_CASE("retries wait longer each time, across a restart too") {
  SimCluster cluster{worker("only")};
  const auto job = cluster.submit(step().failing(4).retries(4));
  cluster.wait_until([&] { return job.sent().size() == 4; });
  cluster.pass(1s);
  cluster.crash_coordinator(1s);
  cluster.wait_for(job);
  const auto starts = job.starts();
  REQUIRE(starts.size() == 5);
  for (std::size_t i = 1; i < starts.size(); ++i) {
    const double waited = seconds(starts[i]->started_at - starts[i - 1]->ended_at) / (1 << (i - 1));
    CHECK((waited >= 1 && waited < 1.6));
  }
}

TEST_CASE("the calendar may jump, and round trips, leases and timeouts don't notice") {
  SimCluster cluster{worker("only").rtt(80ms)};
  const auto job = cluster.submit(step().lasting(1h).timeout(30s));
  for (const Duration jump : {1h, -3h, 1000h}) {
    cluster.coordinator.wall_origin += jump;
    cluster.pass(5s);
    CHECK(*cluster.status("only").rtt_ms == Approx(80).margin(0.1));
  }
  cluster.wait_for(job);
  CHECK(job.result().ending == Ending::timed_out);
  CHECK(job.result().duration_ms == Approx(30'000).margin(2));
  CHECK(job.starts().size() == 1);
}

TEST_CASE("a running retry survives a restart with the calendar set back") {
  SimCluster cluster{worker("only")};
  const auto job = cluster.submit(step().lasting(10s).failing(1).retries(1));
  cluster.pass(15s);
  cluster.coordinator.wall_origin -= 1h;
  cluster.crash_coordinator(1s);
  cluster.wait_for(job);
  CHECK(job.succeeded());
  CHECK(job.starts().size() == 2);
}

TEST_CASE("a task that ignores SIGTERM is killed, and one that exits 0 on it has not succeeded") {
  SimCluster cluster{worker("only")};
  const auto reaction = GENERATE(OnSigterm::ignores, OnSigterm::exits_zero);
  const auto job = cluster.run(step().lasting(1h).timeout(1s).on_sigterm(reaction));
  CHECK(job.state() == JobState::failed);
  CHECK(job.latency() < 1100ms + (reaction == OnSigterm::ignores ? limits::kill_grace : 0s));
}

TEST_CASE("a coordinator that is down or frozen for 30 s restarts no task and expires no worker") {
  SimCluster cluster{worker("near").rtt(2ms).slots(2), worker("far").rtt(200ms).slots(2)};
  const auto job = cluster.submit(step().lasting(20s, 40s).checkpointing(GENERATE(1, 5)).tasks(8));
  cluster.pass(5s);
  GENERATE(true, false) ? cluster.crash_coordinator(30s) : cluster.freeze_coordinator(30s);
  cluster.wait_for(job);
  CHECK(job.succeeded());
  CHECK(job.starts().size() == 8);
  CHECK(workers_expired(cluster) == 0);
}

TEST_CASE("a coordinator that freezes while it waits for workers gives them their time") {
  SimCluster cluster{worker("far").rtt(200ms)};
  const auto job = cluster.submit(step().lasting(1min));
  cluster.pass(1s);
  cluster.crash_coordinator(1ms);
  cluster.pass(50ms);
  cluster.freeze_coordinator(5900ms);
  cluster.wait_for(job);
  CHECK(workers_expired(cluster) == 0);
}

TEST_CASE("after a restart, old jobs wait for a missing worker and new ones don't") {
  SimCluster cluster{worker("missing"), worker("present")};
  const auto old = cluster.submit(step().lasting(1s).tasks(10));
  cluster.pass(500ms);
  cluster.kill(cluster["missing"], Death::silent);
  cluster.crash_coordinator(1ms);
  cluster.pass(2s);
  CHECK(cluster.run(step()).latency() < 100ms);
  CHECK(cluster.status(old).reason == "waiting for workers to report after the coordinator's restart");
  cluster.wait_for(old);
  CHECK(old.succeeded());
}

TEST_CASE("a drain moves what outlasts its grace, at no cost in retries") {
  SimCluster cluster{worker("leaving").rtt(2ms).slots(2), worker("staying").rtt(200ms).slots(2)};
  const auto brief = cluster.submit(step().lasting(2s));
  const auto lengthy = cluster.submit(step().lasting(1min).checkpointing(60));
  cluster.pass(1s);
  cluster.coordinator.drain("leaving", 5s);
  cluster.wait_for(lengthy);
  CHECK(brief.tasks_on("leaving") == 1);
  CHECK(lengthy.succeeded());
  CHECK(lengthy.tasks_on("staying") == 1);
  CHECK_FALSE(cluster["leaving"].alive());
}

TEST_CASE("a full disk holds results back, lets users cancel, and loses nothing") {
  SimCluster cluster{worker("only").slots(2)};
  const auto kept = cluster.submit(step().lasting(1s).tasks(5).limit(1));
  const auto unwanted = cluster.submit(step().lasting(1h));
  cluster.pass(500ms);
  cluster.coordinator.set_disk_full(true);
  cluster.pass(1min);
  CHECK(cluster.status(kept).reason == "the coordinator's disk is full");
  cluster.coordinator.cancel(unwanted);
  cluster.pass(1s);
  CHECK(unwanted.running() == 0);
  cluster.coordinator.set_disk_full(false);
  cluster.wait_for(kept);
  CHECK(kept.starts().size() == 5);
}

TEST_CASE("max_fails stops a job at once, and retry runs only what is left") {
  SimCluster cluster{worker("far").rtt(100ms)};
  cluster.warm_up(step());
  const auto job = cluster.submit(step().tasks(100).max_fails(1));
  cluster.pass(1s);
  cluster["far"].plan.broken = true;
  cluster.wait_for(job);
  cluster.pass(1s);
  CHECK(job.starts().size() == job.done());
  CHECK(cluster.status(job).tasks.failed == 1);

  cluster["far"].plan.broken = false;
  cluster.coordinator.retry(job);
  cluster.wait_until([&] { return job.succeeded(); });
  CHECK(job.starts().size() == 101);
}

}  // namespace
}  // namespace dorami::sim
