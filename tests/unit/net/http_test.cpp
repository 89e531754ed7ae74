#include <fcntl.h>
#include <sys/resource.h>

#include <csignal>

#include "common/net/socket.hpp"
#include "tests/support/catch.hpp"
#include "tests/unit/net/fixture.hpp"

namespace dorami::net::test {
namespace {

std::string answer_to(const Served& served, std::string_view request) {
  RawClient client(served.url().address);
  client.send(request);
  return client.read_until();
}

TEST_CASE("one port serves TLS and plain HTTP, on a kept connection") {
  const Served served([](const auto& exchange) {
    if (exchange->request().path.empty()) return exchange->respond({.body = exchange->request().peer});
    describe_request(exchange);
  });
  HttpClient client(served.url(GENERATE(true, false)), cluster().token);
  const std::string peer = client.send({.target = "/"}).body;
  CHECK(client.send({.target = "/a+b/" + url_encode("c/d é%") + "?x=1+2&y&z=%26"}).body ==
        "GET /a+b/c/d é% x=1 2 y= z=& ");
  const std::string body(1 * MiB, 'b');
  CHECK((client.send({.method = "PUT", .target = "/a", .body = body}).body == "PUT /a " + body));
  CHECK(client.send({.method = "HEAD", .target = "/a"}).body.empty());
  CHECK(client.send({.target = "/a?stranger"}).status == 401);
  CHECK(client.send({.target = "/"}).body == peer);
}

TEST_CASE("an oversized or unwelcome body is refused unread, and the client gets the answer") {
  const Served served(describe_request);
  HttpClient client(served.url(GENERATE(true, false)), cluster().token);
  const std::string body(32 * MiB, 'b');
  CHECK(client.send({.method = "POST", .target = "/a", .body = body}).status == 413);
  CHECK(client.send({.method = "POST", .target = "/a?stranger", .body = body}).status == 401);
  CHECK(client.send({.target = "/a"}).status == 200);

  const std::string head = "POST /a HTTP/1.1\r\nContent-Length: " + std::to_string(body.size()) + "\r\n";
  CHECK(answer_to(served, head + "Expect: 100-continue\r\n\r\n").starts_with("HTTP/1.1 413"));
  CHECK(answer_to(served, head + "\r\n" + body).starts_with("HTTP/1.1 413"));
  CHECK(answer_to(served, "POST /a HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n2000000\r\n" + body)
            .starts_with("HTTP/1.1 413"));
}

TEST_CASE("100-continue, a chunked body, HEAD and pipelining") {
  const Served served(describe_request);
  RawClient client(served.url().address);
  client.send("POST /a HTTP/1.1\r\nExpect: 100-Continue\r\nTransfer-Encoding: chunked\r\n\r\n");
  CHECK(client.read_until("\r\n\r\n") == "HTTP/1.1 100 Continue\r\n\r\n");
  client.send("2\r\nab\r\n1\r\nc\r\n0\r\n\r\nHEAD /b HTTP/1.1\r\n\r\nGET /c HTTP/1.0\r\n\r\n");
  CHECK(client.read_until() ==
        "HTTP/1.1 200 OK\r\ncontent-length: 11\r\n\r\nPOST /a abc"
        "HTTP/1.1 200 OK\r\ncontent-length: 7\r\n\r\n"
        "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: 7\r\n\r\nGET /c ");
}

TEST_CASE("malformed requests get a 400, and the server goes on") {
  const Served served(describe_request);
  const std::string rest = " HTTP/1.1\r\nConnection: close\r\n";
  const std::string chunked = "POST /" + rest + "Transfer-Encoding: chunked\r\n\r\n";
  for (const std::string& request :
       {std::string("\x01 nonsense\r\n\r\n"), "GET /%zz" + rest + "\r\n", "GET /a?b=%4" + rest + "\r\n",
        "GET /?a=1&a=2" + rest + "\r\n", "GET a" + rest + "\r\n", "GET /" + rest + "X: " + std::string(100'000, 'x'),
        "POST /" + rest + "Content-Length: -1\r\n\r\n", "POST /" + rest + "Transfer-Encoding: gzip\r\n\r\n",
        chunked + "zz\r\n", chunked + "1;" + std::string(100'000, 'x')}) {
    CAPTURE(request.substr(0, 100));
    const std::string answer = answer_to(served, request);
    CHECK(answer.starts_with("HTTP/1.1 400"));
    CHECK(holds(answer, "detail"));
  }
  HttpClient client(served.url(), cluster().token);
  CHECK(says(error_of([&] { client.send({.target = "/", .headers = {{"key", "a\r\nb: c"}}}); }), Fault::bad_input,
             "line break"));
  CHECK(client.send({.target = "/"}).status == 200);
}

TEST_CASE("an answer may come later, and a peer that gives up is noticed") {
  std::shared_ptr<Exchange> kept;
  std::promise<void> arrived;
  std::promise<void> abandoned;
  Served served([&](const auto& exchange) {
    kept = exchange;
    exchange->on_abandoned([&] { abandoned.set_value(); });
    arrived.set_value();
  });
  auto client = std::make_unique<RawClient>(served.url().address, &cluster().authority);
  client->send("GET / HTTP/1.1\r\n\r\n");
  await(arrived);
  SECTION("answered") {
    served.run([&] {
      kept->respond({.status = 204});
      kept->respond({.status = 500});
    });
    CHECK(client->read_until("\r\n\r\n") == "HTTP/1.1 204 No Content\r\n\r\n");
  }
  SECTION("abandoned") {
    client.reset();
    CHECK_NOTHROW(await(abandoned));
    CHECK_NOTHROW(served.run([&] { kept->respond({}); }));
  }
}

TEST_CASE("a streamed answer arrives whole, or else as an error") {
  const Served served([](const auto& exchange) {
    const bool fails = exchange->request().query.contains("fail");
    exchange->respond({.body = "start", .more = [fails, left = 100]() mutable {
                         if (fails && left == 50) throw Error(Fault::internal, "planted");
                         return std::string(left-- > 0 ? 100'000 : 0, 'x');
                       }});
  });
  HttpClient client(served.url(), cluster().token);
  std::size_t size = 0;
  CHECK(client.send({.target = "/", .sink = [&](auto piece) { size += piece.size(); }}).body.empty());
  CHECK(size == 10'000'005);
  CHECK(says(error_of([&] { client.send({.target = "/?fail"}); }), Fault::unavailable, "no whole answer"));
  CHECK(says(error_of([&] { client.send({.target = "/", .sink = [](auto) { throw Error(Fault::full, "planted"); }}); }),
             Fault::full, "planted"));
  CHECK(client.send({.target = "/"}).body.size() == size);
}

TEST_CASE("a client outlasts a restart of the server, and says what is wrong meanwhile") {
  auto served = std::make_unique<Served>(describe_request);
  const Url url = served->url();
  const auto start = [&] {
    return std::make_unique<Served>(describe_request, ServerCertificates{cluster().server}, url.address.port);
  };
  HttpClient client({{"localhost", url.address.port}}, cluster().token);
  CHECK(client.send({.target = "/"}).status == 200);
  CHECK(says(error_of(start), Fault::conflict, "port is in use"));
  served.reset();
  served = start();
  CHECK(client.send({.target = "/"}).status == 200);
  served.reset();
  CHECK(says(error_of([&] { client.send({.target = "/"}); }), Fault::unavailable, "connection refused"));
}

TEST_CASE("a silent server times out, and signals don't cut the wait short") {
  const Served served([](const auto& /*exchange*/) {});
  HttpClient client(served.url(false), cluster().token);
  struct sigaction action{};
  struct sigaction earlier{};
  action.sa_handler = [](int) {};
  sigaction(SIGUSR1, &action, &earlier);
  {
    const std::jthread pest([victim = pthread_self()](const std::stop_token& stop) {
      for (; !stop.stop_requested(); std::this_thread::sleep_for(1ms)) pthread_kill(victim, SIGUSR1);
    });
    const TimePoint start = now();
    CHECK(says(error_of([&] { client.send({.target = "/", .timeout = 100ms}); }), Fault::unavailable, "timed out"));
    CHECK(now() - start >= 100ms);
  }
  sigaction(SIGUSR1, &earlier, nullptr);
}

TEST_CASE("a server that does not speak TLS is named as such") {
  Loop loop;
  Fd accepted;
  const Listener listener(loop, {"127.0.0.1", 0}, [&](Fd socket, const Endpoint& /*peer*/) {
    accepted = std::move(socket);
    write_all(accepted.get(), "HTTP/1.1 400 Bad Request\r\n\r\n", "the socket");
    loop.stop();
  });
  const std::jthread thread([&] { loop.run(); });
  HttpClient client({{"127.0.0.1", listener.port()}}, cluster().token);
  CHECK(says(error_of([&] { client.send({.target = "/"}); }), Fault::unavailable, "not a TLS server"));
}

TEST_CASE("no descriptor of a server or a client is inherited") {
  const auto inheritable = [] {
    int count = 0;
    for (int fd = 0; fd < 1024; ++fd) count += fcntl(fd, F_GETFD) == 0 ? 1 : 0;
    return count;
  };
  const int before = inheritable();
  const Served served(describe_request);
  HttpClient client(served.url(), cluster().token);
  CHECK(client.send({.target = "/"}).status == 200);
  CHECK(inheritable() == before);
}

TEST_CASE("a listener that runs out of descriptors pauses, and then goes on") {
  Loop loop;
  int accepted = 0;
  const Listener listener(loop, {"127.0.0.1", 0}, [&](Fd /*socket*/, const Endpoint& /*peer*/) {
    ++accepted;
    loop.stop();
  });
  const RawClient client({"127.0.0.1", listener.port()});
  rlimit plenty{};
  getrlimit(RLIMIT_NOFILE, &plenty);
  int accepted_while_short = -1;
  Timer relief(loop, [&] {
    accepted_while_short = accepted;
    setrlimit(RLIMIT_NOFILE, &plenty);
  });
  relief.set(now() + 50ms);
  const rlimit none{0, plenty.rlim_max};
  setrlimit(RLIMIT_NOFILE, &none);
  run_to_stop(loop);
  CHECK(accepted_while_short == 0);
  CHECK(accepted == 1);
}

TEST_CASE("other clients verify the cluster's certificate by name") {
  const Served served(describe_request);
  for (const char* name : {"localhost", "127.0.0.1", "::1", "coordinator.example", "192.0.2.7"}) {
    CHECK_NOTHROW(RawClient(served.url().address, &cluster().authority, name));
  }
  CHECK_THROWS(RawClient(served.url().address, &cluster().authority, "other.example"));
  CHECK(says(error_of([] { issue_certificate(cluster().authority, {"a,DNS:b"}); }), Fault::bad_input, "a,DNS:b"));
}

TEST_CASE("the operator's own certificate is for other clients only") {
  const Cluster other;
  const Served served(describe_request, {cluster().server, other.server});
  CHECK_NOTHROW(RawClient(served.url().address, &other.authority));
  CHECK(HttpClient(served.url(), cluster().token).send({.target = "/"}).status == 200);

  const auto serve = [](const KeyPair& own) {
    return error_of([&] { Served(describe_request, {cluster().server, own}); });
  };
  CHECK(says(serve({other.server.certificate, cluster().server.key}), Fault::bad_input, "key does not match"));
  CHECK(says(serve({"text", other.server.key}), Fault::bad_input, "not a certificate"));
  CHECK(says(serve({other.server.certificate, ""}), Fault::bad_input, "not a private key"));
}

}  // namespace
}  // namespace dorami::net::test
