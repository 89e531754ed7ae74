#pragma once
#include <functional>
#include <memory>
#include <string>

#include "client/access.hpp"
#include "common/net/http_client.hpp"
#include "common/views.hpp"
#include "serialization/json.hpp"

namespace dorami::client {

/// How long a call goes on trying while the coordinator is away.
struct Patience {
  /// Until a coordinator has answered once: just enough for one that was started a moment ago.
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

  /// `prepare` makes the request anew for each try, so a download can go on from where it stopped.
  std::string call(const std::function<net::Call()>& prepare);
  std::string call(std::string method, std::string target, std::string_view body = {});

  /// `wait` is how long the coordinator may hold its answer; it is added to the query.
  template <class View>
  View get(const std::string& target, Duration wait = {}) {
    return from_json<View>(poll(target, wait));
  }

  /// Gives `sink` one stream of an ended task, from `offset` on, with no byte twice.
  void read_stream(JobId job, const TaskResult& task, Stream stream, std::uint64_t offset,
                   const std::function<void(std::string_view)>& sink);

 private:
  std::string poll(const std::string& target, Duration wait);
  void connect();
  std::string try_each_url(const std::function<net::Call()>& prepare);
  std::string try_once(net::Call call);
  [[nodiscard]] Error given_up(const Error& why) const;

  Access access_;
  Patience patience_;
  Endpoint endpoint_;
  std::size_t url_index_ = 0;
  std::unique_ptr<net::HttpClient> http_;
  bool reached_ = false;
};

/// "/v1/jobs/ID".
std::string job_route(JobId job);
/// `target` with one more parameter.
std::string with_query(const std::string& target, std::string_view name, std::string_view value);

}  // namespace dorami::client
