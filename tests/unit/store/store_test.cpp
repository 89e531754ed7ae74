#include <thread>

#include "tests/support/catch.hpp"
#include "tests/unit/store/fixture.hpp"

namespace dorami::test {
namespace {

void fill(Store& store, const std::string& prefix, std::uint64_t bytes) {
  for (std::uint64_t at = 0; at < bytes; at += MiB)
    store.commit({Put{prefix + std::to_string(at), std::string(MiB, 'v')}});
}

TEST_CASE("the store's files are private") {
  const StoreFolder folder;
  const auto store = open_sqlite_store(folder.file);
  store->commit({Put{"key", "value"}});
  CHECK(store->regain_room());
  for (const auto& entry : std::filesystem::directory_iterator(folder.path)) {
    CHECK(entry.status().permissions() == std::filesystem::perms{0600});
  }
}

TEST_CASE("the size levels off under repeated fill and erase, and space is handed back") {
  const StoreFolder folder;
  const auto store = open_sqlite_store(folder.file);
  for (int round = 0; round < 8; ++round) {
    fill(*store, std::to_string(round), 12 * MiB);
    CHECK(store->size_on_disk() >= 12 * MiB);
    store->commit({Erase{everything()}});
    CHECK(store->size_on_disk() < 24 * MiB);
  }
  CHECK(store->regain_room());
  CHECK(store->size_on_disk() < 100 * KiB);
}

TEST_CASE("ordinary commits hand back what a large erasure left") {
  const StoreFolder folder;
  const auto store = open_sqlite_store(folder.file);
  fill(*store, "old", 48 * MiB);
  store->commit({Erase{everything()}});
  for (int count = 0; count < 20; ++count) store->commit({Put{"small", std::to_string(count)}});
  fill(*store, "new", 6 * MiB);
  CHECK(file_size(folder.file) < 20 * MiB);
}

TEST_CASE("a reader that never rests does not let the WAL grow without bound") {
  const StoreFolder folder;
  const auto store = open_sqlite_store(folder.file);
  std::jthread reader([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) records_of(*store);
  });
  std::uintmax_t largest = 0;
  for (int count = 0; count < 80; ++count) {
    store->commit({Put{"key", std::string(MiB, static_cast<char>(count))}});
    largest = std::max(largest, file_size(folder.wal));
  }
  CHECK(largest < 24 * MiB);
}

}  // namespace
}  // namespace dorami::test
