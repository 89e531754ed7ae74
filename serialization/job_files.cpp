#include <array>
#include <set>

#include "common/digest.hpp"
#include "common/text.hpp"
#include "serialization/schema_key.hpp"

namespace dorami::schema {
namespace {

void read_file_path(const Field& value, FileSpec& file) {
  file.path = value.text(limits::file_path);
  const std::string_view path = file.path;
  for (const std::string_view part : split(path.substr(0, path.size() - (path.ends_with('/') ? 1 : 0)), '/')) {
    if (part.empty() || part == "." || part == "..") value.refuse("must be a relative path with no '.' or '..' in it");
  }
}

constexpr auto file_keys = std::to_array<Key<FileSpec>>({
    {.name = "path", .read = read_file_path, .required = true},
    {.name = "size",
     .read = [](const Field& value,
                FileSpec& file) { file.size = value.integer<std::uint64_t>(0, limits::file_bytes); }},
    {.name = "sha256", .read = [](const Field& value, FileSpec& file) { file.sha256 = value.text(limits::name); }},
    {.name = "executable", .read = [](const Field& value, FileSpec& file) { file.executable = value.boolean(); }},
});

FileSpec read_shipped_file(const Field& map) {
  FileSpec file = read_map<FileSpec>(map, file_keys);
  if (file.path.ends_with('/')) {
    if (file.size != 0) map.refuse("a folder has no size");
    file.sha256.clear();
  } else if (!is_sha256(file.sha256)) {
    map.refuse("needs a 'sha256' of 64 hex digits in lower case");
  }
  return file;
}

}  // namespace

std::vector<FileSpec> read_shipped_files(const Field& list) {
  std::vector<FileSpec> files;
  std::uint64_t bytes = 0;
  std::set<std::string> paths;
  list.for_each_item([&](const Field& item) {
    const FileSpec& file = files.emplace_back(read_shipped_file(item));
    bytes += file.size;
    if (files.size() > limits::files || bytes > limits::file_bytes) {
      list.refuse(fmt::format("a job ships at most {} files and {}", limits::files, format_size(limits::file_bytes)),
                  Fault::too_large);
    }
    if (!paths.insert(file.path).second) item.refuse(fmt::format("'{}' is listed twice", printable(file.path)));
  });
  for (const std::string& path : paths) {
    const auto inside = paths.lower_bound(path + '/');
    if (inside != paths.end() && inside->starts_with(path + '/')) {
      list.refuse(fmt::format("'{}' is both a file and a folder", printable(path)));
    }
  }
  return files;
}

}  // namespace dorami::schema
