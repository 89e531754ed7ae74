#include "coordinator/store/postgres_schema.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "common/log.hpp"

namespace dorami::postgres {
namespace {

constexpr std::int64_t format_version = 1;

// What one round trip brings.
constexpr std::int64_t window_records = 256;
constexpr std::int64_t window_bytes = 1 * MiB;

/// `fence` repeats the lease's epoch so that a renewal never waits for a commit, while a takeover does.
constexpr const char* tables = R"(
  CREATE TABLE dorami.format (version bigint PRIMARY KEY);
  CREATE TABLE dorami.lease (epoch bigint PRIMARY KEY, holder text NOT NULL, beat bigint NOT NULL);
  CREATE TABLE dorami.fence (epoch bigint PRIMARY KEY, holder text NOT NULL, commits bigint NOT NULL);
  CREATE TABLE dorami.records (key bytea PRIMARY KEY, value bytea NOT NULL) WITH (autovacuum_vacuum_scale_factor = 0.05);
  ALTER TABLE dorami.records ALTER value SET STORAGE EXTERNAL;
  INSERT INTO dorami.lease VALUES (0, '', 0);
  INSERT INTO dorami.fence VALUES (0, '', 0);
  CREATE FUNCTION dorami.write(mine bigint, me text, froms bytea[], tos bytea[], keys bytea[], contents bytea[])
  RETURNS boolean LANGUAGE plpgsql AS $$
  DECLARE
    span record;
  BEGIN
    UPDATE dorami.fence SET commits = commits + 1 WHERE epoch = mine AND holder = me;
    IF NOT FOUND THEN RETURN false; END IF;
    FOR span IN SELECT * FROM unnest(froms, tos) AS spans (low, high) LOOP
      DELETE FROM dorami.records WHERE key >= span.low AND key < span.high;
    END LOOP;
    INSERT INTO dorami.records SELECT * FROM unnest(keys, contents)
      ON CONFLICT (key) DO UPDATE SET value = excluded.value;
    RETURN true;
  END $$;)";

/// The fence comes from the same snapshot as the records, in a row of its own. The length of a value is known without
/// reading it.
std::string window_query(std::string_view comparison, std::string_view direction) {
  return fmt::format(R"(
    SELECT convert_to(holder, 'UTF8'), NULL::bytea, epoch, commits FROM dorami.fence
    UNION ALL
    SELECT key, CASE WHEN length(value) <= 1024 OR sum(length(value)) OVER run - length(value) < $3::bigint THEN value END,
           NULL, NULL
    FROM (SELECT key, value FROM dorami.records WHERE key {0} $1 ORDER BY key {1} LIMIT $2) AS head
    WINDOW run AS (ORDER BY key {1} ROWS UNBOUNDED PRECEDING))",
                     comparison, direction);
}

void create_tables(Connection& connection) {
  // Of the coordinators that start at once, one makes the tables. The key spells "Dorami".
  connection.execute("BEGIN; SET LOCAL lock_timeout = 0; SELECT pg_advisory_xact_lock(x'446f72616d69'::bigint)");
  // With IF NOT EXISTS, even the schema's owner would need the right to make one.
  if (connection.run("SELECT FROM pg_namespace WHERE nspname = 'dorami'").size() == 0) {
    connection.execute("CREATE SCHEMA dorami");
  }
  if (connection.run("SELECT FROM pg_tables WHERE schemaname = 'dorami' AND tablename = 'format'").size() == 0) {
    connection.execute(fmt::format("{} INSERT INTO dorami.format VALUES ({})", tables, format_version));
  }
  connection.execute("COMMIT");
}

void check_version(const Rows& rows, const Url& url) {
  if (rows.size() != 1) throw Error(Fault::damaged, fmt::format("the schema dorami of {} is damaged", url.name));
  if (rows.number(0, 0) == format_version) return;
  throw Error(Fault::damaged,
              fmt::format("the store in {} is from a newer version of Dorami (format {}; this one reads "
                          "{}). It was left as it is; run the newer version",
                          url.name, rows.number(0, 0), format_version));
}

}  // namespace

void prepare_schema(Connection& connection, const Url& url) {
  create_tables(connection);
  check_version(connection.run("SELECT version FROM dorami.format"), url);
  // These change nothing, and fail as the first commit would on a server that is read-only or for lack of rights.
  connection.execute(R"(
    UPDATE dorami.lease SET beat = beat WHERE false; UPDATE dorami.fence SET commits = commits WHERE false;
    DELETE FROM dorami.records WHERE false;
    INSERT INTO dorami.records SELECT * FROM dorami.records WHERE false ON CONFLICT (key) DO UPDATE SET value = '')");
  if (connection.run("SELECT WHERE current_setting('fsync') = 'off'").size() > 0) {
    log::warn("{} runs with fsync off, so a power cut there can lose what was acknowledged", url.name);
  }
}

Lease read_lease(Connection& connection, const Url& url) {
  const Rows rows = connection.run("SELECT version, epoch, holder, beat FROM dorami.format, dorami.lease");
  check_version(rows, url);
  return {rows.number(0, 1), std::string(rows.bytes(0, 2)), rows.number(0, 3)};
}

std::optional<Lease> take_lease(Connection& connection, const Lease& seen, const std::string& holder) {
  const Rows rows = connection.run(R"(
    WITH taken AS (UPDATE dorami.lease SET epoch = epoch + 1, holder = $4, beat = 0
                   WHERE epoch = $1 AND holder = $2 AND beat = $3 RETURNING epoch)
    UPDATE dorami.fence SET epoch = taken.epoch, holder = $4, commits = 0 FROM taken RETURNING taken.epoch)",
                                   {bigint(seen.epoch), seen.holder, bigint(seen.beat), holder});
  if (rows.size() == 0) return std::nullopt;
  return Lease{rows.number(0, 0), holder};
}

bool renew_lease(Connection& connection, const Lease& lease) {
  const char* sql = "UPDATE dorami.lease SET beat = beat + 1 WHERE epoch = $1 AND holder = $2 RETURNING beat";
  return connection.run(sql, {bigint(lease.epoch), lease.holder}).size() > 0;
}

bool give_up_lease(Connection& connection, const Lease& lease) {
  const char* sql = "UPDATE dorami.lease SET holder = '' WHERE epoch = $1 AND holder = $2 RETURNING beat";
  return connection.run(sql, {bigint(lease.epoch), lease.holder}).size() > 0;
}

/// As all of its erasures, and then the last Put of each key that no later erasure covers.
bool write_batch(Connection& connection, const Lease& lease, const Batch& batch) {
  std::vector<std::string_view> froms;
  std::vector<std::string_view> tos;
  std::map<std::string_view, std::string_view> puts;
  for (const auto& change : batch) {
    if (const auto* put = std::get_if<Put>(&change)) {
      puts.insert_or_assign(put->key, put->value);
    } else if (const KeyRange& range = std::get<Erase>(change).range; range.from < range.to) {
      puts.erase(puts.lower_bound(range.from), puts.lower_bound(range.to));
      froms.emplace_back(range.from);
      tos.emplace_back(range.to);
    }
  }
  std::vector<std::string_view> keys;
  std::vector<std::string_view> values;
  for (const auto& [key, value] : puts) {
    keys.push_back(key);
    values.push_back(value);
  }
  const Rows rows = connection.run("SELECT WHERE dorami.write($1, $2, $3, $4, $5, $6)",
                                   {bigint(lease.epoch), lease.holder, bytea_array(froms), bytea_array(tos),
                                    bytea_array(keys), bytea_array(values)});
  return rows.size() > 0;
}

Window read_window(Connection& connection, const KeyRange& range, Order order, Wanted wanted) {
  static const std::string upwards = window_query(">=", "ASC");
  static const std::string downwards = window_query("<", "DESC");
  const bool ascends = order == Order::ascending;
  const Rows rows = connection.run(
      (ascends ? upwards : downwards).c_str(),
      {ascends ? range.from : range.to, bigint(window_records), bigint(wanted == Wanted::values ? window_bytes : 0)});
  Window window{range};
  for (int row = 0; row < rows.size(); ++row) {
    if (!rows.is_null(row, 2)) {
      window.holder = rows.bytes(row, 0);
      window.epoch = rows.number(row, 2);
      window.commits = rows.number(row, 3);
      continue;
    }
    Record& record = window.records.emplace_back(Record{std::string(rows.bytes(row, 0))});
    if (!rows.is_null(row, 1)) record.value = std::make_shared<std::string>(rows.bytes(row, 1));
  }
  std::ranges::sort(window.records, {}, &Record::key);
  const bool is_full = std::ssize(window.records) == window_records;
  if (ascends) {
    window.range.to = is_full ? window.records.back().key + '\0' : std::max(range.to, all_keys().to);
  } else {
    window.range.from = is_full ? window.records.front().key : "";
  }
  return window;
}

std::optional<std::string> read_value(Connection& connection, std::string_view key) {
  const Rows rows = connection.run("SELECT value FROM dorami.records WHERE key = $1", {key});
  return rows.size() == 0 ? std::nullopt : std::optional<std::string>(rows.bytes(0, 0));
}

std::uint64_t read_size(Connection& connection) {
  return static_cast<std::uint64_t>(connection.run("SELECT pg_total_relation_size('dorami.records')").number(0, 0));
}

}  // namespace dorami::postgres
