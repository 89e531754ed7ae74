#include <fmt/core.h>

#include <thread>

#include "coordinator/server/coordinator.hpp"
#include "coordinator/server/data_folder.hpp"
#include "coordinator/store/postgres_store.hpp"
#include "coordinator/store/sqlite_store.hpp"
#include "serialization/keys.hpp"

namespace dorami {
namespace {

constexpr std::uint64_t bytes_per_copy_commit = 4 * MiB;

/// One end of a copy. No coordinator can use its store while this lives.
struct CopyEnd {
  explicit CopyEnd(const std::string& place)
      : name(is_url(place) ? "the database" : place),
        lock(is_url(place) ? Fd() : lock_data_folder(place)),
        store(is_url(place) ? open_postgres_store(place) : open_sqlite_store(server::store_file(place))) {}

  /// A leader that was killed leaves a lease, which has to run out.
  void take_lead() const {
    for (const TimePoint deadline = net::now() + lease_time + 2s; !store->take_lead();) {
      if (net::now() > deadline) throw Error(Fault::conflict, "a coordinator is using the database: stop all of them");
      std::this_thread::sleep_for(standby_interval);
    }
  }

  void require_no_cluster() const {
    if (!store->peek(keys::credentials())) return;
    throw Error(Fault::conflict, name + " already holds a cluster: copy into a new folder or database");
  }

  std::string name;
  Fd lock;
  std::unique_ptr<Store> store;
};

/// The credentials go last, so that a copy that was cut short is no cluster, and can be made again.
void copy_records(Reader& from, Store& to, std::string credentials) {
  Batch batch{Erase{all_keys()}};
  std::uint64_t bytes = 0;
  from.scan(all_keys(), Order::ascending, [&](std::string_view key, std::string_view value) {
    if (key != keys::credentials()) batch.emplace_back(Put{std::string(key), std::string(value)});
    bytes += key.size() + value.size();
    if (bytes >= bytes_per_copy_commit) {
      to.commit(std::exchange(batch, {}));
      bytes = 0;
    }
    return true;
  });
  batch.emplace_back(Put{keys::credentials(), std::move(credentials)});
  to.commit(batch);
}

}  // namespace

void copy_store(const std::string& from, const std::string& to) {
  for (const std::string& place : {from, to}) {
    if (is_url(place) || place.find("password=") == std::string::npos) continue;
    throw Error(Fault::bad_input, "write a database as postgresql://USER:PASSWORD@HOST:PORT/DATABASE");
  }
  if (!is_url(from) && !std::filesystem::exists(server::store_file(from))) {
    throw Error(Fault::bad_input, fmt::format("{} is not a coordinator's data folder: it has no store.db", from));
  }
  const CopyEnd source(from);
  if (!source.store->peek(keys::credentials()))
    throw Error(Fault::bad_input, source.name + " holds no cluster to copy");
  const CopyEnd target(to);
  target.require_no_cluster();
  source.take_lead();
  target.take_lead();
  target.require_no_cluster();
  copy_records(source.store->reader(), *target.store, source.store->reader().get(keys::credentials()).value());
  if (!is_url(to)) const server::Access token_files(*target.store, to, {});
}

}  // namespace dorami
