#include "coordinator/server/data_folder.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include "common/error.hpp"
#include "coordinator/server/coordinator.hpp"
#include "coordinator/store/postgres_store.hpp"
#include "coordinator/store/sqlite_store.hpp"
#include "serialization/keys.hpp"

namespace dorami {
namespace {

using server::store_file;

void discard_scratch(const Path& data) {
  for (const char* suffix : {"", "-wal", "-shm", "-journal"})
    unlink((server::scratch_file(data).string() + suffix).c_str());
}

void sync(const Path& path) {
  if (fsync(open_file(path, O_RDONLY).get()) != 0) throw system_error("can't write " + path.string());
}

/// Leaves a checked store at `copy`, or throws.
void unpack(const Path& backup, const Path& copy) {
  {
    const Fd from = open_file(backup, O_RDONLY);
    const Fd to = open_file(copy, O_WRONLY | O_CREAT | O_EXCL);
    for (std::string bytes; !(bytes = read_up_to(from.get(), MiB, backup)).empty();) write_all(to.get(), bytes, copy);
  }
  sync(copy);
  try {
    const std::unique_ptr<Store> store = open_sqlite_store(copy);
    if (!store->reader().get(keys::credentials())) throw Error(Fault::damaged, "it holds no cluster");
    // What workers hold may build on checkpoints and output that the backup lacks. Strangers' attempts are dropped.
    store->commit({Erase{keys::under(keys::member())}});
  } catch (const Error& error) {
    throw Error(error.fault(), fmt::format("can't restore {}: {}", backup.string(), error.what()));
  }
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

Path scratch_file(const Path& data) { return data / "backup.partial"; }

DataFolder::DataFolder(const Path& data, const std::vector<std::string>& names, const std::string& url)
    : lock(lock_data_folder(data)), store(open_store(data, url)), access(*store, data, names) {
  discard_scratch(data);
}

}  // namespace server

void init_data_folder(const Path& data, const std::vector<std::string>& san, const std::string& store) {
  const server::DataFolder folder(data, san, store);
}

void restore_data_folder(const Path& backup, const Path& data) {
  const Fd lock = lock_data_folder(data);
  const Path store = store_file(data);
  if (std::filesystem::exists(store) || std::filesystem::exists(store.string() + "-wal")) {
    throw Error(Fault::conflict, fmt::format("{} already has a store: restore into a new folder", data.string()));
  }
  const Path copy = server::scratch_file(data);
  discard_scratch(data);
  try {
    unpack(backup, copy);
  } catch (const Error&) {
    discard_scratch(data);
    throw;
  }
  if (std::filesystem::exists(copy.string() + "-wal"))
    throw Error(Fault::full, "can't finish writing " + copy.string());
  if (rename(copy.c_str(), store.c_str()) != 0) throw system_error("can't write " + store.string());
  sync(data);
  const server::Access token_files(*open_sqlite_store(store), data, {});
}

}  // namespace dorami
