#include "coordinator/server/data_folder.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include "common/error.hpp"
#include "coordinator/server/coordinator.hpp"
#include "coordinator/store/postgres_store.hpp"
#include "coordinator/store/sqlite_format.hpp"
#include "coordinator/store/sqlite_store.hpp"
#include "serialization/keys.hpp"

namespace dorami {
namespace {

using server::store_file;

/// Where a backup is made, or restored, before it is whole. Nothing else is there while this lives, or afterwards.
struct ScratchStore {
  explicit ScratchStore(const Path& data) : file(data / "backup.partial") { discard(); }
  ScratchStore(const ScratchStore&) = delete;
  ~ScratchStore() { discard(); }

  void discard() const {
    for (const char* suffix : {"", ".draft", "-wal", "-shm", "-journal"}) unlink((file.string() + suffix).c_str());
  }

  Path file;
};

/// Closing a store moves its WAL into the file, and says nothing if the disk has no room for that.
void require_whole(const Path& closed) {
  if (std::filesystem::exists(sqlite::wal_of(closed))) {
    throw Error(Fault::full, fmt::format("can't finish writing {}: its disk is full", closed.string()));
  }
}

/// Leaves a checked store at `copy`, or throws.
void unpack(const Path& backup, const Path& copy) {
  {
    const Fd from = open_file(backup, O_RDONLY);
    const Fd to = open_file(copy, O_WRONLY | O_CREAT | O_EXCL);
    for (std::string bytes; !(bytes = read_up_to(from.get(), MiB, backup)).empty();) write_all(to.get(), bytes, copy);
  }
  sync_to_disk(copy);
  try {
    const std::unique_ptr<Store> store = open_sqlite_store(copy);
    if (!store->reader().get(keys::credentials())) throw Error(Fault::damaged, "it holds no cluster");
    // What workers hold may build on checkpoints and output that the backup lacks. Strangers' attempts are dropped.
    store->commit({Erase{keys::under(keys::member())}});
  } catch (const Error& error) {
    throw Error(error.fault(), fmt::format("can't restore {}: {}", backup.string(), error.what()));
  }
  require_whole(copy);
}

std::unique_ptr<Store> open_store(const Path& data, const std::string& url) {
  if (url.empty()) return open_sqlite_store(store_file(data));
  std::unique_ptr<Store> shared = open_postgres_store(url);
  // A new cluster would write its tokens over this one's.
  if (std::filesystem::exists(store_file(data)) && !shared->peek(keys::credentials())) {
    throw Error(Fault::conflict, fmt::format("{} holds a cluster and the database holds none: move it there with "
                                             "`dorami store copy`, or give another --data",
                                             data.string()));
  }
  return shared;
}

}  // namespace

namespace server {

Path store_file(const Path& data) { return data / "store.db"; }

Fd make_backup(Store& store, const Path& data) {
  const ScratchStore copy(data);
  store.copy_to(copy.file);
  require_whole(copy.file);
  return open_file(copy.file, O_RDONLY);
}

DataFolder::DataFolder(const Path& data, const std::vector<std::string>& names, const std::string& url)
    : lock(lock_data_folder(data)), store(open_store(data, url)), access(*store, data, names) {
  const ScratchStore left_by_a_crash(data);
}

}  // namespace server

void init_data_folder(const Path& data, const std::vector<std::string>& san, const std::string& store) {
  const server::DataFolder folder(data, san, store);
}

void restore_data_folder(const Path& backup, const Path& data) {
  const Fd lock = lock_data_folder(data);
  const Path store = store_file(data);
  if (std::filesystem::exists(store) || std::filesystem::exists(sqlite::wal_of(store))) {
    throw Error(Fault::conflict, fmt::format("{} already has a store: restore into a new folder", data.string()));
  }
  const ScratchStore copy(data);
  unpack(backup, copy.file);
  if (rename(copy.file.c_str(), store.c_str()) != 0) throw system_error("can't write " + store.string());
  sync_to_disk(data);
  const server::Access token_files(*open_sqlite_store(store), data, {});
}

}  // namespace dorami
