#include "dorami/client.hpp"

#include <fmt/core.h>

#include "client/submit.hpp"
#include "common/inputs.hpp"
#include "common/json_text.hpp"
#include "common/net/loop.hpp"
#include "common/text.hpp"
#include "serialization/field.hpp"

namespace dorami::inline sdk {
namespace detail {

struct Connection {
  client::Api api;
  Duration outage;

  /// Gives `use` the API, and turns what that throws into a ClientError.
  template <class Use>
  auto call(Use use, std::optional<Duration> patience = std::nullopt, TimePoint deadline = never) {
    api.patience().outage = patience.value_or(outage);
    api.patience().deadline = deadline;
    try {
      return use(api);
    } catch (const Error& error) {
      throw ClientError(net::status_of(error.fault()), error.what());
    }
  }
};

}  // namespace detail
namespace {

constexpr Duration longest_poll = 10s;
constexpr std::size_t log_shown = 4 * KiB;

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

client::Access access_of(const ClientOptions& options) {
  client::Access access{.urls = options.url,
                        .token_file = options.token_file,
                        .token = options.token,
                        .data = options.data,
                        .may_discover = variable("DORAMI_WORKER").empty()};
  if (access.urls.empty()) access.urls = variable("DORAMI_URL");
  if (access.data.empty()) access.data = variable("DORAMI_DATA");
  if (access.token_file.empty() && access.token.empty()) {
    access.token_file = variable("DORAMI_TOKEN_FILE");
    access.token = variable("DORAMI_TOKEN");
  }
  return access;
}

JobId id_of(const std::string& text) {
  const auto id = parse_job_id(text);
  if (!id) throw Error(Fault::not_found, fmt::format("there is no job '{}'", printable(text)));
  return *id;
}

Status status_of(const JobStatus& job) {
  const TaskCounts& tasks = job.tasks;
  return {.state = std::string(name_of(job.state)),
          .reason = job.reason.value_or(""),
          .total = tasks.total,
          .waiting = tasks.waiting,
          .running = tasks.running,
          .succeeded = tasks.succeeded,
          .failed = tasks.failed,
          .cancelled = tasks.cancelled,
          .skipped = tasks.skipped};
}

Result result_of(client::Api& api, JobId job, const TaskResult& task) {
  Result result{.step = task.step,
                .index = task.index,
                .state = std::string(name_of(task.state)),
                .input = task.input ? task.input->value : "",
                .from_handler = task.handler,
                .error = task.error.value_or(""),
                .worker = task.worker.value_or(""),
                .attempts = task.attempts};
  api.read_stream(job, task, Stream::output, 0, [&](std::string_view bytes) { result.output += bytes; });
  if (task.state == TaskState::failed) {
    api.read_stream(job, task, Stream::log, 0, [&](std::string_view bytes) { result.log += bytes; });
  }
  return result;
}

using TakeResult = std::function<void(const Result&)>;
using TakeTask = std::function<void(const TaskResult&)>;

void for_each_result(const ResultPage& page, const TakeTask& take, const TakeResult& /*take_bare*/) {
  for (const TaskResult& task : page.items) take(task);
}

void for_each_result(const FeedPage& page, const TakeTask& take, const TakeResult& /*take_bare*/) {
  for (const FeedItem& item : page.items) {
    if (item.result) take(*item.result);
  }
}

/// Of a task that succeeded, a packed page holds little but the output, and that goes to `take_bare`.
void for_each_result(PackedPage& page, const TakeTask& take, const TakeResult& take_bare) {
  page.for_each_item([&](const PackedItem& item, std::string_view bytes) {
    if (item.result) take(*item.result);
    if (!item.outputs) return;
    Result bare{.step = item.outputs->step, .state = "succeeded", .from_handler = item.outputs->handler};
    for (const std::uint64_t size : item.outputs->sizes) {
      bare.output = bytes.substr(0, size - (bare.from_handler ? 1 : 0));
      bytes.remove_prefix(size);
      take_bare(bare);
    }
  });
}

/// `take` runs outside of any call, so that it may use the connection and its own errors pass unchanged.
template <class Page>
Status follow(detail::Connection& connection, const std::string& id, ResultOrder order, const TakeResult& take) {
  const auto patiently = [&](auto use) { return connection.call(use, Duration::max()); };
  const JobId job = patiently([&](client::Api&) { return id_of(id); });
  const std::string route = client::job_route(job) + (order == ResultOrder::of_inputs ? "/results" : "/feed");
  const auto take_task = [&](const TaskResult& task) {
    take(patiently([&](client::Api& api) { return result_of(api, job, task); }));
  };
  for (std::string target = route;;) {
    Page page = patiently([&](client::Api& api) { return api.get<Page>(target, longest_poll); });
    for_each_result(page, take_task, take);
    if (!page.next) return status_of(page.job);
    target = client::with_query(route, "after", *page.next);
  }
}

/// `work` goes through the reader of job files, so it has the same keys, checks and messages.
client::LocalJob local_job(const Work& work, boost::json::object step) {
  boost::json::object job;
  step["run"] = boost::json::value_from(work.run);
  step["handler"] = work.handler;
  for (const auto& [key, value] : work.options) (key == "name" ? job : step)[key] = value;
  job["steps"].emplace_object()["main"] = std::move(step);
  const Document document = parse_json(detail::json_text(job));
  JobDraft draft = read_job_draft(Field(document.root()));
  if (!draft.input_files.empty())
    throw Error(Fault::bad_input, "inputs from a file are for job files: use submit_file");
  client::LocalJob local{.submission = std::move(draft.submission)};
  for (const Path& path : work.files) local.bundle.add(path);
  return local;
}

std::string send_job(client::Api& api, client::LocalJob job) {
  if (job.submission.schedule) {
    throw Error(Fault::bad_input, "a schedule makes no job now: submit its file with `dorami submit`");
  }
  return to_string(client::submit(api, client::stage(api, std::move(job))));
}

}  // namespace

void Result::check() const {
  if (ok()) return;
  std::string message = fmt::format("task {}/{}", step, index);
  if (!input.empty()) message += fmt::format(" ({})", printable(input.substr(0, limits::name)));
  message += state == "failed" ? " failed" : " was " + state;
  if (!worker.empty()) message += " on " + worker;
  if (!error.empty()) message += ": " + error;
  if (!log.empty()) message += "\n" + log.substr(log.size() - std::min(log.size(), log_shown));
  throw TaskError(message);
}

Status Job::status() const {
  return connection_->call(
      [&](client::Api& api) { return status_of(api.get<JobStatus>(client::job_route(id_of(id_)))); });
}

Status Job::wait(std::optional<std::chrono::milliseconds> timeout) {
  const TimePoint deadline = timeout ? net::now() + std::min<std::chrono::milliseconds>(*timeout, 24h * 36500) : never;
  const auto poll = [&](client::Api& api) {
    for (;;) {
      const auto job = api.get<JobStatus>(client::job_route(id_of(id_)), longest_poll);
      if (has_ended(job.state) || net::now() >= deadline) return status_of(job);
    }
  };
  return connection_->call(poll, Duration::max(), deadline);
}

Status Job::results(const std::function<void(const Result&)>& take, ResultOrder order) {
  return order == ResultOrder::of_inputs ? follow<ResultPage>(*connection_, id_, order, take)
                                         : follow<FeedPage>(*connection_, id_, order, take);
}

void Job::successes(const std::function<void(const Result&)>& take, ResultOrder order) {
  const Status ended = follow<PackedPage>(*connection_, id_, order, [&](const Result& result) {
    if (result.state == "failed") result.check();
    if (result.ok()) take(result);
  });
  if (ended.ok()) return;
  throw TaskError(
      fmt::format("job {} ended as {}{}{}", id_, ended.state, ended.reason.empty() ? "" : ": ", ended.reason));
}

void Job::cancel() {
  connection_->call([&](client::Api& api) { api.call("POST", client::job_route(id_of(id_)) + "/cancel"); });
}

Client::Client(const ClientOptions& options)
    : connection_(new detail::Connection{client::Api(access_of(options)), options.outage}) {}

Job Client::submit(const Work& work) {
  return job(connection_->call([&](client::Api& api) { return send_job(api, local_job(work, {})); }));
}

Job Client::submit_file(const std::filesystem::path& file) {
  return job(connection_->call([&](client::Api& api) { return send_job(api, client::read_job_file(file)); }));
}

Job Client::submit_each(const Work& work, bool are_text, const std::function<bool(std::string&)>& next) {
  return job(connection_->call([&](client::Api& api) {
    if (work.options.contains("inputs")) throw Error(Fault::bad_input, "inputs: is for submit, since map has its own");
    client::LocalJob local = local_job(work, {{"inputs", boost::json::array()}});
    const bool are_tagged = has_tagged_inputs(local.submission.spec.steps.front());
    client::attach_inputs(api, local, [&](const client::TakeInput& take) {
      std::string input;
      for (std::uint64_t count = 0; next(input); ++count) {
        if (are_tagged) input = are_text ? tag_text(input) : tag_json(input);
        if (!are_tagged && !are_text) input = json::text_of(input);
        if (input.size() > limits::input || input.find('\0') != std::string::npos) {
          throw Error(Fault::bad_input,
                      fmt::format("input {} holds NUL, or is longer than {}", count, format_size(limits::input)));
        }
        take(0, input);
      }
    });
    return send_job(api, std::move(local));
  }));
}

}  // namespace dorami::inline sdk
