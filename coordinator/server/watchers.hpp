#pragma once
#include <functional>
#include <map>
#include <set>
#include <vector>

#include "coordinator/server/call.hpp"

namespace dorami::server {

/// Requests that wait for a job to change. Each is looked at again after a commit that changes its job, and never
/// otherwise.
class Watchers {
 public:
  /// Answers the call and returns true, or returns false to wait on. It has to answer when `out_of_time`.
  using Look = std::function<bool(const Call& call, bool out_of_time)>;

  explicit Watchers(net::Loop& loop);
  /// Looks at once. With no `patience`, it waits for as long as the peer does.
  void watch(const Call& call, JobId job, std::optional<Duration> patience, Look look);
  void wake(const std::vector<JobId>& jobs);
  /// Answers every one with this error.
  void dismiss(const Error& error);

 private:
  using Key = std::pair<JobId, std::uint64_t>;
  struct Watch {
    Call call;
    Look look;
    TimePoint deadline;
  };

  static bool is_answered(const Watch& watch, bool out_of_time);
  void forget(Key key);
  void expire();

  std::map<Key, Watch> watches_;
  std::set<std::pair<TimePoint, Key>> deadlines_;
  std::uint64_t serial_ = 0;
  net::Timer timer_;
};

}  // namespace dorami::server
