#include "coordinator/store/sqlite_store.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sqlite3.h>
#include <unistd.h>

#include <cerrno>
#include <mutex>

#include "common/log.hpp"
#include "coordinator/store/sqlite_database.hpp"
#include "coordinator/store/sqlite_format.hpp"

namespace dorami {
namespace {

using sqlite::Database;
using sqlite::page_size;
using sqlite::Query;

/// From this size of the WAL on, a commit first moves it into the main file.
constexpr std::uint64_t wal_to_checkpoint = 4 * MiB;
/// From this size on it also waits for readers, which could otherwise keep the WAL from ever starting over.
constexpr std::uint64_t wal_to_wait = 16 * MiB;

constexpr std::uint64_t reserve_size = 32 * MiB;
/// Free space, beside the reserve, that counts as room for new work.
constexpr std::uint64_t headroom = 16 * MiB;
/// On a full disk, larger commits may use half of the reserve. The rest is for erasures and commits up to this size.
constexpr std::uint64_t small_commit = 64 * KiB;

/// Unused space that stays in the file, since new records will soon want it.
constexpr std::uint64_t slack = 16 * MiB;
/// What one transaction hands back, which bounds its time and its share of the WAL.
constexpr std::uint64_t vacuum_step = 2 * MiB;
constexpr int vacuum_steps_per_call = 128;

Path reserve_of(const Path& store) { return store.string() + "-reserve"; }

/// False if there was none.
bool give_up_reserve(const Path& store) { return unlink(reserve_of(store).c_str()) == 0; }

bool take_reserve(const Path& store) {
  const Path reserve = reserve_of(store);
  std::error_code failure;
  const bool held = std::filesystem::file_size(reserve, failure) == reserve_size;
  if (std::filesystem::space(store, failure).available < headroom + (held ? 0 : reserve_size)) return false;
  if (held) return true;
  const Fd file = open_file(reserve, O_WRONLY | O_CREAT);
  const int code = posix_fallocate(file.get(), 0, reserve_size);
  if (code == 0) return true;
  give_up_reserve(store);
  errno = code;
  throw system_error("can't write " + reserve.string(), code == EFBIG ? Fault::full : Fault::internal);
}

/// Calls that nest share the snapshot of the outermost.
class SqliteReader final : public Reader {
 public:
  explicit SqliteReader(const Path& file) : database_(file, Database::Access::read, file) {}

  std::optional<std::string> get(std::string_view key) override {
    Query row(database_, "SELECT key, checksum, value FROM records WHERE key = ?");
    if (!row.bind(key).next()) return std::nullopt;
    return std::string(checked_value(database_, row));
  }

  void scan(const KeyRange& range, Order order, const Visit& visit) override {
    Query rows(database_,
               order == Order::ascending
                   ? "SELECT key, checksum, value FROM records WHERE key >= ? AND key < ? ORDER BY key"
                   : "SELECT key, checksum, value FROM records WHERE key >= ? AND key < ? ORDER BY key DESC");
    rows.bind(range.from).bind(range.to);
    while (rows.next() && visit(rows.bytes(0), checked_value(database_, rows))) {
    }
  }

  void scan_keys(const KeyRange& range, const VisitKey& visit) override {
    Query rows(database_, "SELECT key FROM records WHERE key >= ? AND key < ? ORDER BY key");
    rows.bind(range.from).bind(range.to);
    while (rows.next() && visit(rows.bytes(0))) {
    }
  }

  /// One transaction takes the file's lock once, where each statement would otherwise take it.
  void read_together(const std::function<void()>& work) override {
    if (sqlite3_get_autocommit(database_.handle()) == 0) return work();
    Query(database_, "BEGIN").run();
    try {
      work();
    } catch (...) {
      end_transaction();
      throw;
    }
    end_transaction();
  }

  [[nodiscard]] bool saw_damage() const { return database_.saw_damage(); }

 private:
  /// A failed read may have ended it.
  void end_transaction() {
    if (sqlite3_get_autocommit(database_.handle()) == 0) Query(database_, "COMMIT").run();
  }

  Database database_;
};

/// The one connection that writes also checkpoints: some versions of SQLite can lose commits if two do.
class SqliteStore final : public Store {
 public:
  explicit SqliteStore(Path file)
      : file_(std::move(file)), writer_(file_, Database::Access::write, file_), reader_(file_) {
    writer_.execute(
        fmt::format("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = {};"
                    "PRAGMA secure_delete = FAST; PRAGMA cache_size = -8192; PRAGMA temp_store = MEMORY",
                    2 * wal_to_checkpoint));
    // This replaces the automatic checkpoint, which hides its errors.
    sqlite3_wal_hook(
        writer_.handle(),
        [](void* self, sqlite3* /*handle*/, const char* /*name*/, int frames) {
          static_cast<SqliteStore*>(self)->wal_size_ = static_cast<std::uint64_t>(frames) * page_size;
          return SQLITE_OK;
        },
        this);
    // Makes the WAL's index now, while a full disk can still be answered by giving up the reserve.
    writer_.number("PRAGMA user_version");
  }

  ~SqliteStore() override {
    if (writer_.saw_damage() || reader_.saw_damage()) writer_.keep_wal_on_close();
  }

  Reader& reader() override { return reader_; }

  void commit(const Batch& batch) override {
    ration(batch);
    try {
      bound_wal();
      transact([&] {
        for (const auto& change : batch) std::visit([this](const auto& one) { apply(one); }, change);
        if (may_have_excess_ && !short_of_room_) may_have_excess_ = vacuum_beyond(slack);
      });
    } catch (const Error& error) {
      if (error.fault() == Fault::full) note_full_disk();
      throw;
    }
  }

  bool regain_room() override {
    try {
      for (int step = 0; step < vacuum_steps_per_call && unused_bytes() > 0; ++step) {
        bound_wal();
        transact([this] { vacuum_beyond(0); });
      }
      checkpoint(SQLITE_CHECKPOINT_TRUNCATE);
      short_of_room_ = !take_reserve(file_);
    } catch (const Error& error) {
      if (error.fault() != Fault::full) throw;
      note_full_disk();
    }
    if (!short_of_room_) put_while_short_ = 0;
    return !short_of_room_;
  }

  void copy_to(const Path& file) override {
    const std::lock_guard lock(copying_);
    sqlite::copy_store(file_, file);
  }

  [[nodiscard]] std::uint64_t size_on_disk() const override { return sqlite::size_of(file_); }

 private:
  void apply(const Put& put) {
    Query(writer_,
          "INSERT INTO records VALUES (?, ?, ?)"
          " ON CONFLICT (key) DO UPDATE SET checksum = excluded.checksum, value = excluded.value")
        .bind(put.key)
        .bind(sqlite::checksum(put.key, put.value))
        .bind(put.value)
        .run();
  }

  void apply(const Erase& erase) {
    Query(writer_, "DELETE FROM records WHERE key >= ? AND key < ?").bind(erase.range.from).bind(erase.range.to).run();
    may_have_excess_ = true;
  }

  void transact(const std::function<void()>& work) {
    // A failure may have left the transaction open, and so may a failed rollback.
    const auto roll_back = [this] {
      if (sqlite3_get_autocommit(writer_.handle()) == 0) {
        sqlite3_exec(writer_.handle(), "ROLLBACK", nullptr, nullptr, nullptr);
      }
    };
    try {
      roll_back();
      Query(writer_, "BEGIN IMMEDIATE").run();
      // A commit that failed may lie whole in the WAL, where a restart would find it. Writing over it settles that, so
      // this one must write a page even if it changes nothing.
      if (unsettled_) writer_.execute(fmt::format("PRAGMA user_version = {}", sqlite::format_version));
      unsettled_ = true;
      work();
      Query(writer_, "COMMIT").run();
      unsettled_ = false;
    } catch (...) {
      roll_back();
      throw;
    }
  }

  /// A checkpoint that readers hold up does what it can, which is no failure.
  void checkpoint(int mode) {
    // A copy reads for long, and commits must go on meanwhile.
    const std::unique_lock no_copy(copying_, std::try_to_lock);
    errno = 0;
    const int code = sqlite3_wal_checkpoint_v2(writer_.handle(), nullptr, no_copy ? mode : SQLITE_CHECKPOINT_PASSIVE,
                                               nullptr, nullptr);
    if (code != SQLITE_BUSY) writer_.check(code);
  }

  void bound_wal() {
    if (wal_size_ < wal_to_checkpoint) return;
    try {
      checkpoint(wal_size_ < wal_to_wait ? SQLITE_CHECKPOINT_PASSIVE : SQLITE_CHECKPOINT_RESTART);
    } catch (const Error& error) {
      // That the disk is full has been reported, and the erasure that would cure it may still fit in the WAL.
      if (error.fault() != Fault::full || !short_of_room_) throw;
      note_full_disk();
    }
  }

  std::uint64_t unused_bytes() {
    return static_cast<std::uint64_t>(writer_.number("PRAGMA freelist_count")) * page_size;
  }

  /// Does one step. True if there is more to do.
  bool vacuum_beyond(std::uint64_t kept) {
    const std::uint64_t unused = unused_bytes();
    if (unused <= kept) return false;
    writer_.execute(fmt::format("PRAGMA incremental_vacuum({})", vacuum_step / page_size));
    return unused > kept + vacuum_step;
  }

  void note_full_disk() {
    short_of_room_ = true;
    if (give_up_reserve(file_)) log::warn("the disk of {} is full: its reserve is now in use", file_.string());
  }

  void ration(const Batch& batch) {
    if (!short_of_room_) return;
    std::uint64_t size = 0;
    for (const auto& change : batch) {
      if (const auto* put = std::get_if<Put>(&change)) size += put->key.size() + put->value.size();
    }
    if (size > small_commit && put_while_short_ + size > reserve_size / 2) {
      note_full_disk();
      throw Error(Fault::full, fmt::format("the disk of the store {} is full", file_.string()));
    }
    put_while_short_ += size;
  }

  Path file_;
  /// It closes last, and so moves the WAL into the main file.
  Database writer_;
  SqliteReader reader_;
  std::mutex copying_;

  std::uint64_t wal_size_ = 0;
  bool unsettled_ = false;
  bool may_have_excess_ = true;
  bool short_of_room_ = false;
  std::uint64_t put_while_short_ = 0;
};

}  // namespace

std::unique_ptr<Store> open_sqlite_store(const Path& file) {
  if (access(file.c_str(), F_OK) != 0) sqlite::create_store(file);
  while (true) {
    try {
      sqlite::inspect_store(file);
      return std::make_unique<SqliteStore>(file);
    } catch (const Error& error) {
      if (error.fault() != Fault::full || !give_up_reserve(file)) throw;
    }
  }
}

}  // namespace dorami
