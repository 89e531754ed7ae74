#pragma once
#include <memory>
#include <string>
#include <vector>

#include "coordinator/server/access.hpp"

namespace dorami::server {

/// Where a backup is made, or restored, before it is whole.
Path scratch_file(const Path& data);

/// A coordinator's folder, locked for as long as this lives, with whatever was missing made.
struct DataFolder {
  DataFolder(const Path& data, const std::vector<std::string>& names);

  Fd lock;
  std::unique_ptr<Store> store;
  Access access;
};

}  // namespace dorami::server
