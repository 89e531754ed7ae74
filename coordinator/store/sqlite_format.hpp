#pragma once
#include <cstdint>
#include <string_view>

#include "common/units.hpp"
#include "coordinator/store/sqlite_database.hpp"

/// What makes a file a store, and how to tell that it is whole.
namespace dorami::sqlite {

inline constexpr int format_version = 1;
inline constexpr std::uint64_t page_size = 4 * KiB;

Path wal_of(const Path& store);
/// With its WAL.
std::uint64_t size_of(const Path& store);

std::int64_t checksum(std::string_view key, std::string_view value);
/// The value of a row of (key, checksum, value), if the checksum holds.
std::string_view checked_value(Database& database, const Query& row);

/// Both of these leave a whole, durable file or none.
void create_store(const Path& store);
void copy_store(const Path& store, const Path& copy);

/// Throws an Error of Fault::damaged if the file is not a whole store of our version. It changes nothing.
void inspect_store(const Path& store);

}  // namespace dorami::sqlite
