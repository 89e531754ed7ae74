// What every store must do. Each test runs on SQLite and on PostgreSQL.
#include <fmt/core.h>

#include <atomic>
#include <thread>

#include "coordinator/store/postgres_store.hpp"
#include "tests/support/catch.hpp"
#include "tests/unit/store/fixture.hpp"
#include "tests/unit/store/postgres_server.hpp"

namespace dorami::test {
namespace {

struct EitherStore {
  EitherStore() : url(GENERATE(false, true) ? new_database() : "") {
    UNSCOPED_INFO((url.empty() ? "on SQLite" : "on PostgreSQL"));
  }

  [[nodiscard]] std::unique_ptr<Store> open() const {
    std::unique_ptr<Store> store = url.empty() ? open_sqlite_store(folder.file) : open_postgres_store(url);
    REQUIRE(store->take_lead());
    return store;
  }

  StoreFolder folder;
  std::string url;
};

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

TEST_CASE("keys are ordered as unsigned bytes, and a range leaves its end out") {
  const EitherStore either;
  const auto store = either.open();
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
  const EitherStore either;
  std::mt19937 random(1);
  Records expected;
  for (int round = 0; round < 4; ++round) {
    const auto store = either.open();
    for (int step = 0; step < 50; ++step) {
      REQUIRE((records_of(*store) == expected));
      const Batch batch = random_batch(random, 20'000);
      store->commit(batch);
      expected = changed(expected, batch);
    }
  }
}

TEST_CASE("a large value comes back whole") {
  const EitherStore either;
  const auto store = either.open();
  std::string value(5 * MiB, '\0');
  std::generate(value.begin(), value.end(),
                [random = std::mt19937(2)]() mutable { return static_cast<char>(random()); });
  store->commit({Put{"large", value}});
  CHECK((store->reader().get("large") == value));
  CHECK(store->regain_room());
}

TEST_CASE("reads nest, and a visitor that throws leaves no stale snapshot") {
  const EitherStore either;
  const auto store = either.open();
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

TEST_CASE("reads that go together see earlier commits, and leave no stale snapshot however they end") {
  const EitherStore either;
  const auto store = either.open();
  Reader& reader = store->reader();
  store->commit({Put{"a", "1"}});
  reader.read_together([&] { reader.read_together([&] { CHECK(reader.get("a") == "1"); }); });
  store->commit({Put{"a", "2"}});
  CHECK_THROWS_WITH(reader.read_together([&] { throw std::runtime_error(*reader.get("a")); }), "2");
  store->commit({Put{"a", "3"}});
  CHECK(reader.get("a") == "3");
}

TEST_CASE("a copy taken during commits is a consistent store") {
  const EitherStore either;
  const auto store = either.open();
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
    store->copy_to(either.folder.path / "copy.db");
    const Records copied = records_of(*open_sqlite_store(either.folder.path / "copy.db"));
    const int number = std::stoi(copied.at("0"));
    REQUIRE(number >= before);
    REQUIRE((copied == changed({}, numbered(number))));
  }
}

TEST_CASE("long scans of what an earlier process wrote miss nothing, either way") {
  const EitherStore either;
  Batch batch;
  for (std::size_t number = 0; number < 1000; ++number) {
    batch.emplace_back(Put{fmt::format("k{:04}", number), std::string(number % 7 == 0 ? 60'000 : number, 'v')});
  }
  either.open()->commit(batch);
  const Records expected = changed({}, batch);
  CHECK((records_of(*either.open()) == expected));

  auto next = expected.rbegin();
  either.open()->reader().scan(everything(), Order::descending, [&](auto key, auto value) {
    if (next == expected.rend() || key != next->first || value != next->second) return false;
    ++next;
    return true;
  });
  CHECK((next == expected.rend()));
  either.open()->copy_to(either.folder.path / "copy.db");
  CHECK((records_of(*open_sqlite_store(either.folder.path / "copy.db")) == expected));
}

TEST_CASE("whoever has seen part of a commit sees all of it") {
  const EitherStore either;
  const auto stamped = [](int stamp) {
    Batch batch;
    for (int key = 0; key < 600; ++key) batch.emplace_back(Put{std::to_string(key), std::to_string(stamp)});
    return batch;
  };
  either.open()->commit(stamped(0));
  int seen = 0;
  for (int stamp = 1; stamp <= 10; ++stamp) {
    const auto store = either.open();
    const std::jthread writer([&] { store->commit(stamped(stamp)); });
    for (int key = 0; seen < stamp || key < 1200; ++key) {
      const int value = std::stoi(store->reader().get(std::to_string(key * 259 % 600)).value());
      if (value < std::exchange(seen, value)) FAIL("a read went back in time");
    }
  }
  CHECK(seen == 10);
}

}  // namespace
}  // namespace dorami::test
