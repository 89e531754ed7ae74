#pragma once
#include <functional>
#include <map>
#include <set>
#include <string>

#include "coordinator/server/receipts.hpp"
#include "coordinator/server/timetable.hpp"

namespace dorami::server {

inline constexpr std::size_t most_schedules = 10'000;

/// Runs the schedules. A firing leaves its schedule's record in the commit that makes its job, so it makes exactly one
/// whatever fails. Like the core, this is ahead of the store, and starts again from it after a failed commit.
class Scheduler {
 public:
  /// Learns of a run's job once that is durable, or of why there may be none.
  using Started = std::function<void(const std::optional<Error>&, JobId)>;

  Scheduler(net::Loop& loop, Engine& engine, Reader& reader);

  /// The engine has a new core.
  void load();
  /// A commit has changed these jobs.
  void wake(const std::vector<JobId>& jobs);

  /// Null if there is none.
  [[nodiscard]] const stored::Schedule* find(const std::string& name) const;
  /// Throws an Error unless `put` would have room for this name.
  void require_room_for(const std::string& name) const;
  /// The caller has written the model. It is `changed`'s name, spec, model and digest that count.
  void put(stored::Schedule changed);
  // These throw an Error of Fault::not_found.
  void pause(const std::string& name, bool paused);
  void remove(const std::string& name);
  /// Whether `trigger` has to wait for a commit.
  [[nodiscard]] bool is_pending(const std::string& name);
  void trigger(const std::string& name, Idempotency idempotency, Started started);

 private:
  struct Entry {
    stored::Schedule schedule;
    WallTime review_at;
    /// A run's inputs are being copied, or its commit is under way.
    bool is_starting = false;
  };
  struct Run {
    std::string name;
    JobId model{};
    JobId job{};
    WallTime at;
    bool is_firing = false;
    Idempotency idempotency;
    Started started;
    std::uint64_t next_input = 0;
  };

  Entry& entry_of(const std::string& name);
  void review_at(Entry& entry, WallTime when);
  void review_due();
  void review(Entry& entry);
  [[nodiscard]] bool is_busy(const Entry& entry);
  void save(const Entry& entry);
  void start(Entry& entry, Run run);
  void copy_slice(Run run);
  void submit(Entry& entry, const Run& run, Batch batch);
  void finish(const Run& run, const std::optional<Error>& error);

  Engine& engine_;
  Reader& reader_;
  std::map<std::string, Entry> entries_;
  std::set<std::pair<WallTime, std::string>> reviews_;
  /// The schedules that have a firing waiting for this job to end.
  std::map<JobId, std::string> awaited_;
  net::Timer timer_;
};

Error no_such_schedule(const std::string& name);

}  // namespace dorami::server
