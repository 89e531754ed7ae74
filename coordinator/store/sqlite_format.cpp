#include "coordinator/store/sqlite_format.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>
#include <zlib.h>

#include <array>
#include <cstring>
#include <functional>

namespace dorami::sqlite {
namespace {

using Access = Database::Access;

constexpr std::string_view application_tag = "Dora";
constexpr std::int32_t application_id = 0x446f7261;
/// A larger store would make a restart slow. Its records are checked as they are read.
constexpr std::uint64_t largest_checked_whole = 256 * MiB;

std::uint64_t size_or_zero(const Path& file) {
  std::error_code missing;
  const std::uint64_t size = std::filesystem::file_size(file, missing);
  return missing ? 0 : size;
}

/// Has `fill` write an empty draft, which then takes the name of `file`.
void publish(const Path& file, const std::function<void(const Path& draft)>& fill) {
  if (size_or_zero(wal_of(file)) > 0) {
    throw damaged_store(file, fmt::format("{} holds commits of a file that is missing or would be replaced",
                                          wal_of(file).filename().string()));
  }
  const Path draft = std::filesystem::absolute(file).concat(".draft");
  open_file(draft, O_WRONLY | O_CREAT | O_TRUNC);
  try {
    fill(draft);
    sync_to_disk(draft);
    if (rename(draft.c_str(), file.c_str()) != 0) throw system_error("can't write " + file.string());
  } catch (const Error&) {
    unlink(draft.c_str());
    throw;
  }
  sync_to_disk(draft.parent_path());
}

void check_whole(Database& database) {
  if (Query structure(database, "PRAGMA quick_check(1)"); structure.next() && structure.bytes(0) != "ok") {
    const std::string_view report = structure.bytes(0);
    database.report_damage(report.substr(report.rfind('\n') + 1));
  }
  // Going by the index checks that too.
  Query rows(database, "SELECT key, checksum, value FROM records ORDER BY key");
  while (rows.next()) checked_value(database, rows);
}

/// Before SQLite sees the file: it would roll back a foreign one's journal, and delete an empty one's WAL.
void check_header(const Path& store) {
  constexpr std::size_t tag_offset = 68;
  const std::string header = read_up_to(open_file(store, O_RDWR).get(), tag_offset + application_tag.size(), store);
  if (!header.starts_with("SQLite format 3") || !header.ends_with(application_tag)) {
    throw Error(Fault::damaged,
                fmt::format("{} is not a Dorami store, or its start is damaged. It was left as it is", store.string()));
  }
}

/// SQLite takes the first bad frame for the end of the WAL, so damage in the middle would silently drop the commits
/// after it. A crash tears only the last commit, and a commit is known not to be the last if a frame continues its
/// checksum. The layout is that of sqlite.org/fileformat2.html#the_write_ahead_log.
void check_wal(const Path& store) {
  using Sum = std::array<std::uint32_t, 2>;
  constexpr std::size_t header_size = 32;
  constexpr std::size_t frame_header_size = 24;
  constexpr std::size_t frame_size = frame_header_size + page_size;
  const auto add = [](Sum sum, std::string_view bytes) {
    for (std::size_t at = 0; at < bytes.size(); at += sizeof(Sum)) {
      Sum words{};
      std::memcpy(words.data(), bytes.data() + at, sizeof(Sum));
      sum[0] += words[0] + sum[1];
      sum[1] += words[1] + sum[0];
    }
    return sum;
  };
  const auto stored_sum = [](std::string_view bytes) {
    Sum sum{};
    for (std::size_t at = 0; at < sizeof(Sum); ++at)
      sum[at / 4] = sum[at / 4] << 8U | static_cast<std::uint8_t>(bytes[at]);
    return sum;
  };

  const Path wal = wal_of(store);
  if (size_or_zero(wal) < header_size + frame_size) return;
  const Fd file = open_file(wal, O_RDONLY);
  const std::string header = read_up_to(file.get(), header_size, wal);
  Sum previous = stored_sum(std::string_view(header).substr(24));
  const bool has_header = previous != Sum{} && add({}, std::string_view(header).substr(0, 24)) == previous;
  bool broken = !has_header;
  bool after_lost_commit = false;
  for (std::string bytes; (bytes = read_up_to(file.get(), frame_size, wal)).size() == frame_size;) {
    const std::string_view frame = bytes;
    // The file is used again, and frames of earlier rounds have other salts.
    const bool is_current = !has_header || frame.substr(8, 8) == std::string_view(header).substr(16, 8);
    const Sum expected = add(add(previous, frame.substr(0, 8)), frame.substr(frame_header_size));
    previous = stored_sum(frame.substr(16));
    const bool continues = is_current && previous == expected;
    if (after_lost_commit && continues) {
      throw damaged_store(store, fmt::format("{} is corrupt before its last commit", wal.filename().string()));
    }
    broken = broken || !continues;
    after_lost_commit = broken && is_current && frame.substr(4, 4).find_first_not_of('\0') != std::string_view::npos;
  }
}

}  // namespace

Path wal_of(const Path& store) { return store.string() + "-wal"; }

std::uint64_t size_of(const Path& store) { return size_or_zero(store) + size_or_zero(wal_of(store)); }

std::int64_t checksum(std::string_view key, std::string_view value) {
  uLong sum = 0;
  for (const auto bytes : {key, value}) {
    // zlib starts over when it is given a null pointer.
    if (!bytes.empty()) sum = crc32_z(sum, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
  }
  return static_cast<std::int64_t>(sum);
}

std::string_view checked_value(Database& database, const Query& row) {
  const auto value = row.bytes(2);
  if (row.number(1) != checksum(row.bytes(0), value)) database.report_damage("a record does not match its checksum");
  return value;
}

void create_store(const Path& store) {
  publish(store, [&](const Path& draft) {
    // A table with rowids keeps large values out of the tree that is searched by key.
    Database(draft, Access::write, store)
        .execute(fmt::format("PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF; PRAGMA page_size = {};"
                             "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA application_id = {}; PRAGMA user_version = {};"
                             "CREATE TABLE records (key BLOB NOT NULL UNIQUE, checksum INTEGER NOT NULL,"
                             " value BLOB NOT NULL);"
                             "PRAGMA journal_mode = WAL",
                             page_size, application_id, format_version));
  });
}

void copy_store(const Path& store, const Path& copy) {
  publish(copy, [&](const Path& draft) {
    Database source(store, Access::read, store);
    Query(source, "VACUUM INTO CAST(? AS TEXT)").bind(draft.native()).run();
    Database written(draft, Access::read, store);
    check_whole(written);
  });
}

void inspect_store(const Path& store) {
  check_header(store);
  check_wal(store);
  // With an exclusive lock SQLite indexes the WAL in memory, and needs no further file.
  Database database(store, Access::write, store);
  if (std::error_code unknown; std::filesystem::exists(wal_of(store), unknown)) database.keep_wal_on_close();
  database.execute("PRAGMA locking_mode = EXCLUSIVE");
  const std::int64_t version = database.number("PRAGMA user_version");
  if (version > format_version) {
    throw Error(Fault::damaged, fmt::format("the store {} is from a newer version of Dorami (format {}; this one reads "
                                            "{}). It was left as it is; run the newer version",
                                            store.string(), version, format_version));
  }
  if (version != format_version) database.report_damage("it has no format version");
  if (size_of(store) <= largest_checked_whole) check_whole(database);
}

}  // namespace dorami::sqlite
