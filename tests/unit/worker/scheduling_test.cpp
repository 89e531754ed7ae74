#include "tests/support/catch.hpp"
#include "tests/unit/worker/story.hpp"

namespace dorami::exec {

TEST_CASE("a worker fills its slots, and starts the next task in the step in which one ends") {
  Story worker(2);
  CHECK(worker.job(1).assign(1, 10, 4).started() == Fences{10, 11});
  CHECK(worker.exit(11).started() == Fences{12});
  CHECK(worker.tell(Ended{Fence{10}, {Ending::signalled, 139}}).started() == Fences{13});
  CHECK(worker.executor.running() == 2);
}

TEST_CASE("an urgent task takes the next free slot, ahead of a long run") {
  Story worker(1);
  worker.job(1).job(2).assign(1, 1, 30'000).assign(2, 50'000, 1, 1);
  CHECK(worker.exit(1).started() == Fences{50'000});
  CHECK(worker.exit(50'000).started() == Fences{2});
}

TEST_CASE("waiting gains a level a minute") {
  Story worker(1);
  worker.job(1).assign(1, 1).assign(1, 2).wait(150s).assign(1, 3, 1, 2).assign(1, 4, 1, 3);
  worker.hear(wire::Assign{.first = {JobId{1}}, .fence = Fence{5}, .priority = 1, .boost = 3});
  CHECK(worker.exit(1).started() == Fences{5});
  CHECK(worker.exit(5).started() == Fences{4});
  CHECK(worker.exit(4).started() == Fences{2});
}

TEST_CASE("a job's new priority reaches its waiting attempts, plus their step's") {
  Story worker(1);
  worker.job(1).job(2, {.priority = 3}).assign(1, 1, 3, 5).assign(2, 10, 1, 3).hear(wire::Reprioritise{JobId{2}, 3});
  CHECK(worker.exit(1).started() == Fences{10});
}

TEST_CASE("a task that waits for a resource blocks no other") {
  Story worker(3, {{"gpu", 1}});
  CHECK(worker.job(1, {.resources = {{"gpu", 1}}}).assign(1, 1, 2, 9).started() == Fences{1});
  CHECK(worker.job(2).assign(2, 10).started() == Fences{10});
  CHECK(worker.exit(1, 7).started() == Fences{2});
}

TEST_CASE("a recall takes tasks out of the middle of a run, and leaves those that started") {
  Story worker(1);
  worker.job(1, {.inputs = InputSlice{0, 4}});
  worker.hear(wire::Assign{.first = {JobId{1}, 0, 100}, .fence = Fence{1}, .count = 4, .inputs = {"a", "b", "c", "d"}});
  CHECK(worker.hear(wire::Recall{Story::fences({1, 3, 99})}).returned() == Fences{3});
  CHECK(worker.exit(1).did<Start>().at(0).input == "b");
  const Start last = worker.exit(2).did<Start>().at(0);
  CHECK(last.input == "d");
  CHECK(last.task.index == 103);
  CHECK(worker.executor.waiting() == 0);
}

TEST_CASE("a task that times out gets SIGTERM, then SIGKILL, and fails even if it exits 0") {
  Story worker(1);
  worker.job(1, {.timeout = 10s}).assign(1, 1, 2);
  CHECK(worker.wait(10s - 1us).did<Terminate>().empty());
  CHECK(worker.wait(1us).did<Terminate>().size() == 1);
  CHECK(worker.wait(limits::kill_grace - 1us).did<Kill>().empty());
  CHECK(worker.wait(1us).did<Kill>().size() == 1);
  CHECK(worker.exit(1).finished().ending == Ending::timed_out);
  CHECK(worker.started() == Fences{2});
}

TEST_CASE("output, progress and a checkpoint under way each put a stall off") {
  Story worker(1);
  worker.job(1, {.stall_timeout = 10s}).assign(1, 1);
  CHECK(worker.wait(9s).write(1, "x").wait(9s).did<Terminate>().empty());
  CHECK(worker.tell(ReportProgress{{}, {Fence{1}, 1, 2}}).wait(9s).did<Terminate>().empty());
  CHECK(worker.save(1, "c").wait(60s).did<Terminate>().empty());
  CHECK(worker.ack().wait(9s).did<Terminate>().empty());
  CHECK(worker.wait(1s).did<Terminate>().size() == 1);
}

TEST_CASE("after a failure that may end its job, only other jobs start until the Ack") {
  Story worker(1);
  worker.job(1, {}, true).job(2).assign(1, 1, 3).assign(2, 10);
  CHECK(worker.exit(1).started() == Fences{2});
  CHECK(worker.exit(2, 1).started() == Fences{10});
  CHECK(worker.exit(10).started().empty());
  CHECK(worker.ack().started() == Fences{3});
}

TEST_CASE("a job that waits for its files blocks no other, and asks again for what a lost link owed") {
  Story worker(2);
  const FolderId folder = worker.job(1, {}, false, {{"big", 64 * MiB}}).did<OpenFolder>().at(0).folder;
  CHECK(worker.assign(1, 1, 1, 9).job(2).assign(2, 2).started() == Fences{2});
  const auto asked = worker.tell(FolderLacks{folder, {{0, 64 * MiB}}}).sent<wire::Fetch>();
  CHECK(asked.size() * limits::piece == Window::smallest);
  CHECK(worker.hear(wire::FileData{JobId{1}, 0, std::string(limits::piece, 'x')}).did<WriteFolder>().size() == 1);
  CHECK(worker.tell(LinkClosed{}).join().sent<wire::Fetch>().at(0).offset == limits::piece);
  CHECK(worker.job(1, {}, false, {{"big", 64 * MiB}}).did<OpenFolder>().empty());
  CHECK(worker.assign(1, 3).tell(FolderReady{folder}).started() == Fences{3});
}

TEST_CASE("a folder that can't be made ends its attempts as the worker's fault, and is tried again") {
  Story worker(1);
  const FolderId folder = worker.job(1, {}, false, {{"f", 1}}).did<OpenFolder>().at(0).folder;
  worker.assign(1, 1, 2).tell(FolderFailed{folder, {Ending::worker_fault, 126, "disk full"}});
  CHECK(worker.sent<wire::Finished>().size() == 2);
  CHECK(worker.finished().ending == Ending::worker_fault);
  CHECK(worker.did<RemoveFolder>().size() == 1);
  CHECK(worker.assign(1, 3).did<OpenFolder>().size() == 1);
  CHECK(worker.started().empty());
}

TEST_CASE("a forgotten job's folder stays while an attempt uses it, and a retry gets a new one") {
  Story worker(2);
  const FolderId old = worker.job(1).assign(1, 1).did<Start>().at(0).folder;
  CHECK(worker.hear(wire::Forget{JobId{1}}).did<RemoveFolder>().empty());
  CHECK(worker.job(1).assign(1, 2).did<Start>().at(0).folder != old);
  CHECK(worker.exit(1).did<RemoveFolder>().at(0).folder == old);
}

TEST_CASE("with no link a worker finishes what runs, keeps the result, and starts nothing") {
  Story worker(1);
  worker.job(1).assign(1, 1, 5).tell(LinkClosed{}).wait(30s).write(1, "done").exit(1);
  CHECK(worker.started().empty());
  CHECK(worker.last.messages.empty());
  CHECK(worker.join().finished().output.bytes == "done");
  CHECK(worker.started().empty());
  REQUIRE(worker.hello.held.size() == 1);
  CHECK(worker.hello.held[0].age == 30s);
  CHECK(worker.ack().tell(LinkClosed{}).join().hello.held.empty());
}

TEST_CASE("after a freeze a worker starts neither a queued task nor one that lay in its socket") {
  Story worker(1);
  worker.job(1).assign(1, 1, 2);
  CHECK(worker.last.wake == worker.now + 3s);
  worker.now += 3s;
  SECTION("the exit is read first") { worker.exit(1); }
  SECTION("the socket is read first") {
    worker.executor.handle(Received{wire::Ping{}}, worker.now);
    worker.executor.handle(Received{wire::Assign{.first = {JobId{1}}, .fence = Fence{9}}}, worker.now);
    worker.exit(1);
  }
  CHECK(worker.started().empty());
  CHECK(worker.did<HangUp>().size() == 1);
  CHECK(worker.executor.waiting() == 0);
}

TEST_CASE("a coordinator that breaks the protocol is hung up on, and a refusal ends the worker") {
  Story worker(1);
  CHECK(worker.assign(7, 1).did<HangUp>().size() == 1);
  CHECK(worker.join().job(1).assign(1, 1, 0).did<HangUp>().size() == 1);
  CHECK(worker.tell(LinkOpened{}).hear(wire::Ping{4}).last.pongs.at(0).serial == 4);
  CHECK_THAT(worker.hear(wire::Refusal{"name taken"}).did<Quit>().at(0).error->what(),
             Catch::Matchers::EndsWith("name taken"));
}

TEST_CASE("a drain returns what waits, interrupts what outlasts the grace, and leaves once all is acknowledged") {
  Story worker(2);
  worker.job(1).assign(1, 1, 4).hear(wire::Drain{10s});
  CHECK(worker.sent<wire::Draining>().size() == 1);
  CHECK(worker.returned() == Fences{3, 4});
  CHECK(worker.assign(1, 5).returned() == Fences{5});
  CHECK(worker.wait(5s).exit(1).finished().succeeded());
  CHECK(worker.wait(5s).did<Terminate>().size() == 1);
  CHECK_FALSE(worker.save(2, "from the trap").ack().did<Answer>().at(0).error);
  CHECK(worker.exit(2).finished().ending == Ending::interrupted);
  CHECK(worker.wait(60s).sent<wire::Goodbye>().empty());
  CHECK(worker.ack().sent<wire::Goodbye>().size() == 1);
  CHECK_FALSE(worker.tell(LinkClosed{}).did<Quit>().at(0).error);
}

TEST_CASE("a second signal cuts the grace short") {
  Story worker(1);
  CHECK(worker.job(1).assign(1, 1).tell(StopRequested{}).did<Terminate>().empty());
  CHECK(worker.tell(StopRequested{}).did<Terminate>().size() == 1);
  CHECK(worker.exit(1).wait(Executor::farewell).did<Quit>().size() == 1);
}

TEST_CASE("a drained worker with no link waits only so long, and only if it holds a result") {
  Story worker(1);
  SECTION("idle") { CHECK(worker.tell(LinkClosed{}).tell(StopRequested{}).did<Quit>().size() == 1); }
  SECTION("with a result") {
    worker.job(1).assign(1, 1).tell(LinkClosed{}).tell(StopRequested{}).wait(20s).exit(1);
    CHECK(worker.wait(Executor::farewell_without_link - 1us).did<Quit>().empty());
    CHECK(worker.wait(1us).did<Quit>().size() == 1);
  }
}

}  // namespace dorami::exec
