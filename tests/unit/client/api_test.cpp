#include <atomic>
#include <mutex>
#include <thread>

#include "client/live_streams.hpp"
#include "client/submit.hpp"
#include "common/net/http_server.hpp"
#include "tests/support/matchers.hpp"
#include "tests/unit/client/scratch.hpp"

using namespace dorami;
using namespace dorami::client;
using namespace std::string_literals;

namespace {

struct Cluster {
  net::KeyPair authority = net::make_authority();
  net::Token token{net::Role::admin, net::fingerprint(authority.certificate), random_hex(32)};
};

/// A real server on loopback, which answers as the test says.
class Server {
 public:
  using Answer = std::function<net::Response(const net::Request&)>;

  Server(const Cluster& cluster, Answer answer)
      : answer_(std::move(answer)),
        server_(loop_, {"127.0.0.1", 0}, {net::issue_certificate(cluster.authority, {"localhost"})},
                {.admit = [](const net::Request&) { return limits::upload_part; },
                 .handle = [this](const std::shared_ptr<net::Exchange>& exchange) { handle(*exchange); },
                 .refuse = [](const Error& error) { return net::Response{net::status_of(error.fault())}; }}),
        url_("https://127.0.0.1:" + std::to_string(server_.port())),
        thread_([this] { loop_.run(); }) {}
  ~Server() {
    loop_.stop();
    thread_.join();
  }

  [[nodiscard]] const std::string& url() const { return url_; }
  std::vector<net::Request> requests() {
    const std::scoped_lock lock(mutex_);
    return requests_;
  }

 private:
  void handle(net::Exchange& exchange) {
    const std::scoped_lock lock(mutex_);
    exchange.respond(answer_(requests_.emplace_back(exchange.request())));
  }

  Answer answer_;
  std::mutex mutex_;
  std::vector<net::Request> requests_;
  net::Loop loop_;
  net::HttpServer server_;
  std::string url_;
  std::thread thread_;
};

net::Response created(const net::Request&) { return {201, {}, R"({"id": "7"})"}; }
net::Response busy(const net::Request&) { return {503}; }

net::Response cut_off() {
  return {200, {}, "{", []() -> std::string { throw Error(Fault::internal, "cut"); }};
}

Api api_for(const Cluster& cluster, const std::string& urls) {
  Api api({.urls = urls, .token = cluster.token.text()});
  api.patience().first_contact = 1min;
  return api;
}

void write_data_folder(const Scratch& scratch, const Path& data, const Cluster& cluster, const std::string& url) {
  scratch.write(data / "url", url + "\n");
  scratch.write(data / "admin.token", cluster.token.text() + "\n");
}

LocalJob echo_job() { return {.submission = {.spec = {.steps = {{.name = "main", .run = {"echo"}}}}}}; }

StreamPiece piece(std::uint32_t attempt, std::uint64_t offset, const std::string& data) {
  return {.attempt = attempt, .fence = std::to_string(attempt), .offset = offset, .data = {data}};
}

}  // namespace

TEST_CASE("a running `up` is found before the default folder, and never from inside a task") {
  const Scratch scratch;
  const Cluster cluster;
  CHECK_THROWS_WITH(find_endpoint({}), Says("no coordinator"));
  write_data_folder(scratch, default_data_folder(), cluster, "https://127.0.0.1:1");
  write_data_folder(scratch, "other", cluster, "https://127.0.0.1:2");
  announce_data_folder(scratch.path / "other");
  {
    const Fd lock = lock_data_folder(scratch.path / "other");
    CHECK(find_endpoint({}).urls.at(0).address.port == 2);
  }
  CHECK(find_endpoint({}).urls.at(0).address.port == 1);
  CHECK_THROWS_WITH(find_endpoint({.urls = "127.0.0.1:1", .may_discover = false}), Says("inside a task"));
}

TEST_CASE("a discovered token does not reach a stranger on a stale port") {
  const Scratch scratch;
  Server stranger(Cluster{}, created);
  write_data_folder(scratch, default_data_folder(), Cluster{}, "http" + stranger.url().substr(5));
  CHECK_THROWS_AS(Api({}).call("GET", "/v1/jobs"), Error);
  CHECK(stranger.requests().empty());
}

TEST_CASE("a submit moves on to the next URL with the same key") {
  const Cluster cluster;
  Server standby(cluster, busy);
  Server leader(cluster, created);
  Api api = api_for(cluster, standby.url() + "," + leader.url());
  CHECK(submit(api, "{}") == JobId{7});
  submit(api, "{}");
  const auto key = [](Server& server, std::size_t index) {
    return server.requests().at(index).headers.at("idempotency-key");
  };
  CHECK(key(standby, 0) == key(leader, 0));
  CHECK(key(leader, 0) != key(leader, 1));
}

TEST_CASE("a first submit that may have arrived is tried until it is answered") {
  const Cluster cluster;
  std::atomic<bool> away = true;
  const bool is_standby = GENERATE(true, false);
  Server server(cluster, [&](const net::Request& request) {
    return !away ? created(request) : is_standby ? busy(request) : cut_off();
  });
  Api api = api_for(cluster, server.url());
  api.patience().first_contact = {};
  api.patience().notice = [&](const std::string&) { away = false; };
  CHECK(submit(api, "{}") == JobId{7});
  const auto requests = server.requests();
  REQUIRE(requests.size() > 1);
  CHECK(requests.front().headers.at("idempotency-key") == requests.back().headers.at("idempotency-key"));
}

TEST_CASE("a change that was never answered is not reported as undone") {
  const Cluster cluster;
  Server silent(cluster, [](const net::Request&) { return cut_off(); });
  Server standby(cluster, busy);
  const auto submit_to = [&](const Server& server) {
    Api api = api_for(cluster, server.url());
    api.patience().outage = {};
    submit(api, "{}");
  };
  CHECK_THROWS_WITH(submit_to(silent), Says("may have taken effect"));
  CHECK_THROWS_WITH(submit_to(standby), !Says("may have taken effect"));
}

TEST_CASE("a removal whose answer was lost is not refused by its own repeat") {
  const Cluster cluster;
  int seen = 0;
  Server server(cluster, [&](const net::Request&) { return seen++ == 0 ? cut_off() : net::Response{404}; });
  Api api = api_for(cluster, server.url());
  CHECK_NOTHROW(api.call("DELETE", "/v1/jobs/1"));
  CHECK_THROWS_AS(api.call("DELETE", "/v1/jobs/1"), Error);
}

TEST_CASE("steps take their inputs in order, from lists and from files") {
  const Scratch scratch;
  const Cluster cluster;
  Server server(cluster, created);
  Api api = api_for(cluster, server.url());
  scratch.write("job/rows.csv", "n\n1\n2\n");
  const LocalJob job = read_job_file(scratch.write("job/job.yaml", R"(
steps:
  a: {run: [echo], inputs: [x]}
  b: {run: [echo, "{n}"], csv: rows.csv}
  c: {run: [echo]}
  d: {run: [echo], inputs: [y, z]}
)"));
  const std::vector<StepSpec> steps = parse_submission(stage(api, job)).spec.steps;
  CHECK(server.requests().at(1).body == "x\0\x1e{\"n\":\"1\"}\0\x1e{\"n\":\"2\"}\0y\0z\0"s);
  CHECK((steps[1].inputs->first == 1 && steps[1].inputs->count == 2 && !steps[2].inputs));
  CHECK((steps[3].inputs->first == 3 && steps[3].inputs->count == 2));
}

TEST_CASE("a client follows a local coordinator to its new port, and says so once") {
  const Scratch scratch;
  const Cluster cluster;
  std::optional<Server> server(std::in_place, cluster, created);
  write_data_folder(scratch, default_data_folder(), cluster, server->url());
  Api api({});
  api.call("GET", "/v1/jobs");
  std::atomic<bool> away = true;
  server.emplace(cluster, [&](const net::Request& request) { return away ? busy(request) : created(request); });
  write_data_folder(scratch, default_data_folder(), cluster, server->url());
  int notices = 0;
  api.patience().notice = [&](const std::string&) {
    ++notices;
    away = false;
  };
  CHECK(api.get<Created>("/v1/jobs").id == JobId{7});
  CHECK(notices == 1);
}

TEST_CASE("a refusal is not tried again") {
  const Cluster cluster;
  Server server(cluster,
                [](const net::Request&) { return net::Response{409, {}, to_json(Problem{.detail = "not yet"})}; });
  CHECK_THROWS_WITH(api_for(cluster, server.url()).call("DELETE", "/v1/jobs/1"), "not yet");
  CHECK(server.requests().size() == 1);
}

TEST_CASE("a download that is cut goes on where it stopped") {
  const Cluster cluster;
  Server server(cluster, [](const net::Request& request) {
    const std::string rest = "0123456789"s.substr(std::stoul(request.query.at("offset")));
    if (rest.size() <= 4) return net::Response{200, {}, rest};
    return net::Response{200, {}, rest.substr(0, 4), []() -> std::string { throw Error(Fault::internal, "cut"); }};
  });
  std::string output;
  api_for(cluster, server.url())
      .read_stream(JobId{1}, {.step = "main", .output_size = 10}, Stream::output, 1,
                   [&](auto bytes) { output += bytes; });
  CHECK(output == "123456789");
}

TEST_CASE("a short list takes one request, and any other is uploaded in parts") {
  const Scratch scratch;
  const Cluster cluster;
  Server server(cluster, created);
  Api api = api_for(cluster, server.url());
  const auto stage_list = [&](const std::string& bytes) {
    LocalJob job = echo_job();
    job.input_files[0] = {InputFormat::nul, scratch.write("list", bytes)};
    return parse_submission(stage(api, std::move(job)));
  };
  CHECK(stage_list("a\0b\0"s).inputs == "a\0b\0"s);
  CHECK(server.requests().empty());

  std::string list = GENERATE("\xff\0"s, ""s);
  if (list.empty()) {
    for (int index = 0; index < 5000; ++index) list += std::to_string(index) + std::string(1000, 'x') + '\0';
  }
  const Submission job = stage_list(list);
  std::string uploaded;
  for (const net::Request& request : server.requests()) {
    if (request.method != "PUT") continue;
    CHECK(request.path.back() == std::to_string(std::ranges::count(uploaded, '\0')));
    uploaded += request.body;
  }
  CHECK((uploaded == list));
  CHECK(job.upload == JobId{7});
  CHECK(job.spec.input_count() == static_cast<std::uint64_t>(std::ranges::count(list, '\0')));
}

TEST_CASE("a handler's input may be deeper than a job") {
  const Cluster cluster;
  Server server(cluster, created);
  Api api = api_for(cluster, server.url());
  LocalJob job = echo_job();
  job.submission.spec.steps[0].handler = true;
  const std::string deep = '\x1e' + std::string(limits::json_depth, '[') + std::string(limits::json_depth, ']');
  attach_inputs(api, job, [&](const TakeInput& take) { take(0, deep); });
  CHECK(parse_submission(stage(api, job)).spec.input_count() == 1);
  CHECK(server.requests().at(1).body == deep + '\0');
}

TEST_CASE("small files travel in the submit, and one byte more takes an upload") {
  const Scratch scratch;
  const Cluster cluster;
  Server server(cluster, created);
  Api api = api_for(cluster, server.url());
  LocalJob job = echo_job();
  const std::string rest(largest_inline_bundle - 5, '\xff');
  job.bundle.add(scratch.write("b", rest));
  job.bundle.add(scratch.write("a", "first"));
  CHECK((parse_submission(stage(api, job)).bundle == "first" + rest));
  CHECK(server.requests().empty());
  job.bundle.add(scratch.write("c", "!"));
  CHECK(parse_submission(stage(api, job)).bundle.empty());
  CHECK((server.requests().at(1).body == "first" + rest + "!"));
}

TEST_CASE("files are uploaded end to end") {
  const Scratch scratch;
  const Cluster cluster;
  Server server(cluster, created);
  Api api = api_for(cluster, server.url());
  LocalJob job = echo_job();
  const std::string large(3 * MiB + 1, 'b');
  job.bundle.add(scratch.write("b", large));
  job.bundle.add(scratch.write("a", "first"));
  CHECK(parse_submission(stage(api, job)).spec.bundle_size() == large.size() + 5);
  std::string uploaded;
  for (const net::Request& request : server.requests()) {
    if (request.method == "PUT") CHECK(request.path.back() == std::to_string(uploaded.size()));
    uploaded += request.body;
  }
  CHECK((uploaded == "first" + large));
}

TEST_CASE("live output shows no byte twice across a resume") {
  Api unused({});
  std::string shown;
  LiveOutput output([&](std::string_view bytes) { shown += bytes; });
  for (const StreamPiece& next : {piece(1, 0, "12"), piece(1, 0, "12"), piece(1, 2, "34"), piece(2, 2, "345")}) {
    output.take(next);
  }
  const std::string accepted = GENERATE("123456", "12x456");
  const bool consistent = output.finish(unused, {}, {.attempts = 2, .output = Bytes{accepted}, .output_size = 6});
  CHECK(shown == "123456");
  CHECK(consistent == (accepted == shown));
}

TEST_CASE("a live log starts again with each attempt") {
  LiveLog log;
  CHECK(log.take(piece(1, 0, "one")) == "one");
  CHECK(log.take(piece(1, 0, "one")).empty());
  CHECK(log.take(piece(2, 0, "two")) == "two");
  CHECK(log.take(piece(1, 3, "late")).empty());
  CHECK(log.shown_of({.attempts = 2}) == 3);
  CHECK(log.shown_of({.attempts = 3}) == 0);
}
