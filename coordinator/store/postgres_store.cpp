#include "coordinator/store/postgres_store.hpp"

#include "common/digest.hpp"
#include "common/log.hpp"
#include "coordinator/store/postgres_term.hpp"
#include "coordinator/store/sqlite_store.hpp"
#include "serialization/keys.hpp"

namespace dorami {
namespace {

using namespace postgres;

/// The database does not say how much room it has, so after this long we find out by trying.
constexpr Duration full_disk_pause = 10s;

class PostgresStore final : public Store, Reader {
 public:
  explicit PostgresStore(const std::string& url) : url_(url), watcher_(std::make_unique<Connection>(url_)) {
    prepare_schema(*watcher_, url_);
    watcher_->limit(lease_time, [] { return never; });
  }

  ~PostgresStore() override {
    try {
      if (term_) term_->resign();
    } catch (const Error& error) {
      log::warn("the lease was not handed over, and will run out: {}", error.what());
    }
  }

  bool take_lead() override {
    set_term(nullptr);
    std::unique_ptr<Connection> watcher = borrow_watcher();
    if (Lease lease = read_lease(*watcher, url_); lease != seen_) {
      seen_ = std::move(lease);
      seen_at_ = now();
    }
    if (seen_.holder.empty() || seen_.holder == me_ || now() >= seen_at_ + lease_time) {
      auto writer = std::make_unique<Connection>(url_);
      auto reader = std::make_unique<Connection>(url_);
      const TimePoint asked_at = now();
      if (std::optional<Lease> taken = take_lease(*watcher, seen_, me_)) {
        set_term(std::make_shared<Term>(Term::Connections{std::move(watcher), std::move(writer), std::move(reader)},
                                        std::move(*taken), asked_at));
        return true;
      }
    }
    watcher_ = std::move(watcher);
    return false;
  }

  [[nodiscard]] TimePoint leads_until() const override {
    const std::lock_guard lock(mutex_);
    if (!term_) return {};
    term_->note_use();
    return term_->ends_at();
  }

  [[nodiscard]] bool is_shared() const override { return true; }

  std::optional<std::string> peek(std::string_view key) override {
    std::unique_ptr<Connection> watcher = borrow_watcher();
    std::optional<std::string> value = read_value(*watcher, key);
    watcher_ = std::move(watcher);
    return value;
  }

  Reader& reader() override { return *this; }

  void commit(const Batch& batch) override {
    try {
      term()->commit(batch);
    } catch (const Error& error) {
      if (error.fault() == Fault::full) full_until_ = now() + full_disk_pause;
      throw;
    }
  }

  bool regain_room() override { return now() >= full_until_; }

  void copy_to(const Path& file) override {
    Connection source(url_);
    source.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
    const std::unique_ptr<Store> copy = open_sqlite_store(file);
    Batch batch{Erase{all_keys()}};
    for (KeyRange rest = all_keys(); rest.from < rest.to; batch.clear()) {
      const Window window = read_window(source, rest, Order::ascending, Wanted::values);
      rest.from = window.range.to;
      for (const Record& record : window.records) {
        if (!record.value) {
          rest.from = record.key;
          break;
        }
        batch.emplace_back(Put{record.key, *record.value});
      }
      copy->commit(batch);
    }
  }

  [[nodiscard]] std::uint64_t size_on_disk() const override {
    const std::lock_guard lock(mutex_);
    return term_ ? term_->size_on_disk() : 0;
  }

 private:
  std::optional<std::string> get(std::string_view key) override {
    const auto record = term()->first(keys::only(std::string(key)), Order::ascending, Wanted::values);
    return record ? std::optional(*record->value) : std::nullopt;
  }

  void scan(const KeyRange& range, Order order, const Visit& visit) override {
    walk(range, order, Wanted::values, [&](const Record& record) { return visit(record.key, *record.value); });
  }

  void scan_keys(const KeyRange& range, const VisitKey& visit) override {
    walk(range, Order::ascending, Wanted::keys, [&](const Record& record) { return visit(record.key); });
  }

  template <class VisitRecord>
  void walk(KeyRange rest, Order order, Wanted wanted, VisitRecord visit) {
    const std::shared_ptr<Term> current = term();
    while (std::optional<Record> record = current->first(rest, order, wanted)) {
      if (!visit(*record)) return;
      if (order == Order::ascending) {
        rest.from = std::move(record->key) + '\0';
      } else {
        rest.to = std::move(record->key);
      }
    }
  }

  [[nodiscard]] std::shared_ptr<Term> term() const {
    const std::lock_guard lock(mutex_);
    if (!term_) throw not_the_leader();
    term_->note_use();
    return term_;
  }

  /// The old one is destroyed outside the lock, since that may wait for a renewal.
  void set_term(std::shared_ptr<Term> term) {
    const std::lock_guard lock(mutex_);
    term_.swap(term);
  }

  /// A connection that fails is not put back, so the next call makes a new one.
  std::unique_ptr<Connection> borrow_watcher() {
    if (watcher_) return std::move(watcher_);
    auto watcher = std::make_unique<Connection>(url_);
    watcher->limit(lease_time, [] { return never; });
    return watcher;
  }

  const Url url_;
  const std::string me_ = random_hex(16);

  // The storage thread's.
  std::unique_ptr<Connection> watcher_;
  Lease seen_;
  TimePoint seen_at_;
  TimePoint full_until_;

  mutable std::mutex mutex_;
  std::shared_ptr<Term> term_;
};

}  // namespace

std::unique_ptr<Store> open_postgres_store(const std::string& url) { return std::make_unique<PostgresStore>(url); }

}  // namespace dorami
