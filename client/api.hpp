#pragma once
#include <functional>
#include <memory>
#include <string>

#include "client/access.hpp"
#include "common/net/http_client.hpp"
#include "common/views.hpp"
#include "serialization/json.hpp"
#include "serialization/packed.hpp"

namespace dorami::client {

/// "/v1/jobs/ID".
std::string job_route(JobId job);
/// "/v1/schedules/NAME".
std::string schedule_route(std::string_view name);
/// "/v1/jobs/ID/tasks/STEP/INDEX".
std::string task_route(JobId job, std::string_view step, TaskIndex index);
/// `target` with one more parameter.
std::string with_query(const std::string& target, std::string_view name, std::string_view value);

/// How long a call goes on trying while the coordinator is away.
struct Patience {
  /// While there is no sign of a coordinator: just enough for one that was started a moment ago.
  Duration first_contact = 1500ms;
  Duration outage = 1min;
  /// Holds as well as both.
  TimePoint deadline = never;
  /// Told once of each outage that lasts.
  std::function<void(const std::string&)> notice;
};

/// Blocking calls to the HTTP API, which move on to the next URL and try again while no coordinator answers. So each
/// call must be safe to repeat. Any answer but a 2xx is thrown as an Error.
class Api {
 public:
  explicit Api(Access access) : access_(std::move(access)) {}

  Patience& patience() { return patience_; }
  /// Once a coordinator has answered, this leads to the same one.
  [[nodiscard]] const Access& access() const { return access_; }
  const net::Token& token();
  /// Once a coordinator has answered: the URLs, starting with that one.
  [[nodiscard]] std::vector<net::Url> urls() const;

  /// `prepare` makes the request anew for each try, so a download can go on from where it stopped.
  std::string call(const std::function<net::Call()>& prepare);
  std::string call(std::string method, std::string target, std::string_view body = {});
  /// With an Idempotency-Key, so that the request has its effect once, however often it is tried.
  std::string call_once(std::string method, std::string target, std::string_view body = {});

  /// `wait` is how long the coordinator may hold its answer; it is added to the query.
  std::string poll(const std::string& target, Duration wait);
  template <class View>
  View get(const std::string& target, Duration wait = {}) {
    if constexpr (std::is_same_v<View, PackedPage>) {
      return unpack(poll(with_query(target, "packed", "true"), wait));
    } else {
      return from_json<View>(poll(target, wait));
    }
  }

  /// Gives `sink` the body of a route that takes `offset`, from there on, with no byte twice.
  void download(const std::string& route, std::uint64_t offset, const std::function<void(std::string_view)>& sink);
  /// Gives `sink` one stream of an ended task, from `offset` on, with no byte twice.
  void read_stream(JobId job, const TaskResult& task, Stream stream, std::uint64_t offset,
                   const std::function<void(std::string_view)>& sink);
  /// The same for all of its output, with a newline after a handler's.
  void read_output(JobId job, const TaskResult& task, const std::function<void(std::string_view)>& sink);

 private:
  void connect();
  std::string try_each_url(const std::function<net::Call()>& prepare);
  std::string try_once(net::Call call);
  [[nodiscard]] Error given_up(const Error& why) const;

  Access access_;
  Patience patience_;
  Endpoint endpoint_;
  std::size_t url_index_ = 0;
  std::unique_ptr<net::HttpClient> http_;
  /// A coordinator has done what was asked.
  bool reached_ = false;
  /// Or it has said 503, as a standby does, or has taken a change and not answered.
  bool sighted_ = false;
  /// A try of the present call may have changed something.
  bool in_doubt_ = false;
};

/// Gives `take` each page of a list until the list ends or `take` returns false. `wait` says how long the coordinator
/// may hold the next page back.
template <class Page, class Take, class Wait>
void for_each_page(Api& api, const std::string& route, Take take, Wait wait) {
  for (std::string target = route;;) {
    Page page = api.get<Page>(target, wait());
    if (!take(page) || !page.next) return;
    target = with_query(route, "after", *page.next);
  }
}

template <class Page, class Take>
void for_each_page(Api& api, const std::string& route, Take take) {
  for_each_page<Page>(api, route, take, [] { return Duration{}; });
}

}  // namespace dorami::client
