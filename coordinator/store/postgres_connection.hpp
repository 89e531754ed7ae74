#pragma once
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "common/error.hpp"
#include "common/units.hpp"
#include "coordinator/store/postgres_url.hpp"

struct pg_conn;
struct pg_result;

namespace dorami::postgres {

TimePoint now();

// Parameters, in PostgreSQL's binary form. A bytea or a text is its own bytes.
std::string bigint(std::int64_t number);
std::string bytea_array(const std::vector<std::string_view>& items);

class Rows {
 public:
  explicit Rows(pg_result* result);

  [[nodiscard]] int size() const;
  [[nodiscard]] bool is_null(int row, int column) const;
  [[nodiscard]] std::string_view bytes(int row, int column) const;
  /// Of a bigint.
  [[nodiscard]] std::int64_t number(int row, int column) const;
  [[nodiscard]] pg_result* handle() const { return result_.get(); }

 private:
  std::unique_ptr<pg_result, void (*)(pg_result*)> result_;
};

/// One session, for one thread at a time. No call waits without a bound. A failure throws an Error that names the
/// database, and leaves the session of no further use.
class Connection {
 public:
  explicit Connection(const Url& url);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() = default;

  /// From now on a call fails after this much silence, or at the time that `deadline` gives, which may move.
  void limit(Duration silence, std::function<TimePoint()> deadline);

  /// One statement, as a transaction of its own, in one round trip. `sql` is a literal, and is prepared at first use.
  Rows run(const char* sql, std::initializer_list<std::string_view> parameters = {});
  /// Statements that run once, as one transaction.
  void execute(const std::string& sql);

 private:
  Rows await(int was_sent);
  void await_socket(short events);
  [[nodiscard]] Error failure(std::string_view why, Fault fault = Fault::unavailable) const;
  [[nodiscard]] Error broken() const;
  void check(const Rows& rows) const;

  std::string name_;
  Duration silence_ = 10s;
  std::function<TimePoint()> deadline_ = [] { return never; };
  /// Set if the server says that a commit did not wait for its replica.
  bool is_unreplicated_ = false;
  /// Names, by the address of their text.
  std::map<const char*, std::string> prepared_;
  std::unique_ptr<pg_conn, void (*)(pg_conn*)> handle_;
};

}  // namespace dorami::postgres
