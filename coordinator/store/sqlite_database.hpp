#pragma once
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "common/error.hpp"
#include "common/files.hpp"

struct sqlite3;
struct sqlite3_stmt;

namespace dorami::sqlite {

Error damaged_store(const Path& store, std::string_view why);

/// One connection, for one thread at a time. A failure throws an Error that names the store.
class Database {
 public:
  enum class Access : std::uint8_t { read, write };

  /// The file must exist. Errors name `store`, which differs from `file` while that is a draft.
  Database(const Path& file, Access access, Path store);

  [[nodiscard]] sqlite3* handle() const { return handle_.get(); }
  /// For statements that run once.
  void execute(const std::string& sql);
  /// The first column of the first row.
  std::int64_t number(const char* sql);

  /// Throws unless `code` is a success.
  void check(int code);
  [[noreturn]] void report_damage(std::string_view why);
  [[nodiscard]] bool saw_damage() const { return saw_damage_; }
  /// Closing will then leave the file and its WAL as they are.
  void keep_wal_on_close();

 private:
  friend class Query;
  using Statement = std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>;
  using Statements = std::multimap<const char*, Statement>;

  Path store_;
  bool saw_damage_ = false;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
  /// Prepared and not in use, by the address of their text.
  Statements idle_;
};

/// One run of a statement, which is prepared once and kept. Runs of the same statement may nest.
class Query {
 public:
  /// `sql` is a literal.
  Query(Database& database, const char* sql);
  Query(const Query&) = delete;
  Query& operator=(const Query&) = delete;
  ~Query();

  /// Each binds the next parameter. The bytes must outlive the query.
  Query& bind(std::string_view bytes);
  Query& bind(std::int64_t number);

  /// False after the last row.
  bool next();
  /// To the end.
  void run();
  /// It lasts until `next`.
  [[nodiscard]] std::string_view bytes(int column) const;
  [[nodiscard]] std::int64_t number(int column) const;

 private:
  [[nodiscard]] sqlite3_stmt* statement() const { return entry_.mapped().get(); }

  Database& database_;
  Database::Statements::node_type entry_;
  int bound_ = 0;
};

}  // namespace dorami::sqlite
