#include "worker/tasks/file_cache.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "common/digest.hpp"
#include "common/error.hpp"
#include "common/log.hpp"

namespace dorami::tasks {
namespace {

namespace fs = std::filesystem;

std::uint64_t in_blocks(std::uint64_t size) {
  constexpr std::uint64_t block = 4 * KiB;
  return std::max<std::uint64_t>(1, (size + block - 1) / block) * block;
}

}  // namespace

FileCache::FileCache(Path folder, std::uint64_t capacity, std::uint64_t most_files)
    : folder_(std::move(folder)), capacity_(capacity), most_files_(most_files) {
  if (mkdir(folder_.c_str(), 0700) != 0 && errno != EEXIST) throw system_error("can't make " + folder_.string());
  std::multimap<fs::file_time_type, Entry> by_use;
  std::error_code failure;
  for (fs::directory_iterator file(folder_, failure), end; file != end; file.increment(failure)) {
    const std::string name = file->path().filename();
    const std::uint64_t size = file->file_size(failure);
    if (!failure && is_sha256(name)) by_use.emplace(file->last_write_time(failure), Entry{name, size});
  }
  for (const auto& [used, entry] : by_use) remember(entry.sha256, entry.size);
  shrink_to(capacity_, most_files_);
}

bool FileCache::copy_out(const FileSpec& file, const Path& target) {
  const auto found = index_.find(file.sha256);
  if (found == index_.end()) return false;
  const Path kept = folder_ / file.sha256;
  std::error_code failure;
  if (!fs::copy_file(kept, target, fs::copy_options::overwrite_existing, failure) || !has_content(target, file)) {
    evict(found->second);
    return false;
  }
  entries_.splice(entries_.end(), entries_, found->second);
  utimensat(AT_FDCWD, kept.c_str(), nullptr, 0);
  return true;
}

void FileCache::copy_in(const FileSpec& file, const Path& source) {
  if (index_.contains(file.sha256) || in_blocks(file.size) > capacity_) return;
  shrink_to(capacity_ - in_blocks(file.size), most_files_ - 1);
  const Path kept = folder_ / file.sha256;
  std::error_code failure;
  if (fs::copy_file(source, kept, fs::copy_options::overwrite_existing, failure)) {
    return remember(file.sha256, file.size);
  }
  log::warn("can't cache {} in {}: {}", file.path, folder_.string(), failure.message());
  unlink(kept.c_str());
}

void FileCache::remember(const std::string& sha256, std::uint64_t size) {
  index_.emplace(sha256, entries_.insert(entries_.end(), {sha256, in_blocks(size)}));
  size_ += in_blocks(size);
}

void FileCache::evict(Entries::iterator entry) {
  unlink((folder_ / entry->sha256).c_str());
  size_ -= entry->size;
  index_.erase(entry->sha256);
  entries_.erase(entry);
}

void FileCache::shrink_to(std::uint64_t size, std::uint64_t files) {
  while (size_ > size || entries_.size() > files) evict(entries_.begin());
}

bool has_content(const Path& path, const FileSpec& file) {
  const Fd source = open_file(path, O_RDONLY);
  Sha256 digest;
  std::uint64_t size = 0;
  for (std::string bytes; !(bytes = read_up_to(source.get(), limits::piece, path)).empty(); size += bytes.size()) {
    digest.add(bytes);
  }
  return size == file.size && digest.hex() == file.sha256;
}

}  // namespace dorami::tasks
