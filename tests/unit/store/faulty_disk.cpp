#include "tests/unit/store/faulty_disk.hpp"

#include <sqlite3.h>

#include <array>

#include "common/units.hpp"

namespace dorami::test {
namespace {

FaultyDisk* disk = nullptr;
sqlite3_vfs* real_vfs = nullptr;
sqlite3_vfs faulty_vfs;

struct OpenFile {
  Path path;
  const sqlite3_io_methods* real = nullptr;
  /// The real ones, but for three.
  sqlite3_io_methods faulty{};
};
std::map<sqlite3_file*, OpenFile> files;

bool next_fails() {
  const std::uint64_t number = disk->operations++;
  return number >= disk->fail_from && number < disk->fail_until;
}

bool fits(const Path& file, std::uint64_t end) {
  if (disk->capacity == FaultyDisk::unlimited || end <= file_size(file)) return true;
  std::uint64_t used = end - file_size(file);
  for (const auto& entry : std::filesystem::directory_iterator(file.parent_path())) used += entry.file_size();
  return used <= disk->capacity;
}

void perform(std::string& content, std::size_t offset, std::string_view bytes) {
  if (bytes.empty() || content.size() < offset + bytes.size()) content.resize(offset + bytes.size());
  content.replace(offset, bytes.size(), bytes);
}

int write_file(sqlite3_file* file, const void* data, int size, sqlite3_int64 offset) {
  FaultyDisk::Change change{static_cast<std::size_t>(offset),
                            {static_cast<const char*>(data), static_cast<std::size_t>(size)}};
  if (next_fails()) return SQLITE_IOERR_WRITE;
  if (!fits(files.at(file).path, change.offset + change.bytes.size())) return SQLITE_FULL;
  disk->images[files.at(file).path].unsynced.push_back(std::move(change));
  return files.at(file).real->xWrite(file, data, size, offset);
}

int truncate_file(sqlite3_file* file, sqlite3_int64 size) {
  if (next_fails()) return SQLITE_IOERR_TRUNCATE;
  disk->images[files.at(file).path].unsynced.push_back({static_cast<std::size_t>(size), {}});
  return files.at(file).real->xTruncate(file, size);
}

int sync_file(sqlite3_file* file, int /*flags*/) {
  if (next_fails() || disk->fail_syncs) return SQLITE_IOERR_FSYNC;
  ++disk->syncs;
  auto& image = disk->images[files.at(file).path];
  for (const auto& change : std::exchange(image.unsynced, {})) perform(image.synced, change.offset, change.bytes);
  return SQLITE_OK;
}

int open_faulty(sqlite3_vfs* /*vfs*/, const char* name, sqlite3_file* file, int flags, int* granted) {
  const int code = real_vfs->xOpen(real_vfs, name, file, flags, granted);
  if (code != SQLITE_OK || (flags & (SQLITE_OPEN_MAIN_DB | SQLITE_OPEN_WAL)) == 0 || name == nullptr) return code;
  OpenFile& opened = files[file] = {name, file->pMethods, *file->pMethods};
  opened.faulty.xWrite = write_file;
  opened.faulty.xTruncate = truncate_file;
  opened.faulty.xSync = sync_file;
  file->pMethods = &opened.faulty;
  if (!disk->images.contains(name)) disk->images[name].synced = read_file(name, 1 * GiB);
  return code;
}

int delete_file(sqlite3_vfs* /*vfs*/, const char* name, int sync_folder) {
  disk->images.erase(name);
  return real_vfs->xDelete(real_vfs, name, sync_folder);
}

}  // namespace

FaultyDisk::FaultyDisk() {
  disk = this;
  real_vfs = sqlite3_vfs_find(nullptr);
  faulty_vfs = *real_vfs;
  faulty_vfs.zName = "faulty";
  faulty_vfs.xOpen = open_faulty;
  faulty_vfs.xDelete = delete_file;
  sqlite3_vfs_register(&faulty_vfs, 1);
}

FaultyDisk::~FaultyDisk() {
  sqlite3_vfs_unregister(&faulty_vfs);
  sqlite3_vfs_register(real_vfs, 1);
  disk = nullptr;
}

void FaultyDisk::leave_remains(const Path& folder, std::mt19937& random) const {
  constexpr std::size_t sector = 512;
  for (const auto& [path, image] : images) {
    std::bernoulli_distribution survives(std::array{0.0, 0.5, 0.99, 1.0}.at(random() % 4));
    std::string content = image.synced;
    for (const auto& [offset, bytes] : image.unsynced) {
      if (bytes.empty() && survives(random)) perform(content, offset, {});
      for (std::size_t at = 0; at < bytes.size(); at += sector) {
        if (survives(random)) perform(content, offset + at, std::string_view(bytes).substr(at, sector));
      }
    }
    replace_file(folder / path.filename(), content, 0600);
  }
}

}  // namespace dorami::test
