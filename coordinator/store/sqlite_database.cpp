#include "coordinator/store/sqlite_database.hpp"

#include <fmt/core.h>
#include <sqlite3.h>

#include <cerrno>
#include <system_error>

#include "common/text.hpp"

namespace dorami::sqlite {

Error damaged_store(const Path& store, std::string_view why) {
  return {Fault::damaged, fmt::format("the store {} is damaged: {}. It was left as it is; restore a backup",
                                      store.string(), printable(why))};
}

Database::Database(const Path& file, Access access, Path store)
    : store_(std::move(store)), handle_(nullptr, sqlite3_close) {
  const int flags = SQLITE_OPEN_NOMUTEX | (access == Access::read ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE);
  sqlite3* opened = nullptr;
  // SQLite could take a relative path for a URI.
  const int code = sqlite3_open_v2(std::filesystem::absolute(file).c_str(), &opened, flags, nullptr);
  handle_.reset(opened);
  check(code);
  sqlite3_busy_timeout(opened, 1000);
}

void Database::execute(const std::string& sql) {
  errno = 0;
  check(sqlite3_exec(handle(), sql.c_str(), nullptr, nullptr, nullptr));
}

std::int64_t Database::number(const char* sql) {
  Query query(*this, sql);
  invariant(query.next(), "the query has a row");
  return query.number(0);
}

void Database::check(int code) {
  if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE) return;
  // sqlite3_system_errno is not set by every path, and a failed COMMIT is one of them.
  const int cause = code == SQLITE_IOERR || code == SQLITE_CANTOPEN ? errno : 0;
  std::string why = sqlite3_errmsg(handle());
  // Our statements are fixed, so SQLITE_ERROR means that the schema is not ours.
  if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR) report_damage(why);
  if (cause != 0) why += ": " + std::generic_category().message(cause);
  if (code == SQLITE_FULL || cause == ENOSPC || cause == EDQUOT || cause == EFBIG) {
    throw Error(Fault::full, fmt::format("the disk of the store {} is full", store_.string()));
  }
  throw Error(Fault::internal, fmt::format("can't use the store {}: {}", store_.string(), why));
}

void Database::report_damage(std::string_view why) {
  saw_damage_ = true;
  throw damaged_store(store_, why);
}

void Database::keep_wal_on_close() { sqlite3_db_config(handle(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr); }

Query::Query(Database& database, const char* sql) : database_(database), entry_(database.idle_.extract(sql)) {
  if (entry_) return;
  sqlite3_stmt* prepared = nullptr;
  errno = 0;
  database.check(sqlite3_prepare_v3(database.handle(), sql, -1, SQLITE_PREPARE_PERSISTENT, &prepared, nullptr));
  entry_ = database.idle_.extract(database.idle_.emplace(sql, Database::Statement(prepared, sqlite3_finalize)));
}

Query::~Query() {
  sqlite3_reset(statement());
  sqlite3_clear_bindings(statement());
  database_.idle_.insert(std::move(entry_));
}

Query& Query::bind(std::string_view bytes) {
  // A null pointer would bind NULL.
  database_.check(
      sqlite3_bind_blob64(statement(), ++bound_, bytes.empty() ? "" : bytes.data(), bytes.size(), SQLITE_STATIC));
  return *this;
}

Query& Query::bind(std::int64_t number) {
  database_.check(sqlite3_bind_int64(statement(), ++bound_, number));
  return *this;
}

bool Query::next() {
  errno = 0;
  const int code = sqlite3_step(statement());
  database_.check(code);
  return code == SQLITE_ROW;
}

void Query::run() {
  while (next()) {
  }
}

std::string_view Query::bytes(int column) const {
  const auto* start = static_cast<const char*>(sqlite3_column_blob(statement(), column));
  return {start, static_cast<std::size_t>(sqlite3_column_bytes(statement(), column))};
}

std::int64_t Query::number(int column) const { return sqlite3_column_int64(statement(), column); }

}  // namespace dorami::sqlite
