#include "worker/tasks/folder_builder.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "common/digest.hpp"
#include "common/text.hpp"
#include "worker/tasks/scratch.hpp"

namespace dorami::tasks {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void refuse(const FileSpec& file, std::string_view why) {
  throw BadFile(fmt::format("the shipped file {} {}", printable(file.path.substr(0, limits::file_path)), why));
}

void check(const FileSpec& file) {
  std::string_view path = file.path;
  const bool is_folder = path.ends_with('/');
  if (is_folder) path.remove_suffix(1);
  const auto bad = [](std::string_view part) {
    return part.empty() || part == "." || part == ".." || part.find('\0') != std::string_view::npos;
  };
  if (std::ranges::any_of(split(path, '/'), bad)) refuse(file, "is not inside the job's folder");
  if (is_folder ? file.size != 0 : !is_sha256(file.sha256)) refuse(file, "has a malformed size or SHA-256");
}

}  // namespace

FolderBuilder::FolderBuilder(Path folder, std::vector<FileSpec> files, FileCache& cache, std::optional<User> user)
    : folder_(std::move(folder)), cache_(cache), user_(std::move(user)) {
  std::ranges::for_each(files, check);
  make_folder(folder_, 0700);
  std::uint64_t offset = 0;
  for (FileSpec& file : files) {
    const std::uint64_t start = std::exchange(offset, offset + file.size);
    if (!create(file)) missing_.emplace(start, Missing{std::move(file)});
  }
  if (complete()) hand_over();
}

std::vector<exec::Extent> FolderBuilder::lacks() const {
  std::vector<exec::Extent> extents;
  for (const auto& [offset, missing] : missing_) {
    if (extents.empty() || extents.back().offset + extents.back().size != offset) extents.push_back({offset, 0});
    extents.back().size += missing.file.size;
  }
  return extents;
}

void FolderBuilder::write(std::uint64_t offset, std::string_view bytes) {
  while (!bytes.empty()) {
    auto entry = missing_.upper_bound(offset);
    invariant(entry != missing_.begin(), "only bytes that a folder lacks are written");
    auto& [start, missing] = *--entry;
    const FileSpec& file = missing.file;
    invariant(offset - start < file.size, "only bytes that a folder lacks are written");
    const std::string_view part = bytes.substr(0, file.size - (offset - start));
    const Path path = folder_ / file.path;
    const Fd target = open_file(path, O_WRONLY);
    lseek(target.get(), static_cast<off_t>(offset - start), SEEK_SET);
    write_all(target.get(), part, path);
    offset += part.size();
    bytes.remove_prefix(part.size());
    missing.written += part.size();
    if (missing.written < file.size) continue;
    if (!has_content(path, file)) refuse(file, "does not match its SHA-256");
    cache_.copy_in(file, path);
    set_mode(file);
    missing_.erase(entry);
  }
  if (complete()) hand_over();
}

bool FolderBuilder::create(const FileSpec& file) {
  const Path path = folder_ / file.path;
  fs::create_directories(path.parent_path());
  if (file.path.ends_with('/')) return true;
  const bool cached = file.size > 0 && cache_.copy_out(file, path);
  if (!cached) open_file(path, O_WRONLY | O_CREAT | O_TRUNC);
  if (!cached && file.size > 0) return false;
  set_mode(file);
  return true;
}

void FolderBuilder::set_mode(const FileSpec& file) const {
  fs::permissions(folder_ / file.path, file.executable ? fs::perms{0755} : fs::perms{0644});
}

void FolderBuilder::hand_over() const {
  if (!user_) return;
  for (const auto& entry : fs::recursive_directory_iterator(folder_)) user_->own(entry.path());
  // Last, so that the user can plant no link in it while root still works there.
  user_->own(folder_);
}

}  // namespace dorami::tasks
