#include "tests/support/catch.hpp"
#include "tests/unit/worker/story.hpp"

namespace dorami::exec {
namespace {

constexpr SlotId first_slot{1};

/// One slot, whose step has shown ten tiny tasks. Attempt 11 runs, and 12 to 21 wait ahead.
void fill_ahead(Story& worker, StepSpec spec = {}) {
  worker.job(1, std::move(spec)).assign(1, 1, 100);
  for (std::uint64_t fence = 1; fence <= 10; ++fence) worker.exit(fence);
  worker.tell(Room{worker.did<Start>().at(0).slot, 1, 1024});
}

std::vector<Stage> stages_of(const Story& worker, std::uint64_t fence) {
  std::vector<Stage> stages;
  for (const Change& change : worker.changes) {
    if (change.fence <= Fence{fence} && Fence{fence} < change.fence + change.count) stages.push_back(change.stage);
  }
  return stages;
}

}  // namespace

TEST_CASE("a slot with room runs several tasks of its step, and the coordinator hears of it once on each link") {
  Story worker(1);
  CHECK(worker.job(1).assign(1, 1, 5).started() == Fences{1});
  CHECK(worker.tell(Room{first_slot, 3}).started() == Fences{2, 3});
  CHECK(worker.sent<wire::Concurrency>().at(0).tasks == 3);
  CHECK(worker.exit(2).started() == Fences{4});
  CHECK(worker.tell(Room{first_slot, 3}).sent<wire::Concurrency>().empty());
  CHECK(worker.executor.running() == 1);
  CHECK(worker.join().job(1).sent<wire::Concurrency>().size() == 1);
}

TEST_CASE("a slot that is always refilled still comes free for another job") {
  Story worker(1);
  worker.job(1).job(2).assign(1, 1).tell(Room{first_slot, 2}).assign(1, 2).assign(2, 50).assign(1, 3, 10);
  CHECK(worker.exit(1).started().empty());
  CHECK(worker.exit(2).started() == Fences{50});
}

TEST_CASE("a step that waits for its own full slot holds up no other step's slot") {
  Story worker(2);
  worker.job(1).job(2).assign(1, 1).assign(2, 50).tell(Room{first_slot, 2}).tell(Room{SlotId{2}, 2}).assign(1, 2, 10);
  CHECK(worker.assign(2, 51, 10).started() == Fences{51});
}

TEST_CASE("tasks go ahead as the evidence grows, and never for long tasks or those that must not run twice") {
  Story tiny(1);
  fill_ahead(tiny);
  CHECK(tiny.started().size() == 10);

  Story once(1);
  fill_ahead(once, {.on_lost = OnLost::fail});
  CHECK(once.started().empty());

  Story slow(1);
  slow.job(1).assign(1, 1, 100).wait(10ms).exit(1);
  CHECK(slow.tell(Room{SlotId{2}, 1, 1024}).started().empty());
}

TEST_CASE("a task ahead has not started: its clock waits, and a batch of answers shares its time") {
  Story worker(1);
  fill_ahead(worker, {.timeout = 10ms});
  worker.now += 9ms;
  for (std::uint32_t left = 3; left > 0; --left)
    worker.executor.handle(Ended{Fence{14 - left}, {}, "1", left}, worker.now);
  worker.wait(9ms);
  CHECK(worker.did<Terminate>().empty());
  REQUIRE(worker.wait(1ms).did<Terminate>().size() == 1);
  CHECK(worker.did<Terminate>().at(0).fence == Fence{14});
  const auto finished = worker.wait(limits::report_delay).sent<wire::Finished>();
  REQUIRE(finished.size() >= 3);
  for (std::size_t back = 1; back <= 3; ++back) CHECK(finished[finished.size() - back].took == 3ms);
  CHECK(worker.sent<wire::Started>().back().fence == Fence{14});
}

TEST_CASE("tasks ahead are recalled behind a slow task, by the coordinator, and when the link ends") {
  Story worker(1);
  fill_ahead(worker);
  SECTION("slow") { CHECK(worker.wait(Executor::patience_ahead).did<Recall>().size() == 10); }
  SECTION("asked") { CHECK(worker.hear(wire::Recall{Story::fences({11, 12})}).did<Recall>().size() == 1); }
  SECTION("link") {
    CHECK(worker.tell(LinkClosed{}).did<Recall>().size() == 10);
    CHECK(worker.join().hello.held.size() == 21);
  }
  CHECK(worker.tell(Withdrawn{Fence{12}}).returned() == Fences{12});
  CHECK(stages_of(worker, 12) == std::vector{Stage::waiting, Stage::returned});
}

TEST_CASE("a dropped task that waits ahead does not get the one before it killed") {
  Story worker(1);
  fill_ahead(worker);
  CHECK(worker.hear(wire::Drop{Story::fences({12})}).did<Terminate>().size() == 1);
  CHECK(worker.wait(1min).did<Kill>().empty());
  CHECK(worker.exit(11).wait(limits::kill_grace).did<Kill>().size() == 1);
}

TEST_CASE("a task that runs again has a slot to itself, its last checkpoint, and none of its later spawns") {
  Story worker(1);
  const Start first = worker.job(1).assign(1, 1, 5).did<Start>().at(0);
  const Start second = worker.tell(Room{first_slot, 2}).did<Start>().at(0);
  worker.tell(Spawned{no_call, Fence{1}, "", {"kept"}}).save(1, "half");
  worker.tell(Spawned{no_call, Fence{1}, "", {"dropped"}}).tell(Room{first_slot, 1});
  CHECK(worker.tell(Restart{second}).tell(Restart{first}).started().empty());
  const Start again = worker.ack().did<Start>().at(0);
  CHECK(again.fence == Fence{1});
  CHECK(again.checkpoint == "half");
  CHECK(worker.tell(Room{again.slot, 2}).started().empty());
  CHECK(worker.tell(Spawned{no_call, Fence{1}, "", {"new"}}).exit(1).started() == Fences{2});
  const wire::Spawn spawn = worker.sent<wire::Spawn>().at(0);
  CHECK(spawn.inputs == std::vector<std::string>{"new"});
  CHECK(spawn.offset == 1);
  CHECK(stages_of(worker, 1) == std::vector{Stage::waiting, Stage::running, Stage::interrupted, Stage::waiting,
                                            Stage::running, Stage::succeeded});
}

TEST_CASE("a task that waits to run again can be dropped") {
  Story worker(1);
  const Start first = worker.job(1).assign(1, 1, 2).did<Start>().at(0);
  worker.tell(Room{first_slot, 2}).tell(Restart{first});
  CHECK(worker.hear(wire::Drop{Story::fences({1})}).finished().ending == Ending::interrupted);
  CHECK(worker.exit(2).started().empty());
  CHECK(worker.hear(wire::Forget{JobId{1}}).did<RemoveFolder>().size() == 1);
}

TEST_CASE("a task that timed out beside another does not run again once a drain's grace is over") {
  Story worker(1);
  const Start first = worker.job(1, {.timeout = 10s}).assign(1, 1, 2).did<Start>().at(0);
  const Start second = worker.tell(Room{first_slot, 2}).did<Start>().at(0);
  worker.hear(wire::Drain{12s}).wait(10s + limits::kill_grace);
  REQUIRE(worker.did<Kill>().size() == 2);
  for (const Start& start : {second, first}) worker.executor.handle(Restart{start}, worker.now);
  CHECK(worker.step().started().empty());
  REQUIRE(worker.sent<wire::Finished>().size() == 2);
  CHECK(worker.finished().ending == Ending::interrupted);
  CHECK(worker.ack().sent<wire::Goodbye>().size() == 1);
}

TEST_CASE("the time to prepare counts against neither a timeout nor a duration") {
  Story worker(1);
  worker.job(1, {.timeout = 1s}).assign(1, 1).tell(Entered{Fence{1}, Phase::preparing});
  CHECK(worker.wait(5s).did<Terminate>().empty());
  CHECK(worker.tell(Entered{Fence{1}, Phase::running}).wait(300ms).exit(1).finished().took == 300ms);
}

TEST_CASE("a folder that is kept serves the next job with the same files at once") {
  const std::vector<FileSpec> files{{"a", 1, "sum"}};
  Story worker(1, {}, [](const StepSpec& step) { return step.handler; });
  const FolderId folder = worker.job(1, {.handler = true}, false, files).did<OpenFolder>().at(0).folder;
  worker.tell(FolderReady{folder}).tell(FolderKept{folder});
  CHECK(worker.hear(wire::Forget{JobId{1}}).did<RemoveFolder>().empty());
  CHECK(worker.job(2, {.handler = true}, false, files).did<OpenFolder>().empty());
  CHECK(worker.assign(2, 1).did<Start>().at(0).folder == folder);
  CHECK(worker.job(3, {}, false, files).did<OpenFolder>().size() == 1);
  CHECK(worker.exit(1).hear(wire::Forget{JobId{2}}).did<RemoveFolder>().empty());
  CHECK(worker.tell(FolderLeft{folder}).did<RemoveFolder>().size() == 1);
}

}  // namespace dorami::exec
