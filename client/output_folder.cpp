#include "client/output_folder.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "common/digest.hpp"
#include "common/error.hpp"
#include "common/text.hpp"

namespace dorami::client {

OutputFolder::OutputFolder(Path folder) : folder_(std::move(folder)), draft_name_(".dorami-" + random_hex(8)) {
  std::error_code failure;
  create_directories(folder_, failure);
  if (failure) throw Error(Fault::bad_input, fmt::format("can't make '{}': {}", folder_.string(), failure.message()));
  root_ = open_file(folder_, O_PATH | O_DIRECTORY);
}

OutputFolder::~OutputFolder() {
  if (draft_) unlinkat(parent_.get(), draft_name_.c_str(), 0);
}

Fd OutputFolder::open_parent(std::string_view path) const {
  std::vector<std::string_view> names = split(path, '/');
  if (path.find('\0') != std::string_view::npos ||
      std::ranges::any_of(names, [](std::string_view name) { return name.empty() || name == "." || name == ".."; })) {
    throw Error(Fault::damaged, fmt::format("refused '{}': a path must be relative, with no '.' or '..' in it", path));
  }
  names.pop_back();
  Fd folder(fcntl(root_.get(), F_DUPFD_CLOEXEC, 0));
  Path place = folder_;
  for (const std::string_view view : names) {
    const std::string name(view);
    place /= name;
    if (mkdirat(folder.get(), name.c_str(), 0777) != 0 && errno != EEXIST) {
      throw system_error("can't make " + place.string());
    }
    const int below = openat(folder.get(), name.c_str(), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (below < 0 && errno == ENOTDIR) {
      throw Error(Fault::damaged,
                  fmt::format("refused '{}': {} is a link or a file, not a folder", path, place.string()));
    }
    if (below < 0) throw system_error("can't open " + place.string());
    folder = Fd(below);
  }
  return folder;
}

void OutputFolder::make_folder(std::string_view path) { std::ignore = open_parent(fmt::format("{}/_", path)); }

void OutputFolder::begin(std::string_view path, bool executable) {
  parent_ = open_parent(path);
  target_ = folder_ / path;
  draft_ =
      Fd(openat(parent_.get(), draft_name_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, executable ? 0777 : 0666));
  if (!draft_) throw system_error("can't write " + target_.string());
}

void OutputFolder::write(std::string_view bytes) { write_all(draft_.get(), bytes, target_); }

void OutputFolder::finish() {
  if (renameat(parent_.get(), draft_name_.c_str(), parent_.get(), target_.filename().c_str()) != 0) {
    throw system_error("can't write " + target_.string());
  }
  draft_ = {};
}

}  // namespace dorami::client
