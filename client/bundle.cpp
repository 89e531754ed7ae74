#include "client/bundle.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include "common/digest.hpp"
#include "common/error.hpp"

namespace dorami::client {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void refuse(const Path& source, std::string_view why) {
  throw Error(Fault::bad_input, fmt::format("can't ship {}: {}", source.string(), why));
}

/// Reads the first `size` bytes, and returns their digest.
std::string read_blocks(const Path& source, std::uint64_t size, const std::function<void(std::string_view)>& sink) {
  const Fd file = open_file(source, O_RDONLY);
  Sha256 digest;
  while (size > 0) {
    const std::string block = read_up_to(file.get(), std::min(size, 256 * KiB), source);
    if (block.empty()) refuse(source, "it shrank while it was being read");
    digest.add(block);
    sink(block);
    size -= block.size();
  }
  return digest.hex();
}

Path place_of(const Path& path, const Path& base) {
  const Path normal = (path / "").lexically_normal();
  if (normal == ".") return {};
  if (normal.is_relative() && *normal.begin() != "..") return normal.parent_path();
  return (fs::absolute(base / path) / "").lexically_normal().parent_path().filename();
}

}  // namespace

void Bundle::add(const Path& path, const Path& base) {
  if (path.empty()) refuse("''", "the path is empty");
  try {
    add_tree(base / path, place_of(path, base));
  } catch (const fs::filesystem_error& error) {
    refuse(error.path1().empty() ? path : error.path1(), error.code().message());
  }
}

void Bundle::add_tree(const Path& source, const Path& place) {
  if (place.native().size() >= limits::file_path) {
    refuse(source, fmt::format("its path is longer than {} bytes", limits::file_path));
  }
  const fs::file_status status = fs::status(source);
  if (fs::is_regular_file(status)) return add_file(source, place, status.permissions());
  if (!fs::is_directory(status)) refuse(source, fs::exists(status) ? "not a file or a folder" : "no such file");
  if (fs::is_empty(source) && !place.empty()) insert({{.path = place.string() + '/'}, source});
  for (const fs::directory_entry& entry : fs::directory_iterator(source)) {
    add_tree(entry.path(), place / entry.path().filename());
  }
}

void Bundle::add_file(const Path& source, const Path& place, fs::perms permissions) {
  insert({{.path = place,
           .size = fs::file_size(source),
           .executable = (permissions & fs::perms::owner_exec) != fs::perms::none},
          source});
}

void Bundle::insert(Entry entry) {
  if (const auto known = entries_.find(entry.spec.path); known != entries_.end()) {
    if (fs::equivalent(known->second.source, entry.source)) return;
    refuse(entry.source, fmt::format("{} also goes to '{}'", known->second.source.string(), entry.spec.path));
  }
  bytes_ += entry.spec.size;
  if (entries_.size() == limits::files || bytes_ > limits::file_bytes) {
    refuse(entry.source,
           fmt::format("a job ships at most {} files and {}", limits::files, format_size(limits::file_bytes)));
  }
  if (!entry.spec.path.ends_with('/')) {
    entry.spec.sha256 = read_blocks(entry.source, entry.spec.size, [](std::string_view) {});
  }
  std::string place = entry.spec.path;
  entries_.emplace(std::move(place), std::move(entry));
}

std::vector<FileSpec> Bundle::files() const {
  std::vector<FileSpec> files;
  files.reserve(entries_.size());
  for (const auto& [place, entry] : entries_) files.push_back(entry.spec);
  return files;
}

void Bundle::read(const std::function<void(std::string_view)>& sink) const {
  for (const auto& [place, entry] : entries_) {
    if (entry.spec.size > 0 && read_blocks(entry.source, entry.spec.size, sink) != entry.spec.sha256) {
      refuse(entry.source, "it changed while it was being read");
    }
  }
}

}  // namespace dorami::client
