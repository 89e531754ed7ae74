#include "tests/support/catch.hpp"
#include "tests/unit/worker/story.hpp"

namespace dorami::exec {
namespace {

wire::Assign keyed(std::uint64_t fence, std::string key) {
  return {.first = {JobId{1}}, .fence = Fence{fence}, .key = std::move(key), .key_interval = 1s};
}

wire::Assign with_path(std::uint64_t job, std::uint64_t fence, Duration path) {
  return {.first = {JobId{job}}, .fence = Fence{fence}, .path = path};
}

}  // namespace

TEST_CASE("tasks of one key start an interval apart, and hold up no other key") {
  Story worker(4);
  worker.job(1).hear(keyed(1, "a"));
  CHECK(worker.hear(keyed(2, "a")).hear(keyed(3, "a")).started().empty());
  CHECK(worker.hear(keyed(4, "b")).started() == Fences{4});
  CHECK(worker.wait(999ms).started().empty());
  CHECK(worker.wait(1ms).started() == Fences{2});
  CHECK(worker.hear(wire::Recall{Story::fences({3})}).returned() == Fences{3});
  CHECK(worker.wait(2s).started().empty());
  CHECK(worker.join().hello.held.at(0).key == "a");
}

TEST_CASE("a key's interval counts from when its task really begins") {
  Story worker(4);
  worker.job(1).hear(keyed(1, "a")).tell(Entered{Fence{1}, Phase::preparing}).hear(keyed(2, "a"));
  CHECK(worker.wait(3s).started().empty());
  CHECK(worker.tell(Entered{Fence{1}, Phase::running}).wait(999ms).started().empty());
  CHECK(worker.wait(1ms).started() == Fences{2});
}

TEST_CASE("a key opens again after a task that never got past preparing") {
  Story worker(4);
  worker.job(1).hear(keyed(1, "a")).tell(Entered{Fence{1}, Phase::preparing}).hear(keyed(2, "a"));
  const bool collects = GENERATE(false, true);
  if (collects) worker.tell(Entered{Fence{1}, Phase::wrapping_up});
  CHECK(worker.exit(1, 1).wait(999ms).started().empty());
  CHECK(worker.wait(1ms).started() == Fences{2});
}

TEST_CASE("a key's rate that is raised or lifted holds at once") {
  Story worker(4);
  worker.job(1).hear(keyed(1, "a"));
  wire::Assign next = keyed(2, "a");
  next.key_interval = 100ms;
  CHECK(worker.hear(next).started().empty());
  CHECK(worker.wait(100ms).started() == Fences{2});
  next.fence = Fence{3};
  next.key_interval.reset();
  CHECK(worker.hear(next).started() == Fences{3});
}

TEST_CASE("within a job the longer path goes first, and other jobs keep their turn") {
  Story worker(1);
  worker.job(1).job(2).assign(1, 1).hear(with_path(2, 2, 0s)).hear(with_path(1, 3, 1s)).hear(with_path(1, 4, 9s));
  worker.hear(with_path(1, 5, 5s)).hear(with_path(1, 6, 9s));
  Fences order{1};
  while (order.size() < 6) order.push_back(worker.exit(order.back()).started().at(0));
  CHECK(order == Fences{1, 2, 4, 6, 5, 3});
}

TEST_CASE("spawns go just before a checkpoint or a success, again on a new link, and never with a failure") {
  Story worker(2);
  worker.job(1).hear(wire::Assign{.first = {JobId{1}}, .fence = Fence{1}, .count = 2, .depth = 3});
  CHECK(worker.tell(Spawned{CallId{1}, Fence{1}, "", {"a", "b"}}).wait(1s).sent<wire::Spawn>().empty());
  worker.tell(Spawned{CallId{2}, Fence{1}, "next", {"c"}}).save(1, "x");
  REQUIRE(worker.sent<wire::Spawn>().size() == 2);
  CHECK(worker.sent<wire::Spawn>().at(1).offset == 2);
  CHECK(worker.sent<wire::Spawn>().at(1).depth == 3);
  CHECK(std::holds_alternative<wire::Checkpoint>(worker.last.messages.at(2)));
  CHECK(worker.join().sent<wire::Spawn>().size() == 2);
  CHECK(worker.ack().tell(Spawned{CallId{3}, Fence{1}, "", {"d"}}).exit(1).sent<wire::Spawn>().at(0).offset == 3);
  CHECK(worker.tell(Spawned{CallId{4}, Fence{2}, "", {"e"}}).exit(2, 1).sent<wire::Spawn>().empty());
}

TEST_CASE("a task that spawns too much fails, however it exits") {
  Story worker(1);
  worker.job(1).assign(1, 1);
  worker.tell(Spawned{CallId{1}, Fence{1}, "", std::vector(64, std::string(limits::input, 'x'))});
  CHECK(worker.did<Answer>().at(0).error);
  CHECK(worker.save(1, "x").did<Answer>().at(0).error);
  CHECK(worker.exit(1).finished().ending == Ending::error);
}

TEST_CASE("retry_after goes with a failure alone") {
  Story worker(2);
  worker.job(1).assign(1, 1, 2).tell(RetryAfter{no_call, Fence{1}, 48h}).tell(RetryAfter{no_call, Fence{2}, 1s});
  CHECK(worker.exit(1, 1).finished().retry_after == limits::retry_after);
  CHECK_FALSE(worker.exit(2).finished().retry_after);
}

TEST_CASE("a read of outputs waits out an outage without stalling, and fails with its attempt") {
  Story worker(1);
  worker.job(1, {.stall_timeout = 1s}).assign(1, 1).tell(ReadOutputs{CallId{7}, Fence{1}, "first"});
  CHECK(worker.tell(LinkClosed{}).wait(1min).did<Terminate>().empty());
  const std::uint64_t request = worker.join().sent<wire::ReadOutputs>().at(0).request;
  const Answer answer = worker.hear(wire::Outputs{request, "bytes", wire::OutputCursor{2, 0}}).did<Answer>().at(0);
  CHECK(answer.bytes == "bytes");
  CHECK(answer.next->index == 2);
  worker.tell(ReadOutputs{CallId{8}, Fence{1}, "first"});
  CHECK(worker.hear(wire::Drop{Story::fences({1})}).did<Answer>().at(0).error);
}

TEST_CASE("an older coordinator is refused, until it has lasted longer than a deposed one could") {
  constexpr std::uint64_t epoch = std::uint64_t{1} << 32;
  Story worker(4);
  worker.job(1).assign(1, 9 * epoch);
  CHECK(worker.join().job(1).assign(1, 7 * epoch).did<HangUp>().size() == 1);
  CHECK(worker.wait(Executor::restore_after / 2).join().job(1).assign(1, 7 * epoch + 1).started().empty());
  CHECK(worker.wait(Executor::restore_after / 2).join().job(1).assign(1, 7 * epoch + 2).started().size() == 1);
}

}  // namespace dorami::exec
