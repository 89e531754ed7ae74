#include <random>

#include "tests/support/catch.hpp"
#include "tests/unit/worker/story.hpp"

namespace dorami::exec {
namespace {

std::string noise(std::size_t size) {
  std::minstd_rand random(7);
  std::string bytes(size, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random());
  return bytes;
}

/// Acknowledges until the Finished comes, and returns the stream that the reports add up to.
std::string collect(Story& worker, Stream stream) {
  std::string whole;
  for (;; worker.ack()) {
    REQUIRE_FALSE(worker.last.messages.empty());
    for (const wire::Piece& piece : worker.sent<wire::Piece>()) {
      REQUIRE((piece.offset == whole.size() && !piece.bytes.empty() && piece.bytes.size() <= limits::piece));
      whole += piece.bytes;
    }
    if (worker.sent<wire::Finished>().empty()) continue;
    const wire::Tail tail = stream == Stream::output ? worker.finished().output : worker.finished().log;
    REQUIRE((tail.offset == whole.size() && tail.bytes.size() <= limits::inline_output));
    return whole + tail.bytes;
  }
}

}  // namespace

TEST_CASE("a short task's output and log go at once, inside its result") {
  Story worker(1);
  CHECK(worker.job(1).assign(1, 1).sent<wire::Started>().size() == 1);
  CHECK(worker.write(1, "out").write(1, "err", Stream::log).wait(2ms).last.messages.empty());
  const wire::Finished result = worker.exit(1, 3).finished();
  CHECK(result.output.bytes == "out");
  CHECK(result.log.bytes == "err");
  CHECK(result.error == "exited with code 3");
  CHECK(result.took == 2ms);
  CHECK(worker.last.actions.empty());
}

TEST_CASE("a running task's output and its latest progress go out promptly") {
  Story worker(1);
  worker.job(1).assign(1, 1).write(1, "a").write(1, "b");
  worker.tell(ReportProgress{{}, {Fence{1}, 1, 9}}).tell(ReportProgress{{}, {Fence{1}, 2, 9}});
  CHECK(worker.wait(Attempts::stream_delay).sent<wire::Piece>().at(0).bytes == "ab");
  REQUIRE(worker.sent<wire::Progress>().size() == 1);
  CHECK(worker.sent<wire::Progress>()[0].done == 2);
  CHECK(worker.exit(1).finished().output.offset == 2);
}

TEST_CASE("reports are gathered only while the queue is deep") {
  Story worker(1);
  SECTION("deep") {
    CHECK(worker.job(1).assign(1, 1, 100).wait(1ms).exit(1).last.messages.empty());
    CHECK(worker.wait(1ms).exit(2).last.messages.empty());
    CHECK(worker.wait(limits::report_delay - 1ms).sent<wire::Finished>().size() == 2);
    CHECK(worker.sent<wire::Started>().size() == 1);
    CHECK(worker.sent<wire::Mark>().size() == 1);
  }
  SECTION("deep, but of another job") {
    worker.job(1).assign(1, 1).job(2).assign(2, 2, 100);
    CHECK(worker.wait(1ms).exit(1).finished().succeeded());
  }
  SECTION("for no longer than half of the queue lasts") {
    CHECK(worker.job(1).assign(1, 1, 13).wait(1ms).exit(1).last.messages.empty());
    CHECK(worker.wait(5ms).sent<wire::Finished>().size() == 1);
  }
  SECTION("shallow") { CHECK(worker.job(1).assign(1, 1, 3).wait(1ms).exit(1).finished().succeeded()); }
  SECTION("deep, but of long tasks") { CHECK(worker.job(1).assign(1, 1, 100).wait(1s).exit(1).finished().succeeded()); }
}

TEST_CASE("output that the link can't take waits in a spool, and arrives whole") {
  Story worker(1);
  worker.job(1).assign(1, 1, 2);
  const std::string output = noise(5 * MiB + 17);
  std::uint64_t unacknowledged = 0;
  for (std::size_t at = 0; at < output.size(); at += 50'000) {
    for (const auto& piece : worker.write(1, output.substr(at, 50'000)).sent<wire::Piece>()) {
      unacknowledged += piece.bytes.size();
    }
  }
  CHECK(unacknowledged <= Window::smallest + limits::piece);
  CHECK(worker.spools.at({Fence{1}, Stream::output}).size() >= output.size() - unacknowledged - limits::inline_output);
  CHECK(worker.exit(1).started() == Fences{2});
  CHECK((collect(worker.tell(LinkClosed{}).join(), Stream::output) == output));
  CHECK(worker.spools.empty());
}

TEST_CASE("a long log keeps its head and its tail, and marks the cut") {
  Story worker(1);
  const std::string log = noise(2 * limits::log_head);
  worker.job(1).assign(1, 1).tell(LinkClosed{});
  for (std::size_t at = 0; at < log.size(); at += 30'000) worker.write(1, log.substr(at, 30'000), Stream::log);
  const std::string kept = collect(worker.exit(1).join(), Stream::log);
  CHECK(kept.size() <= limits::log_head + limits::log_tail);
  CHECK(kept.starts_with(log.substr(0, limits::log_head) + "\n[dorami: 983104 bytes of log cut here]\n"));
  CHECK(kept.ends_with(log.substr(log.size() - 65'000)));
}

TEST_CASE("output past the limit, with what a checkpoint kept, fails the task") {
  Story worker(1);
  worker.job(1, {.max_output = 10});
  worker.hear(wire::Assign{.first = {JobId{1}}, .fence = Fence{1}, .checkpoint = "c", .kept_output = 6});
  CHECK(worker.write(1, "1234").did<Terminate>().empty());
  CHECK(worker.write(1, "5").did<Terminate>().size() == 1);
  CHECK(worker.save(1, "past the cut").did<Answer>().at(0).error);
  CHECK(worker.exit(1).finished().ending == Ending::output_too_large);
}

TEST_CASE("a spool that fails is the worker's fault, even after the task has exited 0") {
  Story worker(1);
  worker.job(1).assign(1, 1).tell(LinkClosed{}).write(1, noise(MiB)).exit(1);
  worker.tell(SpoolFailed{{Fence{1}, Stream::output}, "disk full"}).join();
  CHECK(worker.finished().ending == Ending::worker_fault);
  CHECK(worker.finished().error == "disk full");
  CHECK(worker.spools.empty());
}

TEST_CASE("a checkpoint follows exactly the output before it, and its call waits out an outage") {
  Story worker(1);
  worker.job(1).assign(1, 1).tell(LinkClosed{}).write(1, noise(10'000)).save(1, "one").write(1, noise(10'000));
  CHECK(worker.wait(60s).did<Answer>().empty());
  for (int link = 0; link < 2; ++link) {
    auto messages = worker.tell(LinkClosed{}).join().last.messages;
    std::erase_if(messages, [](const auto& message) { return std::holds_alternative<wire::Mark>(message); });
    CHECK(std::get<wire::Piece>(messages.at(0)).bytes.size() == 10'000);
    CHECK(std::get<wire::Checkpoint>(messages.at(1)).output_size == 10'000);
    CHECK(std::get<wire::Piece>(messages.at(2)).offset == 10'000);
    CHECK(worker.did<Answer>().empty());
  }
  CHECK_FALSE(worker.ack().did<Answer>().at(0).error);
}

TEST_CASE("load gives the last checkpoint that was saved, which may be empty") {
  Story worker(1);
  const auto load = [&] { return worker.tell(LoadCheckpoint{CallId{1}, Fence{1}}).did<Answer>().at(0).bytes; };
  worker.job(1).hear(wire::Assign{.first = {JobId{1}}, .fence = Fence{1}, .checkpoint = "earlier"});
  CHECK(worker.save(1, std::string(limits::checkpoint + 1, 'x')).did<Answer>().at(0).error->fault() ==
        Fault::too_large);
  worker.save(1, "");
  CHECK(load() == "earlier");
  worker.ack();
  CHECK(load().empty());
}

TEST_CASE("a dropped attempt is stopped, its checkpoints fail, and it is no success") {
  Story worker(1);
  worker.job(1).assign(1, 1, 2).write(1, "x").save(1, "c").hear(wire::Drop{Story::fences({1, 2})});
  CHECK(worker.did<Answer>().at(0).error);
  CHECK(worker.did<Terminate>().size() == 1);
  CHECK(worker.returned() == Fences{2});
  CHECK(worker.ack().did<Answer>().empty());
  CHECK(worker.save(1, "again").did<Answer>().at(0).error);
  CHECK(worker.exit(1).finished().ending == Ending::interrupted);
}

TEST_CASE("of an attempt that a Welcome drops, only its end is sent again") {
  Story worker(1);
  worker.job(1).assign(1, 1).write(1, noise(MiB)).exit(1).tell(LinkClosed{}).join({1});
  CHECK(worker.sent<wire::Piece>().empty());
  CHECK(worker.sent<wire::Finished>().size() == 1);
  CHECK(worker.finished().ending == Ending::interrupted);
  CHECK(worker.spools.empty());
  CHECK(worker.ack().tell(LinkClosed{}).join().hello.held.empty());
}

TEST_CASE("a worker whose results are never acknowledged stops starting tasks") {
  Story worker(1);
  worker.job(1).assign(1, 1, limits::attempts_per_worker);
  for (std::uint64_t fence = 1; fence <= limits::attempts_per_worker; ++fence) worker.exit(fence);
  CHECK(worker.assign(1, 50'000).started().empty());
  CHECK(worker.ack().started() == Fences{50'000});
}

}  // namespace dorami::exec
