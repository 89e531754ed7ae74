#include <sqlite3.h>

#include "tests/support/catch.hpp"
#include "tests/unit/store/faulty_disk.hpp"
#include "tests/unit/store/fixture.hpp"

namespace dorami::test {
namespace {

/// The connection that last opened for writing, so that a test can weaken it.
sqlite3* last_writer = nullptr;

int note_writer(sqlite3* connection, char** /*error*/, const void* /*api*/) {
  if (sqlite3_db_readonly(connection, "main") == 0) last_writer = connection;
  return SQLITE_OK;
}

/// Commits until a seeded operation fails, and cuts the power then or some commits later. True if what is left is the
/// commits that returned, with all or none of each batch that failed since the last of them.
bool survives_power_cut(unsigned seed, const char* weakening = nullptr) {
  std::mt19937 random(seed);
  const StoreFolder folder;
  const StoreFolder remains;
  open_sqlite_store(folder.file);
  std::vector<Records> allowed(1);
  {
    FaultyDisk disk;
    const auto store = open_sqlite_store(folder.file);
    if (weakening != nullptr) REQUIRE(sqlite3_exec(last_writer, weakening, nullptr, nullptr, nullptr) == SQLITE_OK);
    // A third of the runs are long enough to checkpoint and to start the WAL over.
    const bool is_long = seed % 3 == 0;
    disk.fail_from = disk.operations + random() % (is_long ? 6000 : 150);
    disk.fail_until = disk.fail_from + 1 + random() % 3;
    for (auto left = 1 + random() % 4; left > 0; left -= disk.operations > disk.fail_from ? 1 : 0) {
      const Batch batch = random_batch(random, is_long ? 300'000 : 5000);
      allowed.push_back(changed(allowed.front(), batch));
      if (!error_of([&] { store->commit(batch); })) allowed.erase(allowed.begin(), allowed.end() - 1);
      if (random() % 30 == 0) error_of([&] { store->regain_room(); });
    }
    disk.leave_remains(remains.path, random);
  }
  Records found;
  if (error_of([&] { found = records_of(*open_sqlite_store(remains.file)); })) return false;
  return std::ranges::find(allowed, found) != allowed.end();
}

Records files_in(const Path& folder) {
  Records files;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    files[entry.path().filename()] = read_file(entry.path(), 1 * GiB);
  }
  return files;
}

void edit(const Path& file, const std::function<void(std::string&)>& change) {
  std::string bytes = read_file(file, 1 * GiB);
  change(bytes);
  replace_file(file, bytes, 0600);
}

void zero_middle(std::string& bytes) { bytes.replace(bytes.size() / 2, 8000, 8000, '\0'); }

/// What a killed process leaves: "0" to "99" in the main file, "100" to "119" in the WAL.
struct KilledStore : StoreFolder {
  KilledStore() {
    const StoreFolder live;
    const auto store = open_sqlite_store(live.file);
    for (int key = 0; key < 120; ++key) {
      if (key == 100) store->regain_room();
      store->commit({Put{std::to_string(key), "value " + std::to_string(key) + std::string(6000, 'v')}});
    }
    copy_file(live.file, file);
    copy_file(live.wal, wal);
  }

  void run_sql(const char* sql) const {
    sqlite3* connection = nullptr;
    REQUIRE(sqlite3_open(file.c_str(), &connection) == SQLITE_OK);
    sqlite3_db_config(connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
    REQUIRE(sqlite3_exec(connection, sql, nullptr, nullptr, nullptr) == SQLITE_OK);
    sqlite3_close(connection);
  }

  void check_refused(std::string_view words) const {
    const Records before = files_in(path);
    const auto error = error_of([&] { open_sqlite_store(file); });
    REQUIRE(error);
    const std::string_view message = error->what();
    CAPTURE(message);
    CHECK(error->fault() == Fault::damaged);
    CHECK(message.find(file.string()) != std::string_view::npos);
    CHECK(message.find(words) != std::string_view::npos);
    CHECK((files_in(path) == before));
  }
};

TEST_CASE("every commit that returned survives a power cut, and no batch survives in part") {
  for (unsigned seed = 0; seed < 150; ++seed) {
    CAPTURE(seed);
    REQUIRE(survives_power_cut(seed));
  }
}

TEST_CASE("the power cut catches a store that does not sync each commit") {
  const char* weakening = GENERATE("PRAGMA synchronous = OFF", "PRAGMA synchronous = NORMAL");
  sqlite3_auto_extension(reinterpret_cast<void (*)()>(note_writer));
  int losses = 0;
  for (unsigned seed = 0; seed < 12; ++seed) losses += survives_power_cut(seed, weakening) ? 0 : 1;
  sqlite3_reset_auto_extension();
  CHECK(losses > 0);
}

TEST_CASE("even an empty commit settles one whose sync failed") {
  const StoreFolder folder;
  const StoreFolder restarted;
  open_sqlite_store(folder.file);
  FaultyDisk disk;
  const auto store = open_sqlite_store(folder.file);
  store->commit({Put{"kept", "1"}});
  disk.fail_syncs = true;
  CHECK_THROWS_AS(store->commit({Put{"doubtful", "2"}}), Error);
  disk.fail_syncs = false;
  store->commit({});
  copy_file(folder.file, restarted.file);
  copy_file(folder.wal, restarted.wal);
  CHECK(records_of(*open_sqlite_store(restarted.file)) == records_of(*store));
}

TEST_CASE("a lone commit costs one sync") {
  const StoreFolder folder;
  const FaultyDisk disk;
  const auto store = open_sqlite_store(folder.file);
  store->commit({Put{"first", "starts the WAL"}});
  const std::uint64_t before = disk.syncs;
  for (int count = 0; count < 10; ++count) store->commit({Put{std::to_string(count), "v"}, Erase{{"x", "y"}}});
  CHECK(disk.syncs - before == 10);
}

TEST_CASE("a torn last write heals") {
  const KilledStore killed;
  SECTION("cut short") {
    edit(killed.wal, [](std::string& bytes) { bytes.resize(bytes.size() - 1000); });
  }
  SECTION("with a hole") {
    edit(killed.wal, [](std::string& bytes) { bytes.replace(bytes.size() - 9000, 5000, 5000, 'x'); });
  }
  {
    const auto store = open_sqlite_store(killed.file);
    CHECK(records_of(*store).size() == 119);
    CHECK_FALSE(store->reader().get("119"));
    store->commit({Put{"next", "1"}});
  }
  CHECK(open_sqlite_store(killed.file)->reader().get("next") == "1");
}

TEST_CASE("a damaged, newer or foreign store is refused by name and left untouched") {
  const KilledStore killed;
  SECTION("8 kB zeroed in the file") {
    edit(killed.file, zero_middle);
    killed.check_refused("damaged");
  }
  SECTION("8 kB zeroed after a clean stop") {
    open_sqlite_store(killed.file);
    edit(killed.file, zero_middle);
    killed.check_refused("damaged");
  }
  SECTION("8 kB zeroed in the WAL") {
    edit(killed.wal, zero_middle);
    killed.check_refused("store.db-wal is corrupt");
  }
  SECTION("the WAL's header zeroed") {
    edit(killed.wal, [](std::string& bytes) { bytes.replace(0, 8000, 8000, '\0'); });
    killed.check_refused("store.db-wal is corrupt");
  }
  SECTION("one byte of a value changed") {
    edit(killed.file, [](std::string& bytes) { bytes.at(bytes.find("value 50v")) = 'V'; });
    killed.check_refused("checksum");
  }
  SECTION("a newer format") {
    killed.run_sql("PRAGMA user_version = 2");
    killed.check_refused("newer version");
  }
  SECTION("another program's database") {
    remove(killed.file);
    remove(killed.wal);
    killed.run_sql("CREATE TABLE other (x)");
    killed.check_refused("not a Dorami store");
  }
  SECTION("an empty file") {
    resize_file(killed.file, 0);
    killed.check_refused("not a Dorami store");
  }
  SECTION("a WAL without its file") {
    remove(killed.file);
    killed.check_refused("missing");
  }
}

TEST_CASE("a record that goes bad after opening is caught when it is read or copied") {
  const KilledStore killed;
  const auto store = open_sqlite_store(killed.file);
  killed.run_sql("UPDATE records SET value = 'other' WHERE key = CAST('50' AS BLOB)");
  CHECK(store->reader().get("49"));
  CHECK(error_of([&] { store->reader().get("50"); }).value().fault() == Fault::damaged);
  CHECK(error_of([&] { records_of(*store); }).value().fault() == Fault::damaged);
  CHECK(error_of([&] { store->copy_to(killed.path / "copy"); }).value().fault() == Fault::damaged);
  CHECK_FALSE(exists(killed.path / "copy"));
}

TEST_CASE("on a full disk, small commits and erasures still fit, and then the rest goes on") {
  const StoreFolder folder;
  FaultyDisk disk;
  const auto store = open_sqlite_store(folder.file);
  REQUIRE(store->regain_room());
  disk.capacity = 44 * MiB;
  int stored = 0;
  const auto add = [&] {
    store->commit({Put{"bulk" + std::to_string(stored), std::string(MiB, 'v')}});
    ++stored;
  };
  // A caller that keeps trying must not use up the reserve.
  int refusals = 0;
  for (int tries = 0; tries < 60; ++tries) {
    if (const auto error = error_of(add)) {
      REQUIRE(error->fault() == Fault::full);
      ++refusals;
    }
  }
  CHECK(refusals > 1);
  CHECK(std::ssize(records_of(*store)) == stored);

  for (int count = 0; count < 50; ++count) store->commit({Put{"small", std::to_string(count)}});
  store->commit({Erase{{"bulk", "bull"}}});
  CHECK(store->regain_room());
  CHECK(file_size(folder.path / "store.db-reserve") == 32 * MiB);
  add();
  CHECK(records_of(*store).size() == 2);
}

}  // namespace
}  // namespace dorami::test
