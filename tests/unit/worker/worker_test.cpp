#include "worker/link/worker.hpp"

#include <fmt/core.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <fstream>

#include "common/digest.hpp"
#include "common/log.hpp"
#include "common/net/http_server.hpp"
#include "serialization/codec.hpp"
#include "tests/unit/worker/fixtures.hpp"
#include "tests/unit/worker/story.hpp"

namespace dorami {
namespace {

/// A real worker process, joined over TLS to a coordinator that the test plays.
class Rig {
 public:
  static constexpr int refused = 3;

  /// `prepare` runs in the worker's process.
  explicit Rig(const std::function<void(WorkerOptions&)>& prepare = {}) {
    const net::KeyPair authority = net::make_authority();
    server_.emplace(
        loop, net::Address{"127.0.0.1", 0}, net::ServerCertificates{net::issue_certificate(authority, {"127.0.0.1"})},
        net::HttpHandlers{[](const net::Request&) { return 0; }, [this](const auto& exchange) { accept(*exchange); },
                          [](const Error&) { return net::Response{500}; }});
    const net::Token token{net::Role::worker, net::fingerprint(authority.certificate), "secret"};
    WorkerOptions options{.join = {{{"127.0.0.1", server_->port()}}},
                          .token = [token] { return net::Token(token); },
                          .name = "w",
                          .slots = 2,
                          .data = temp.path()};
    pid = fork();
    REQUIRE(pid >= 0);
    if (pid > 0) return;
    try {
      closefrom(3);
      log::configure(log::Level::error, log::Format::text);
      if (prepare) prepare(options);
      _exit(run_worker(options));
    } catch (const Error&) {
      _exit(refused);
    }
  }
  Rig(const Rig&) = delete;
  Rig& operator=(const Rig&) = delete;
  ~Rig() {
    if (pid > 0 && kill(pid, SIGKILL) == 0) waitpid(pid, nullptr, 0);
  }

  void send(const wire::ToWorker& message) { link->send(encode(message)); }

  template <class Message>
  Message await(std::size_t number = 1) {
    run_until(loop, [&] { return exec::all_of_type<Message>(heard).size() >= number; });
    return exec::all_of_type<Message>(heard)[number - 1];
  }

  void start(const std::string& script, std::vector<FileSpec> files = {}) {
    await<wire::Hello>();
    send(wire::JobOrder{JobId{1}, std::move(files)});
    send(wire::StepOrder{JobId{1}, 0, {.name = "main", .run = {"sh", "-c", script}}});
    send(wire::Assign{.first = {JobId{1}}, .fence = Fence{1}});
  }

  int exit_status() {
    int status = 0;
    run_until(loop, [&] { return waitpid(pid, &status, WNOHANG) == pid; });
    pid = 0;
    return status;
  }

  tasks::TempFolder temp{"test"};
  net::Loop loop;
  pid_t pid = 0;
  std::unique_ptr<net::Link> link;
  std::vector<wire::FromWorker> heard;
  std::string bundle;
  bool acknowledges = true;

 private:
  void accept(net::Exchange& exchange) {
    link = exchange.upgrade({[] {}, [this](std::string_view frame) { receive(frame); }, [](const Error&) {}});
  }

  void receive(std::string_view frame) {
    while (!frame.empty()) {
      const auto& message = heard.emplace_back(decode_front<wire::FromWorker>(frame));
      if (std::holds_alternative<wire::Hello>(message)) send(wire::Welcome{1h});
      if (const auto* mark = std::get_if<wire::Mark>(&message); mark && acknowledges) send(wire::Ack{mark->serial});
      if (const auto* fetch = std::get_if<wire::Fetch>(&message)) {
        send(wire::FileData{fetch->job, fetch->offset, bundle.substr(fetch->offset, fetch->size)});
      }
      if (std::holds_alternative<wire::Goodbye>(message)) loop.post([this] { link.reset(); });
    }
  }

  std::optional<net::HttpServer> server_;
};

}  // namespace

TEST_CASE("a worker fetches a file, streams a large output, removes the folder and drains") {
  Rig rig;
  for (int line = 0; line < 400'000; ++line) rig.bundle += std::to_string(line) + '\n';
  rig.start("pwd >&2; cat in/data", {{"in/data", rig.bundle.size(), sha256_hex(rig.bundle)}});
  const auto result = rig.await<wire::Finished>();
  std::map<Stream, std::string> streams;
  for (const auto& piece : exec::all_of_type<wire::Piece>(rig.heard)) streams[piece.stream] += piece.bytes;
  CHECK(result.succeeded());
  CHECK((streams[Stream::output] + result.output.bytes == rig.bundle));

  std::string folder = streams[Stream::log] + result.log.bytes;
  folder.pop_back();
  CHECK(std::filesystem::exists(folder));
  rig.send(wire::Forget{JobId{1}});
  run_until(rig.loop, [&] { return !std::filesystem::exists(folder); });

  kill(rig.pid, SIGTERM);
  rig.await<wire::Goodbye>();
  CHECK(rig.exit_status() == 0);
}

TEST_CASE("a worker dials again, and names the task that ran on meanwhile") {
  Rig rig;
  rig.start("echo up; sleep 600");
  rig.await<wire::Piece>();
  SECTION("after a cut") { rig.link.reset(); }
  SECTION("after a malformed frame") { rig.link->send("\xff\xff"); }
  const auto hello = rig.await<wire::Hello>(2);
  CHECK(hello.held.size() == 1);
  CHECK(hello.identity == read_file(rig.temp.path() / "identity", KiB));
}

TEST_CASE("no process of a task survives a SIGKILL of the worker or of its guardian") {
  Rig rig;
  rig.start(leave_stray + "sleep 600");
  const pid_t stray = std::stoi(rig.await<wire::Piece>().bytes);
  pid_t guardian = 0;
  REQUIRE(std::ifstream(fmt::format("/proc/{0}/task/{0}/children", rig.pid)) >> guardian);
  kill(GENERATE(true, false) ? rig.pid : guardian, SIGKILL);
  CHECK(rig.exit_status() != 0);
  run_until(rig.loop, [&] { return !alive(stray); });
  CHECK(exec::all_of_type<wire::Finished>(rig.heard).empty());
}

TEST_CASE("a disk that takes no more output is the worker's fault") {
  Rig rig([](WorkerOptions&) {
    const rlimit size{MiB, MiB};
    setrlimit(RLIMIT_FSIZE, &size);
  });
  rig.acknowledges = false;
  rig.start("head -c 5000000 /dev/zero");
  CHECK(rig.await<wire::Finished>().ending == Ending::worker_fault);
}

TEST_CASE("a worker ends if it is refused, or its token does not vouch for the coordinator") {
  SECTION("refused") {
    Rig rig;
    rig.await<wire::Hello>();
    rig.send(wire::Refusal{"that name is taken"});
    CHECK(rig.exit_status() == W_EXITCODE(Rig::refused, 0));
  }
  SECTION("not vouched for") {
    Rig rig([](WorkerOptions& options) {
      options.token = [] { return net::Token{net::Role::worker, net::fingerprint(net::make_authority().certificate)}; };
    });
    CHECK(rig.exit_status() == W_EXITCODE(Rig::refused, 0));
    CHECK_FALSE(rig.link);
  }
}

}  // namespace dorami
