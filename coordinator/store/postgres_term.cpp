#include "coordinator/store/postgres_term.hpp"

#include "common/log.hpp"
#include "serialization/keys.hpp"

namespace dorami::postgres {
namespace {

constexpr Duration renewal_interval = 400ms;
/// The rest of the lease is for clocks that run at different speeds, and for messages that are on their way.
constexpr Duration usable_time = lease_time - 250ms;
constexpr int renewals_per_sizing = 25;
/// A process whose event loop is stuck must not keep the lease for ever.
constexpr Duration longest_disuse = 15s;

constexpr Duration commit_silence = 60s;
/// The event loop waits for reads. Workers bear three seconds of silence.
constexpr Duration read_silence = 2s;
constexpr std::uint64_t cache_size = 32 * MiB;

}  // namespace

Error not_the_leader() { return {Fault::unavailable, "this coordinator does not hold the lease"}; }

Term::Term(Connections connections, Lease lease, TimePoint asked_at)
    : connections_(std::move(connections)),
      lease_(std::move(lease)),
      ends_at_(asked_at + usable_time),
      used_at_(asked_at),
      cache_(cache_size) {
  const auto deadline = [this] { return ends_at(); };
  connections_.lease->limit(lease_time, [this] { return ends_at_.load(); });
  connections_.writer->limit(commit_silence, deadline);
  connections_.reader->limit(read_silence, deadline);
  keeper_ = std::thread([this] { keep_lease(); });
}

Term::~Term() { stop_renewing(); }

TimePoint Term::ends_at() const { return has_failed_ ? TimePoint{} : ends_at_.load(); }

template <class Work>
void Term::within_term(Work work) {
  try {
    if (now() >= ends_at()) throw not_the_leader();
    work();
  } catch (const Error&) {
    has_failed_ = true;
    throw;
  }
}

void Term::keep_lease() {
  std::unique_lock lock(keeper_mutex_);
  try {
    for (int round = 0; !keeper_stops_; ++round) {
      const TimePoint asked_at = now();
      lock.unlock();
      within_term([&] {
        if (asked_at > used_at_.load() + longest_disuse) {
          throw Error(Fault::unavailable, "this process has been stuck for " + format_duration(longest_disuse));
        }
        if (!renew_lease(*connections_.lease, lease_)) throw not_the_leader();
        ends_at_ = asked_at + usable_time;
        if (round % renewals_per_sizing == 0) size_ = read_size(*connections_.lease);
      });
      lock.lock();
      keeper_wake_.wait_until(lock, asked_at + renewal_interval, [this] { return keeper_stops_; });
    }
  } catch (const Error& error) {
    log::warn("the lease was not renewed: {}", error.what());
  }
}

void Term::stop_renewing() {
  {
    const std::lock_guard lock(keeper_mutex_);
    keeper_stops_ = true;
  }
  keeper_wake_.notify_one();
  if (keeper_.joinable()) keeper_.join();
}

void Term::resign() {
  stop_renewing();
  within_term([this] {
    has_failed_ = true;
    give_up_lease(*connections_.lease, lease_);
  });
}

void Term::commit(const Batch& batch) {
  std::unique_lock lock(cache_mutex_);
  under_way_ = &batch;
  lock.unlock();
  try {
    within_term([&] {
      if (!write_batch(*connections_.writer, lease_, batch)) throw not_the_leader();
    });
  } catch (const Error&) {
    lock.lock();
    under_way_ = nullptr;
    throw;
  }
  lock.lock();
  if (std::exchange(under_way_, nullptr) != nullptr) {
    cache_.apply(batch);
    ++commits_;
  }
  if (!is_reading_) cache_.trim();
}

std::optional<Record> Term::first(KeyRange range, Order order, Wanted wanted) {
  // Once a read has been refused, no late renewal may bring the term back: its caller has left something half done.
  within_term([] {});
  note_use();
  std::unique_lock lock(cache_mutex_);
  while (true) {
    Cache::Answer answer = cache_.first(range, order);
    if (answer.unknown) {
      range = std::move(*answer.unknown);
    } else if (!answer.record || answer.record->value || wanted == Wanted::keys) {
      return std::move(answer.record);
    } else if (order == Order::ascending) {
      range.from = answer.record->key;
    } else {
      range.to = keys::only(answer.record->key).to;
    }
    within_term([&] { read_ahead(lock, range, order, wanted); });
  }
}

void Term::read_ahead(std::unique_lock<std::mutex>& lock, const KeyRange& range, Order order, Wanted wanted) {
  cache_.trim();
  is_reading_ = true;
  lock.unlock();
  const Window window = read_window(*connections_.reader, range, order, wanted);
  lock.lock();
  is_reading_ = false;
  if (window.epoch != lease_.epoch || window.holder != lease_.holder) throw not_the_leader();
  if (window.commits > commits_) {
    // The window shows a commit that has not returned yet. Readers must see all of it, and not this part alone.
    if (under_way_ == nullptr) throw not_the_leader();
    cache_.apply(*std::exchange(under_way_, nullptr));
    ++commits_;
  }
  cache_.learn(window.range, window.records);
}

}  // namespace dorami::postgres
