#include <atomic>
#include <thread>

#include "tests/support/catch.hpp"
#include "tests/unit/store/fixture.hpp"

namespace dorami::test {
namespace {

using Keys = std::vector<std::string>;
using namespace std::string_literals;

Keys scanned(Store& store, const KeyRange& range, Order order, std::size_t most = 100) {
  Keys keys;
  store.reader().scan(range, order, [&](auto key, auto /*value*/) {
    keys.emplace_back(key);
    return keys.size() < most;
  });
  return keys;
}

void fill(Store& store, const std::string& prefix, std::uint64_t bytes) {
  for (std::uint64_t at = 0; at < bytes; at += MiB)
    store.commit({Put{prefix + std::to_string(at), std::string(MiB, 'v')}});
}

TEST_CASE("keys are ordered as unsigned bytes, and a range leaves its end out") {
  const StoreFolder folder;
  const auto store = open_sqlite_store(folder.file);
  const Keys keys{"", "\0"s, "10", "9", "a", "a\0"s, "\x80", "\xff"};
  for (auto key = keys.rbegin(); key != keys.rend(); ++key) store->commit({Put{*key, ""}});

  CHECK(scanned(*store, everything(), Order::ascending) == keys);
  CHECK(scanned(*store, {"9", "\x80"}, Order::descending) == Keys{"a\0"s, "a", "9"});
  CHECK(scanned(*store, {"1", "z"}, Order::ascending, 2) == Keys{"10", "9"});
  CHECK(scanned(*store, {"z", "a"}, Order::ascending).empty());
  Keys listed;
  store->reader().scan_keys({"", "z"}, [&](auto key) { return listed.emplace_back(key) != "9"; });
  CHECK(listed == Keys{"", "\0"s, "10", "9"});
  CHECK(store->reader().get("") == "");
  CHECK_FALSE(store->reader().get("b"));
}

TEST_CASE("random batches act as on a map, also after reopening") {
  const StoreFolder folder;
  std::mt19937 random(1);
  Records expected;
  for (int round = 0; round < 4; ++round) {
    const auto store = open_sqlite_store(folder.file);
    for (int step = 0; step < 50; ++step) {
      REQUIRE((records_of(*store) == expected));
      const Batch batch = random_batch(random, 20'000);
      store->commit(batch);
      expected = changed(expected, batch);
    }
  }
}

TEST_CASE("a large value comes back whole, and the files are private") {
  const StoreFolder folder;
  const auto store = open_sqlite_store(folder.file);
  std::string value(5 * MiB, '\0');
  std::generate(value.begin(), value.end(),
                [random = std::mt19937(2)]() mutable { return static_cast<char>(random()); });
  store->commit({Put{"large", value}});
  CHECK((store->reader().get("large") == value));
  CHECK(store->regain_room());
  for (const auto& entry : std::filesystem::directory_iterator(folder.path)) {
    CHECK(entry.status().permissions() == std::filesystem::perms{0600});
  }
}

TEST_CASE("reads nest, and a visitor that throws leaves no stale snapshot") {
  const StoreFolder folder;
  const auto store = open_sqlite_store(folder.file);
  store->commit({Put{"a", "1"}, Put{"b", "2"}});
  std::string seen;
  store->reader().scan(everything(), Order::ascending, [&](auto key, auto value) {
    for (const auto& inner : scanned(*store, everything(), Order::ascending)) seen += *store->reader().get(inner);
    seen.append(key).append(value);
    return true;
  });
  CHECK(seen == "12a112b2");

  CHECK_THROWS(store->reader().scan_keys(everything(), [](auto) -> bool { throw std::runtime_error("stop"); }));
  store->commit({Put{"a", "3"}});
  CHECK(store->reader().get("a") == "3");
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

TEST_CASE("a copy taken during commits is a consistent store") {
  const StoreFolder folder;
  const auto store = open_sqlite_store(folder.file);
  const auto numbered = [](int number) {
    Batch batch;
    for (int key = 0; key < 20; ++key) {
      batch.emplace_back(Put{std::to_string(key), std::to_string(number) + std::string(10'000, ' ')});
    }
    return batch;
  };
  store->commit(numbered(0));
  std::atomic<int> committed = 0;
  const std::jthread writer([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); ++committed) store->commit(numbered(committed + 1));
  });
  for (int copies = 0; copies < 5 || committed < 50; ++copies) {
    const int before = committed;
    store->copy_to(folder.path / "copy.db");
    const Records copied = records_of(*open_sqlite_store(folder.path / "copy.db"));
    const int number = std::stoi(copied.at("0"));
    REQUIRE(number >= before);
    REQUIRE((copied == changed({}, numbered(number))));
  }
}

}  // namespace
}  // namespace dorami::test
