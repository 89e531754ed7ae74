#pragma once
#include <cstdlib>
#include <string>

#include "common/digest.hpp"
#include "common/files.hpp"

namespace dorami {

/// A temporary folder, which is also the state folder, so that no test finds the user's own cluster.
struct Scratch {
  Scratch() {
    create_directories(path);
    setenv("XDG_STATE_HOME", path.c_str(), 1);
  }
  Scratch(const Scratch&) = delete;
  ~Scratch() {
    std::error_code ignored;
    remove_all(path, ignored);
  }

  Path write(const Path& name, std::string_view bytes, mode_t mode = 0644) const {
    create_directories((path / name).parent_path());
    replace_file(path / name, bytes, mode);
    return path / name;
  }

  Path path = std::filesystem::temp_directory_path() / ("dorami-test-" + random_hex(8));
};

}  // namespace dorami
