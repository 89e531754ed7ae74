#pragma once
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/insights.hpp"
#include "common/net/loop.hpp"

namespace dorami::server {

/// The latest events, in memory. A reader is only a position in them, so a slow one costs nothing: it misses what was
/// pushed out meanwhile, and is told so. Tasks' events are kept apart, so that they never push out the others.
class EventLog {
 public:
  struct Query {
    /// An event's id. With none, it starts `last` events back.
    std::string after;
    std::uint64_t last = 0;
    std::optional<JobId> job;
    bool tasks = false;
    /// If not, it ends with the events that there are now.
    bool follow = true;
  };

  /// It must not outlive its log.
  class Subscription {
   public:
    /// Throws an Error if the cursor is malformed, or there are too many readers.
    Subscription(EventLog& log, Query query);
    Subscription(const Subscription&) = delete;
    ~Subscription();

    /// True if there is something to read. If not, `wake` is called once there is, or a sign of life is due.
    bool is_ready(std::function<void()> wake);
    /// A bounded piece of text/event-stream; empty at the end.
    std::string read();

   private:
    friend EventLog;
    [[nodiscard]] bool wants(const Event& event) const { return !query_.job || event.job == query_.job; }
    [[nodiscard]] JobId interest() const { return query_.job.value_or(JobId{}); }
    [[nodiscard]] std::uint64_t dropped_through() const;
    [[nodiscard]] std::uint64_t unwatched_through() const;
    void start_back(std::uint64_t count);
    void report_gap(std::string& out);

    EventLog& log_;
    Query query_;
    std::string run_;
    /// All up to this serial has been given or passed over.
    std::uint64_t at_ = 0;
    std::uint64_t gap_reported_through_ = 0;
    std::uint64_t end_;
    bool has_begun_ = false;
    bool is_woken_ = false;
    std::function<void()> wake_;
  };

  /// `watch` is told the jobs whose tasks are to make events, as for Core::watch_tasks.
  EventLog(net::Loop& loop, std::function<void(std::set<JobId>)> watch);

  /// Call for each new core. The last one's final commit may have held events that were never published.
  void restart();
  void publish(std::vector<Event> events);

 private:
  struct Entry {
    std::uint64_t serial = 0;
    Event event;
  };
  struct Ring {
    std::size_t capacity = 0;
    std::deque<Entry> entries;
    std::uint64_t dropped_through = 0;

    [[nodiscard]] std::deque<Entry>::iterator after(std::uint64_t serial);
  };
  /// In the tasks of one job, or of all.
  struct Interest {
    std::uint64_t since = 0;
    std::size_t readers = 0;
    /// It outlasts its last reader a little, so that a reconnect leaves no gap.
    TimePoint ends_at = never;
  };

  [[nodiscard]] std::string cursor(std::uint64_t serial) const;
  void tell_interests();
  void wake_readers();
  void tick();

  std::function<void(std::set<JobId>)> watch_;
  /// Tells this core's serials from those of another.
  std::string run_;
  std::uint64_t serial_ = 0;
  Ring cluster_;
  Ring tasks_;
  std::map<JobId, Interest> interests_;
  std::set<Subscription*> readers_;
  TimePoint woken_at_{};
  net::Timer wake_;
  net::Timer tick_;
};

}  // namespace dorami::server
