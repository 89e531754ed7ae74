#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "coordinator/store/postgres_cache.hpp"
#include "coordinator/store/postgres_connection.hpp"

/// All that we say to the database, which touches nothing outside the schema `dorami`. But for `prepare_schema`, each
/// function is one statement.
namespace dorami::postgres {

/// Makes the tables if they are missing. Throws an Error if they are of a newer version, or not ours to write.
void prepare_schema(Connection& connection, const Url& url);

struct Lease {
  /// Rises with each change of leader.
  std::int64_t epoch = 0;
  /// New in each process, so an epoch that a promoted replica gives out again is not mistaken. Empty if none leads.
  std::string holder;
  /// Rises with each renewal. The lease holds no time, since no two hosts' clocks agree.
  std::int64_t beat = 0;
  bool operator==(const Lease&) const = default;
};

/// Throws an Error of Fault::damaged once a newer version has changed the schema.
Lease read_lease(Connection& connection, const Url& url);
/// Empty unless the lease is still as it was `seen`. It waits for a commit that is under way, and bars later ones.
std::optional<Lease> take_lease(Connection& connection, const Lease& seen, const std::string& holder);
/// These do nothing, and return false, if the lease has been taken.
bool renew_lease(Connection& connection, const Lease& lease);
bool give_up_lease(Connection& connection, const Lease& lease);
bool write_batch(Connection& connection, const Lease& lease, const Batch& batch);

/// A bounded run of records, by key. Large values far into it are left out.
struct Window {
  /// It has no other records. It starts where the range that was asked for does, and may end before or after it.
  KeyRange range;
  std::vector<Record> records;
  // As of this reading:
  std::int64_t epoch = 0;
  std::string holder;
  /// Those of this epoch.
  std::int64_t commits = 0;
};

enum class Wanted : std::uint8_t { keys, values };

Window read_window(Connection& connection, const KeyRange& range, Order order, Wanted wanted);
std::optional<std::string> read_value(Connection& connection, std::string_view key);
std::uint64_t read_size(Connection& connection);

}  // namespace dorami::postgres
