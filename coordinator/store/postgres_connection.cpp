#include "coordinator/store/postgres_connection.hpp"

#include <fmt/core.h>
#include <poll.h>

#include <algorithm>
#include <boost/endian/conversion.hpp>
#include <limits>

#include "common/text.hpp"
#include "coordinator/store/postgres_library.hpp"

namespace dorami::postgres {
namespace {

constexpr int binary = 1;
constexpr std::int32_t bytea_type = 17;

/// Plans are made once, often while the table is empty, and must go by the index all the same. A server may lack the
/// later settings.
constexpr const char* session_settings = R"(
  SET search_path = pg_catalog;
  SELECT set_config(name, value, false) FROM pg_settings JOIN (VALUES
    ('synchronous_commit', CASE current_setting('synchronous_commit') WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on' END),
    ('default_transaction_isolation', 'read committed'), ('client_min_messages', 'warning'),
    ('statement_timeout', '60s'), ('lock_timeout', '2s'),
    ('enable_seqscan', 'off'), ('enable_bitmapscan', 'off'), ('jit', 'off'), ('plan_cache_mode', 'force_generic_plan'),
    ('tcp_keepalives_idle', '30'), ('tcp_user_timeout', '30s'), ('idle_in_transaction_session_timeout', '60s'),
    ('idle_session_timeout', '0')) AS wanted (name, value) USING (name))";

template <class Integer>
void append(std::string& out, Integer number) {
  boost::endian::native_to_big_inplace(number);
  out.append(reinterpret_cast<const char*>(&number), sizeof number);
}

/// libpq writes a line for each attempt, and indents its hints.
std::string one_line(std::string_view message) {
  std::string line;
  for (const std::string_view part : split(message, '\n')) {
    if (part.starts_with('\t') || line.find(part) != std::string::npos) continue;
    line.append(line.empty() ? "" : "; ").append(part);
  }
  return printable(line);
}

std::string_view field_of(const PGresult* result, int field) {
  const char* text = DORAMI_PQ(PQresultErrorField)(result, field);
  return text == nullptr ? "" : text;
}

PGconn* connect(const Url& url) {
  std::vector<const char*> keywords;
  std::vector<const char*> values;
  for (const auto& [keyword, value] : url.parameters) {
    keywords.push_back(keyword.c_str());
    values.push_back(value.c_str());
  }
  keywords.push_back(nullptr);
  values.push_back(nullptr);
  return DORAMI_PQ(PQconnectdbParams)(keywords.data(), values.data(), 0);
}

}  // namespace

TimePoint now() { return std::chrono::time_point_cast<Duration>(std::chrono::steady_clock::now()); }

std::string bigint(std::int64_t number) {
  std::string bytes;
  append(bytes, number);
  return bytes;
}

std::string bytea_array(const std::vector<std::string_view>& items) {
  std::string bytes;
  // One dimension, no nulls, the type, the length, and the first index.
  for (const std::int32_t word : {1, 0, bytea_type, static_cast<std::int32_t>(items.size()), 1}) append(bytes, word);
  for (const std::string_view item : items) {
    append(bytes, static_cast<std::int32_t>(item.size()));
    bytes += item;
  }
  return bytes;
}

Rows::Rows(pg_result* result) : result_(result, DORAMI_PQ(PQclear)) {}

int Rows::size() const { return DORAMI_PQ(PQntuples)(handle()); }

bool Rows::is_null(int row, int column) const { return DORAMI_PQ(PQgetisnull)(handle(), row, column) != 0; }

std::string_view Rows::bytes(int row, int column) const {
  return {DORAMI_PQ(PQgetvalue)(handle(), row, column),
          static_cast<std::size_t>(DORAMI_PQ(PQgetlength)(handle(), row, column))};
}

std::int64_t Rows::number(int row, int column) const {
  const std::string_view value = bytes(row, column);
  if (value.size() != sizeof(std::int64_t))
    throw Error(Fault::damaged, "a table of the schema dorami has been changed");
  return boost::endian::load_big_s64(reinterpret_cast<const unsigned char*>(value.data()));
}

Connection::Connection(const Url& url) : name_(url.name), handle_(connect(url), DORAMI_PQ(PQfinish)) {
  if (DORAMI_PQ(PQstatus)(handle_.get()) != CONNECTION_OK || DORAMI_PQ(PQsetnonblocking)(handle_.get(), 1) != 0) {
    throw broken();
  }
  // Whoever cancels a commit that waits for its replica turns it into a success, with this warning.
  DORAMI_PQ(PQsetNoticeReceiver)(
      handle_.get(),
      [](void* self, const PGresult* notice) {
        if (field_of(notice, PG_DIAG_SOURCE_FILE) == "syncrep.c")
          static_cast<Connection*>(self)->is_unreplicated_ = true;
      },
      this);
  execute(session_settings);
}

void Connection::limit(Duration silence, std::function<TimePoint()> deadline) {
  silence_ = silence;
  deadline_ = std::move(deadline);
}

Rows Connection::run(const char* sql, std::initializer_list<std::string_view> parameters) {
  const auto [statement, is_new] = prepared_.try_emplace(sql, std::to_string(prepared_.size()));
  const char* name = statement->second.c_str();
  if (is_new) await(DORAMI_PQ(PQsendPrepare)(handle_.get(), name, sql, 0, nullptr));
  std::vector<const char*> values;
  std::vector<int> sizes;
  for (const std::string_view parameter : parameters) {
    if (parameter.size() > std::numeric_limits<int>::max()) throw failure("a commit is too large");
    values.push_back(parameter.empty() ? "" : parameter.data());
    sizes.push_back(static_cast<int>(parameter.size()));
  }
  const std::vector<int> formats(values.size(), binary);
  return await(DORAMI_PQ(PQsendQueryPrepared)(handle_.get(), name, static_cast<int>(values.size()), values.data(),
                                              sizes.data(), formats.data(), binary));
}

void Connection::execute(const std::string& sql) { await(DORAMI_PQ(PQsendQuery)(handle_.get(), sql.c_str())); }

/// To the very end, since a statement's rows may come before its transaction is committed.
Rows Connection::await(int was_sent) {
  if (was_sent == 0) throw broken();
  for (int unsent = 0; (unsent = DORAMI_PQ(PQflush)(handle_.get())) != 0;) {
    if (unsent < 0) throw broken();
    await_socket(POLLIN | POLLOUT);
  }
  for (Rows last(nullptr);;) {
    while (DORAMI_PQ(PQisBusy)(handle_.get()) != 0) await_socket(POLLIN);
    Rows next(DORAMI_PQ(PQgetResult)(handle_.get()));
    if (is_unreplicated_) throw failure("a commit was cut off while it waited for the replica");
    if (next.handle() == nullptr) return last;
    check(next);
    last = std::move(next);
  }
}

void Connection::await_socket(short events) {
  pollfd socket{DORAMI_PQ(PQsocket)(handle_.get()), events, 0};
  for (const TimePoint silent_at = now() + silence_;;) {
    const TimePoint began = now();
    const Duration left = std::max(std::min(silent_at, deadline_()), began) - began;
    if (poll(&socket, 1, static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(left).count())) > 0) break;
    if (left == Duration{}) throw failure("it did not answer in time");
  }
  if (DORAMI_PQ(PQconsumeInput)(handle_.get()) == 0) throw broken();
}

Error Connection::failure(std::string_view why, Fault fault) const {
  return {fault, fmt::format("can't use {}: {}", name_, one_line(why))};
}

Error Connection::broken() const { return failure(DORAMI_PQ(PQerrorMessage)(handle_.get())); }

void Connection::check(const Rows& rows) const {
  const ExecStatusType status = DORAMI_PQ(PQresultStatus)(rows.handle());
  if (status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK) return;
  const std::string_view code = field_of(rows.handle(), PG_DIAG_SQLSTATE);
  // The other fields may quote records.
  const std::string_view why = field_of(rows.handle(), PG_DIAG_MESSAGE_PRIMARY);
  if (why.empty()) throw broken();
  if (code == "53100") throw failure(why, Fault::full);
  if (code == "XX001" || code == "XX002") throw failure(why, Fault::damaged);
  if (code == "42501") {
    throw failure(fmt::format("{}. The user needs CREATE on the database, or to own the schema dorami", why));
  }
  throw failure(why);
}

}  // namespace dorami::postgres
