#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "tests/support/catch.hpp"
#include "tests/unit/net/fixture.hpp"

namespace dorami::net::test {
namespace {

TEST_CASE("a timer fires once, at its last setting, and not after it is cleared or destroyed") {
  Loop loop;
  std::string fired;
  const TimePoint start = now();
  Timer overdue(loop, [&] { fired += "overdue "; });
  Timer sooner(loop, [&] { fired += "sooner "; });
  Timer cleared(loop, [&] { fired += "cleared "; });
  Timer distant(loop, [&] { fired += "distant "; });
  auto destroyed = std::make_unique<Timer>(loop, [&] { fired += "destroyed "; });
  std::unique_ptr<Timer> later;
  later = std::make_unique<Timer>(loop, [&] {
    later.reset();
    loop.stop();
  });
  overdue.set(TimePoint::min());
  sooner.set(start + 1h);
  sooner.set(start + 2ms);
  cleared.set(start);
  cleared.set(never);
  distant.set(never - 1s);
  destroyed->set(start);
  destroyed.reset();
  later->set(start + 3ms);
  later->set(start + 20ms);
  run_to_stop(loop);
  CHECK(fired == "overdue sooner ");
  CHECK(now() >= start + 20ms);
}

TEST_CASE("an exception passes through the loop, which can run again") {
  Loop loop;
  loop.post([] { invariant(false, "planted"); });
  CHECK_THROWS_AS(run_to_stop(loop), std::logic_error);
  Timer timer(loop, [] { throw Error(Fault::damaged, "planted"); });
  timer.set(now());
  CHECK(says(error_of([&] { run_to_stop(loop); }), Fault::damaged, "planted"));
  const std::jthread other([&] { loop.post([&] { loop.stop(); }); });
  CHECK_NOTHROW(run_to_stop(loop));
}

TEST_CASE("a read watch is level-triggered, sees the hang-up and leaves the descriptor open") {
  std::array<int, 2> ends{};
  REQUIRE(pipe2(ends.data(), O_CLOEXEC) == 0);
  const Fd source(ends[0]);
  write_all(Fd(ends[1]).get(), "abc", "the pipe");
  Loop loop;
  std::string seen;
  std::unique_ptr<ReadWatch> watch;
  watch = std::make_unique<ReadWatch>(loop, source.get(), [&] {
    const std::string byte = read_up_to(source.get(), 1, "the pipe");
    seen += byte;
    if (!byte.empty()) return;
    watch.reset();
    loop.stop();
  });
  run_to_stop(loop);
  CHECK(seen == "abc");
  CHECK(fcntl(source.get(), F_GETFD) >= 0);
}

TEST_CASE("a signal is reported each time") {
  Loop loop;
  std::vector<int> seen;
  loop.on_signals({SIGUSR1, SIGUSR2}, [&](int signal) {
    seen.push_back(signal);
    if (seen.size() == 3) return loop.stop();
    raise(SIGUSR2);
  });
  raise(SIGUSR1);
  run_to_stop(loop);
  CHECK(seen == std::vector{SIGUSR1, SIGUSR2, SIGUSR2});
}

TEST_CASE("addresses and URLs") {
  CHECK(parse_address(":80").text() == "127.0.0.1:80");
  CHECK(parse_address("host_1.example").text() == "host_1.example:7420");
  CHECK(parse_address("[::1]:0").host == "::1");
  CHECK(parse_address("[::]").text() == "[::]:7420");
  for (const char* bad : {"", "a:", "a:65536", "a:-1", "::1", "[a]:1", "[::1", "a b:1", "a\r\nb"}) {
    CHECK(says(error_of([&] { parse_address(bad); }), Fault::bad_input, "bad address"));
  }

  std::string urls;
  for (const Url& url : parse_urls("a:1, https://b/,http://localhost:2,http://[::1]:3")) urls += url.text() + " ";
  CHECK(urls == "https://a:1 https://b:7420 http://localhost:2 http://[::1]:3 ");
  for (const char* bad : {"", "a,", "ftp://a", "https://a/v1", "https://u@a", "a:0", "http://192.0.2.1",
                          "http://127.0.0.1.example", "http://[::ffff:192.0.2.1]"}) {
    CHECK(says(error_of([&] { parse_urls(bad); }), Fault::bad_input, "bad URL"));
  }
}

TEST_CASE("a token is read back, and a bad one is not repeated") {
  const std::string text = cluster().token.text();
  CHECK(parse_token("\xef\xbb\xbf " + text + "\r\n", "a file").text() == text);
  for (const std::string& bad : {std::string(), text + "-x", text + " x", "dorami-king" + text.substr(12),
                                 std::string(text).erase(20, 1), text.substr(0, text.rfind('-') + 1)}) {
    const auto error = error_of([&] { parse_token(bad, "DORAMI_TOKEN"); });
    REQUIRE(says(error, Fault::unauthenticated, "DORAMI_TOKEN"));
    CHECK_FALSE(holds(error->what(), cluster().token.secret));
  }
}

TEST_CASE("faults and statuses map to each other") {
  for (const unsigned status : {400U, 401U, 403U, 404U, 409U, 413U, 500U, 503U, 507U}) {
    CHECK(status_of(fault_of(status)) == status);
  }
  CHECK(fault_of(502) == Fault::unavailable);
  CHECK(problem_detail(409, R"({"detail": "a\u001bb"})") == "a\\x1bb");
  CHECK(problem_detail(502, "<html>") == "502 Bad Gateway");
}

}  // namespace
}  // namespace dorami::net::test
