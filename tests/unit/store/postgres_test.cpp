#include <thread>

#include "coordinator/store/postgres_schema.hpp"
#include "coordinator/store/postgres_store.hpp"
#include "tests/support/matchers.hpp"
#include "tests/unit/store/fixture.hpp"
#include "tests/unit/store/postgres_server.hpp"

namespace dorami::test {
namespace {

using namespace postgres;

TEST_CASE("one process leads, and the next at once when it lets go") {
  const std::string url = new_database();
  auto first = open_postgres_store(url);
  const auto second = open_postgres_store(url);
  REQUIRE(first->take_lead());
  first->commit({Put{"key", "first"}});
  CHECK_FALSE(second->take_lead());
  CHECK(second->peek("key") == "first");
  CHECK_THROWS_WITH(second->commit({Put{"key", "second"}}), Says("does not hold the lease"));
  CHECK_THROWS(second->reader().get("key"));
  first.reset();
  REQUIRE(second->take_lead());
  CHECK(second->reader().get("key") == "first");
}

TEST_CASE("a leader whose clock has not told it of a takeover is stopped by the epoch in its commit") {
  const Url url(new_database());
  Connection connection(url);
  prepare_schema(connection, url);
  const Lease old = take_lease(connection, read_lease(connection, url), "old").value();
  const Lease seen = read_lease(connection, url);
  REQUIRE(renew_lease(connection, old));
  CHECK_FALSE(take_lease(connection, seen, "hasty"));

  // The same process may take it again, and what it sent before must not arrive after that.
  const std::string holder = GENERATE("new", "old");
  const Lease next = take_lease(connection, read_lease(connection, url), holder).value();
  CHECK_FALSE(write_batch(connection, old, {Put{"key", "old"}}));
  CHECK_FALSE(renew_lease(connection, old));
  CHECK_FALSE(give_up_lease(connection, old));
  CHECK_FALSE(read_value(connection, "key"));
  CHECK(write_batch(connection, next, {Put{"key", "new"}}));
}

TEST_CASE("a takeover waits for a commit that is under way") {
  const Url url(new_database());
  Connection writer(url);
  Connection taker(url);
  prepare_schema(writer, url);
  const Lease old = take_lease(writer, read_lease(writer, url), "old").value();
  writer.execute("BEGIN");
  REQUIRE(write_batch(writer, old, {Put{"key", "late"}}));
  const std::jthread slow([&] {
    std::this_thread::sleep_for(100ms);
    writer.execute("COMMIT");
  });
  REQUIRE(take_lease(taker, read_lease(taker, url), "new"));
  CHECK(read_value(taker, "key") == "late");
}

TEST_CASE("after a failed commit nothing is read or written until the lead is taken again") {
  const std::string url = new_database();
  const auto store = open_postgres_store(url);
  REQUIRE(store->take_lead());
  store->commit({Put{"key", "kept"}});
  Connection(Url(url)).execute("ALTER TABLE dorami.records ADD CHECK (value <> 'refused')");
  CHECK_THROWS(store->commit({Erase{everything()}, Put{"other", "refused"}}));
  CHECK(store->leads_until() < now());
  CHECK_THROWS(store->reader().get("key"));
  CHECK_THROWS(store->commit({}));
  REQUIRE(store->take_lead());
  CHECK(records_of(*store) == Records{{"key", "kept"}});
}

TEST_CASE("one long scan, as in a copy of the store, keeps the lease for longer than a stuck process would") {
  const auto store = open_postgres_store(new_database());
  REQUIRE(store->take_lead());
  Batch batch;
  for (int key = 0; key < 17; ++key) batch.emplace_back(Put{std::to_string(key), ""});
  store->commit(batch);
  std::size_t seen = 0;
  store->reader().scan_keys(everything(), [&](auto) {
    std::this_thread::sleep_for(1s);
    ++seen;
    return true;
  });
  CHECK(seen == batch.size());
}

TEST_CASE("a URL asks for TLS beyond this machine, and no message repeats its password") {
  CHECK(Url("postgresql://me:secret@db.example,127.0.0.1/jobs").parameters.at("sslmode") == "require");
  CHECK(Url("postgresql://db.example/jobs?sslmode=verify-full").parameters.at("sslmode") == "verify-full");
  CHECK(Url("postgresql://me:secret@a:1,b:2/jobs").name == "the database jobs on a,b");
  for (const char* text : {"postgresql://me:se@cret@db/jobs", "postgresql://me:se/cret@db/jobs", "postgres://me:secret",
                           "postgresql://me:se%cret@db", "postgresql://db?pasword=secret", "host=db password=secret"}) {
    CHECK_THROWS_WITH(Url(text), Says("the store's URL") && !Says("cret"));
  }
}

TEST_CASE("whatever the cache answers is what a map would, and it keeps to its size") {
  std::mt19937 random(3);
  const std::uint64_t capacity = GENERATE(0, 3000, 100'000);
  Cache cache(capacity);
  Records truth;
  int answered = 0;
  for (int round = 0; round < 3000; ++round) {
    const KeyRange range{std::to_string(random() % 40), std::to_string(random() % 40) + (round % 2 == 0 ? "" : "5")};
    if (range.from >= range.to) continue;
    std::vector<Record> inside;
    for (auto at = truth.lower_bound(range.from); at != truth.lower_bound(range.to); ++at) {
      inside.push_back({at->first, std::make_shared<std::string>(at->second)});
    }
    for (const Order order : {Order::ascending, Order::descending}) {
      const Cache::Answer answer = cache.first(range, order);
      if (answer.unknown) continue;
      ++answered;
      REQUIRE(answer.record.has_value() == !inside.empty());
      if (!answer.record) continue;
      const Record& expected = order == Order::ascending ? inside.front() : inside.back();
      REQUIRE((answer.record->key == expected.key && *answer.record->value == *expected.value));
    }
    cache.trim();
    REQUIRE(cache.size() <= std::max<std::uint64_t>(capacity, 200));
    // A commit overtakes the reading that is on its way.
    const Batch batch = random_batch(random, 300);
    truth = changed(truth, batch);
    cache.apply(batch);
    if (random() % 2 == 0) cache.learn(range, inside);
  }
  CHECK(answered > 100);
}

}  // namespace
}  // namespace dorami::test
