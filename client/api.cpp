#include "client/api.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <thread>

#include "common/digest.hpp"
#include "common/net/loop.hpp"
#include "common/text.hpp"

namespace dorami::client {
namespace {

/// A first request gets this long, and more for a large body, so that a wrong address fails soon.
constexpr Duration first_silence = 5s;
constexpr std::size_t slow_link_bytes_per_second = 50 * KiB;
/// What an answer may take on top of the wait that was asked for.
constexpr Duration answer_margin = 15s;
constexpr Duration failover_margin = 3s;
constexpr Duration longest_pause = 500ms;
constexpr Duration unremarkable_outage = 1s;

Error refusal(const net::Reply& reply) {
  Problem problem;
  try {
    problem = from_json<Problem>(reply.body);
  } catch (const Error&) {
    problem.detail = fmt::format("the server answered HTTP {}, and not as a Dorami coordinator does", reply.status);
  }
  // A proxy in front of the coordinator says 502 or 504 while that restarts.
  const Fault fault = reply.status == 502 || reply.status == 504 ? Fault::unavailable : net::fault_of(reply.status);
  return {fault, problem.detail.empty() ? fmt::format("the server answered HTTP {}", reply.status) : problem.detail,
          problem.field.value_or("")};
}

}  // namespace

std::string job_route(JobId job) { return "/v1/jobs/" + to_string(job); }

std::string schedule_route(std::string_view name) { return "/v1/schedules/" + net::url_encode(name); }

std::string task_route(JobId job, std::string_view step, TaskIndex index) {
  return fmt::format("{}/tasks/{}/{}", job_route(job), net::url_encode(step), index);
}

std::string with_query(const std::string& target, std::string_view name, std::string_view value) {
  return fmt::format("{}{}{}={}", target, target.find('?') == std::string::npos ? '?' : '&', name,
                     net::url_encode(value));
}

const net::Token& Api::token() {
  if (!endpoint_.token) call("GET", "/healthz");
  return endpoint_.token.value();
}

std::vector<net::Url> Api::urls() const {
  std::vector<net::Url> all = endpoint_.urls;
  std::ranges::rotate(all, all.begin() + static_cast<std::ptrdiff_t>(url_index_));
  return all;
}

void Api::connect() {
  endpoint_ = find_endpoint(access_);
  url_index_ %= endpoint_.urls.size();
  http_ = std::make_unique<net::HttpClient>(endpoint_.urls[url_index_], endpoint_.token);
}

std::string Api::try_once(net::Call call) {
  if (!sighted_) call.timeout = first_silence + std::chrono::seconds(call.body.size() / slow_link_bytes_per_second);
  if (patience_.deadline != never) {
    call.timeout = std::min(call.timeout, std::max(patience_.deadline - net::now(), Duration{}) + 2s);
  }
  // With another URL to go to, one that is frozen is not given long.
  if (endpoint_.urls.size() > 1) call.connect_timeout = failover_margin;
  const bool was_in_doubt = in_doubt_;
  if (call.method != "GET") call.on_sending = [this] { in_doubt_ = sighted_ = true; };
  net::Reply reply = http_->send(call);
  if (reply.status == net::status_of(Fault::unauthenticated) && reached_) {
    // The token may have been rotated, and its file with it, while this client waited.
    connect();
    reply = http_->send(call);
  }
  in_doubt_ = was_in_doubt;
  sighted_ = sighted_ || reply.status == net::status_of(Fault::unavailable);
  if (in_doubt_ && call.method == "DELETE" && reply.status == net::status_of(Fault::not_found)) return {};
  if (reply.status / 100 != 2) throw refusal(reply);
  reached_ = sighted_ = true;
  access_.data = endpoint_.data;
  return std::move(reply.body);
}

std::string Api::try_each_url(const std::function<net::Call()>& prepare) {
  for (std::size_t tried = 1;; ++tried) {
    try {
      if (!http_) connect();
      return try_once(prepare());
    } catch (const Error& error) {
      if (error.fault() != Fault::unavailable) throw;
      http_.reset();
      ++url_index_;
      if (tried >= endpoint_.urls.size()) throw;
    }
  }
}

Error Api::given_up(const Error& why) const {
  if (in_doubt_) {
    return {Fault::unavailable, fmt::format("{}. The request may have taken effect all the same", why.what())};
  }
  if (sighted_ || !access_.urls.empty()) return why;
  return {Fault::unavailable,
          fmt::format("{}. Start one with `dorami up`, or pass --url and --token-file", why.what())};
}

std::string Api::call(const std::function<net::Call()>& prepare) {
  std::optional<TimePoint> since;
  bool told = false;
  in_doubt_ = false;
  for (Duration pause = 10ms;; pause = std::min(2 * pause, longest_pause)) {
    const TimePoint started = net::now();
    try {
      return try_each_url(prepare);
    } catch (const Error& error) {
      if (error.fault() != Fault::unavailable) throw;
      const TimePoint now = net::now();
      if (!since) since = sighted_ ? now : started;
      if (now - *since >= (sighted_ ? patience_.outage : patience_.first_contact) || now >= patience_.deadline) {
        throw given_up(error);
      }
      if (sighted_ && now - *since >= unremarkable_outage && patience_.notice && !std::exchange(told, true)) {
        patience_.notice(fmt::format("waiting for the coordinator to come back ({})", error.what()));
      }
    }
    std::this_thread::sleep_for(pause);
  }
}

std::string Api::call(std::string method, std::string target, std::string_view body) {
  net::Call request{.method = std::move(method), .target = std::move(target), .body = body};
  return call([&] { return request; });
}

std::string Api::call_once(std::string method, std::string target, std::string_view body) {
  net::Call request{.method = std::move(method),
                    .target = std::move(target),
                    .headers = {{"content-type", "application/json"}, {"idempotency-key", random_hex(16)}},
                    .body = body};
  for (const char* variable : {"TRACEPARENT", "TRACESTATE"}) {
    const char* value = std::getenv(variable);
    if (value != nullptr && printable(value) == value && std::string_view(value).size() <= 1 * KiB) {
      request.headers[lower_case(variable)] = value;
    }
  }
  return call([&] { return request; });
}

std::string Api::poll(const std::string& target, Duration wait) {
  return call([&] {
    const Duration left = std::chrono::ceil<std::chrono::milliseconds>(std::min(wait, patience_.deadline - net::now()));
    if (left <= Duration{}) return net::Call{.target = target};
    // A frozen leader says nothing, and only the silence past the wait tells that another has taken over.
    const bool may_fail_over = endpoint_.urls.size() > 1;
    const Duration held = may_fail_over ? std::min(left, failover_margin) : left;
    return net::Call{.target = with_query(target, "wait", format_duration(held)),
                     .timeout = held + (may_fail_over ? failover_margin : answer_margin)};
  });
}

void Api::read_stream(JobId job, const TaskResult& task, Stream stream, std::uint64_t offset,
                      const std::function<void(std::string_view)>& sink) {
  const std::optional<Bytes>& held = stream == Stream::output ? task.output : task.log;
  if (offset >= (stream == Stream::output ? task.output_size : task.log_size)) return;
  if (held) return sink(std::string_view(held->value).substr(std::min(offset, held->value.size())));
  download(fmt::format("{}/{}", task_route(job, task.step, task.index), name_of(stream)), offset, sink);
}

void Api::read_output(JobId job, const TaskResult& task, const std::function<void(std::string_view)>& sink) {
  read_stream(job, task, Stream::output, 0, sink);
  if (task.handler && task.state == TaskState::succeeded) sink("\n");
}

void Api::download(const std::string& route, std::uint64_t offset, const std::function<void(std::string_view)>& sink) {
  const auto take = [&](std::string_view bytes) {
    sink(bytes);
    offset += bytes.size();
  };
  call([&] { return net::Call{.target = with_query(route, "offset", std::to_string(offset)), .sink = take}; });
}

}  // namespace dorami::client
