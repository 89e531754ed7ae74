#include "common/limits.hpp"
#include "common/net/socket.hpp"
#include "tests/support/catch.hpp"
#include "tests/unit/net/fixture.hpp"

namespace dorami::net::test {
namespace {

using namespace std::string_literals;

/// Turns requests for /link into links that send each frame back.
struct EchoServer {
  explicit EchoServer(const KeyPair& certificate = cluster().server)
      : served([this](const auto& exchange) { handle(exchange); }, {certificate}) {}
  EchoServer(const EchoServer&) = delete;
  EchoServer& operator=(const EchoServer&) = delete;
  ~EchoServer() {
    std::promise<void> cleared;
    served.loop.post([&] {
      links.clear();
      cleared.set_value();
    });
    cleared.get_future().wait();
  }

  void handle(const std::shared_ptr<Exchange>& exchange) {
    const Request& request = exchange->request();
    if (request.path.at(0) != "link") throw Error(Fault::not_found, "no such route");
    if (request.headers.at("authorization") != "Bearer " + cluster().token.text()) {
      throw Error(Fault::unauthenticated, "the token is wrong");
    }
    const std::size_t id = links.size();
    links.push_back(exchange->upgrade({.frame = [this, id](auto frame) { links[id]->send(std::string(frame)); },
                                       .closed =
                                           [this, id](const Error& why) {
                                             links[id].reset();
                                             if (!std::exchange(any_closed, true)) first_close.set_value(why);
                                           }}));
  }

  std::vector<std::unique_ptr<Link>> links;
  bool any_closed = false;
  std::promise<Error> first_close;
  Served served;
};

struct Dialler {
  explicit Dialler(const Url& url, std::string_view path = "/link", const Token& token = cluster().token,
                   Duration timeout = 60s) {
    link = dial(loop, url, path, token, timeout,
                {[this] { opened = true; },
                 [this](std::string_view frame) {
                   frames.emplace_back(frame);
                   loop.stop();
                 },
                 [this](const Error& why) {
                   closed = why;
                   loop.stop();
                 }});
  }

  const std::vector<std::string>& await_frames(std::size_t count) {
    while (frames.size() < count && !closed) run_to_stop(loop);
    return frames;
  }

  const std::optional<Error>& await_close() {
    while (!closed) run_to_stop(loop);
    return closed;
  }

  Loop loop;
  std::unique_ptr<Link> link;
  bool opened = false;
  std::vector<std::string> frames;
  std::optional<Error> closed;
};

std::string upgrade_request() {
  return "GET /link HTTP/1.1\r\nHost: a\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
         "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\nAuthorization: Bearer " +
         cluster().token.text() + "\r\n\r\n";
}

TEST_CASE("frames of every size arrive in order, and an urgent one goes first") {
  EchoServer server;
  Dialler client(server.served.url());
  std::vector<std::string> sent{"urgent"};
  for (const std::uint64_t size : {0UL, 1UL, 125UL, 126UL, 1536UL, 64 * KiB, 64 * KiB + 1, limits::frame, 7UL}) {
    client.link->send(sent.emplace_back(size, static_cast<char>(0x80 + size % 100)));
  }
  client.link->send_urgent("urgent");
  CHECK(client.link->backlog() > limits::frame);
  CHECK((client.await_frames(sent.size()) == sent));
  CHECK(client.opened);
  CHECK(client.link->backlog() == 0);
}

TEST_CASE("a send on an idle link is written at once, so it survives the link") {
  Served served([](const auto& exchange) {
    const auto link = std::make_shared<std::unique_ptr<Link>>();
    *link = exchange->upgrade({.opened = [link] {
      (*link)->send("goodbye");
      link->reset();
    }});
  });
  Dialler client(served.url());
  CHECK(says(client.await_close(), Fault::unavailable, "closed"));
  CHECK(client.frames == std::vector{"goodbye"s});
}

TEST_CASE("a refused link says why") {
  EchoServer server;
  Token wrong = cluster().token;
  wrong.secret = "wrong";
  CHECK(says(Dialler(server.served.url(), "/link", wrong).await_close(), Fault::unauthenticated, "the token is wrong"));
  CHECK(says(Dialler(server.served.url(), "/link2").await_close(), Fault::not_found, "another protocol version"));
  CHECK(HttpClient(server.served.url(), cluster().token).send({.target = "/link"}).status == 400);
  RawClient plain(server.served.url().address);
  plain.send(upgrade_request());
  CHECK(plain.read_until("\r\n").starts_with("HTTP/1.1 400"));
}

TEST_CASE("a dial gives up on a server that never answers") {
  Loop never_run;
  const Listener listener(never_run, {"127.0.0.1", 0}, nullptr);
  Dialler client({{"127.0.0.1", listener.port()}}, "/link", cluster().token, 50ms);
  CHECK(says(client.await_close(), Fault::unavailable, "timed out"));
  CHECK_FALSE(client.opened);
}

TEST_CASE("the secret never reaches an impostor") {
  KeyPair forged = Cluster().server;
  const std::string end = "-----END CERTIFICATE-----\n";
  SECTION("of another cluster") {}
  SECTION("that shows the real CA behind a leaf that it did not sign") {
    forged.certificate =
        forged.certificate.substr(0, forged.certificate.find(end)) + end + cluster().authority.certificate;
  }
  SECTION("that shows the whole real chain behind its own") { forged.certificate += cluster().server.certificate; }
  EchoServer impostor(forged);
  const Url url = impostor.served.url();
  CHECK(says(Dialler(url).await_close(), Fault::unauthenticated, "does not vouch"));
  CHECK(says(error_of([&] { HttpClient(url, cluster().token).send({.target = "/link"}); }), Fault::unauthenticated,
             "does not vouch"));
  // It does serve, and has seen only this request, which holds no token.
  CHECK(HttpClient(url, std::nullopt).send({.target = "/healthz"}).status == 404);
  CHECK(impostor.served.requests == 1);
}

TEST_CASE("a bad frame closes only its own link") {
  EchoServer server;
  Dialler bystander(server.served.url());
  bystander.link->send("before");
  bystander.await_frames(1);

  const auto reason_for = [&](const std::string& bytes, bool leaves) {
    auto raw = std::make_unique<RawClient>(server.served.url().address, &cluster().authority);
    raw->send(upgrade_request());
    REQUIRE(raw->read_until("\r\n\r\n").starts_with("HTTP/1.1 101"));
    raw->send(bytes);
    if (leaves) raw.reset();
    return await(server.first_close);
  };
  SECTION("oversized") {
    Dialler client(server.served.url());
    client.link->send(std::string(limits::frame + 1, 'x'));
    CHECK(says(client.await_close(), Fault::unavailable, ""));
    CHECK(says(await(server.first_close), Fault::unavailable, "more than 16"));
  }
  SECTION("truncated") { CHECK(says(reason_for("\x82\x90\0\0\0\0half"s, true), Fault::unavailable, "cut short")); }
  SECTION("text") { CHECK(says(reason_for("\x81\x82\0\0\0\0hi"s, false), Fault::unavailable, "text frame")); }
  SECTION("garbage") {
    CHECK(says(reason_for("\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff", false), Fault::unavailable,
               "protocol"));
  }

  bystander.link->send("after");
  CHECK(bystander.await_frames(2) == std::vector{"before"s, "after"s});
}

TEST_CASE("a link may be destroyed at any moment, and is then silent") {
  EchoServer server;
  Loop loop;
  for (int turns = 0; turns < 400; turns += 7) {
    std::unique_ptr<Link> link;
    const auto check_alive = [&](auto&&...) { CHECK(link); };
    link = dial(loop, server.served.url(), "/link", cluster().token, 60s, {check_alive, check_alive, check_alive});
    for (int count = 0; count < 20; ++count) link->send(std::string(20'000, 'x'));
    Timer end(loop, [&] {
      link.reset();
      loop.post([&] { loop.stop(); });
    });
    end.set(now() + turns * 20us);
    run_to_stop(loop);
    CHECK_FALSE(link);
  }
}

TEST_CASE("an exception from a link's callback passes through the loop") {
  EchoServer server;
  Loop loop;
  const auto link = dial(loop, server.served.url(), "/link", cluster().token, 60s,
                         {.frame = [](auto) { throw Error(Fault::damaged, "planted"); }});
  link->send("x");
  CHECK(says(error_of([&] { run_to_stop(loop); }), Fault::damaged, "planted"));
}

}  // namespace
}  // namespace dorami::net::test
