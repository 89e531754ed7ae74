#pragma once
#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "coordinator/store/postgres_schema.hpp"

namespace dorami::postgres {

/// One spell as the leader. It renews the lease on a thread of its own, and ends for good at the first failure of any
/// of its connections, so that there is one way to recover: a new Term, with nothing cached.
class Term {
 public:
  struct Connections {
    std::unique_ptr<Connection> lease;
    std::unique_ptr<Connection> writer;
    std::unique_ptr<Connection> reader;
  };

  /// The lease was asked for at `asked_at`.
  Term(Connections connections, Lease lease, TimePoint asked_at);
  ~Term();

  [[nodiscard]] TimePoint ends_at() const;
  /// The lease is renewed only for as long as this, or `first`, is called now and then.
  void note_use() { used_at_ = now(); }
  [[nodiscard]] std::uint64_t size_on_disk() const { return size_; }
  /// Lets a standby take over at once.
  void resign();

  /// For the storage thread.
  void commit(const Batch& batch);
  /// For the event loop. The first record of `range` in that order.
  std::optional<Record> first(KeyRange range, Order order, Wanted wanted);

 private:
  void keep_lease();
  void stop_renewing();
  /// Runs `work` if the term lasts, and ends the term if that throws.
  template <class Work>
  void within_term(Work work);
  void read_ahead(std::unique_lock<std::mutex>& lock, const KeyRange& range, Order order, Wanted wanted);

  Connections connections_;
  Lease lease_;
  std::atomic<TimePoint> ends_at_;
  std::atomic<TimePoint> used_at_;
  std::atomic<bool> has_failed_ = false;
  std::atomic<std::uint64_t> size_ = 0;

  /// For these four. Nobody holds it while waiting for the database.
  std::mutex cache_mutex_;
  Cache cache_;
  /// How many the cache has taken in.
  std::int64_t commits_ = 0;
  const Batch* under_way_ = nullptr;
  /// A window is on its way, and only the cache knows what has been committed since it was read.
  bool is_reading_ = false;

  std::mutex keeper_mutex_;
  std::condition_variable keeper_wake_;
  bool keeper_stops_ = false;
  std::thread keeper_;
};

Error not_the_leader();

}  // namespace dorami::postgres
