#pragma once
#include <memory>
#include <string>
#include <vector>

#include "coordinator/server/access.hpp"

namespace dorami::server {

Path store_file(const Path& data);
/// Copies the store to a file in `data` that has no name, so that its space is free again once it is closed. One at a
/// time, from any thread.
Fd make_backup(Store& store, const Path& data);

/// A coordinator's folder, locked for as long as this lives, with whatever was missing made.
struct DataFolder {
  /// With a `url`, the store is that database's, and the folder holds only copies of the tokens.
  DataFolder(const Path& data, const std::vector<std::string>& names, const std::string& url);

  Fd lock;
  std::unique_ptr<Store> store;
  Access access;
};

}  // namespace dorami::server
