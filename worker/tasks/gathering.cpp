#include "worker/tasks/gathering.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include <set>
#include <span>

#include "common/files.hpp"
#include "common/text.hpp"
#include "serialization/codec.hpp"
#include "serialization/collected.hpp"

namespace dorami::tasks {
namespace {

namespace fs = std::filesystem;

std::int64_t nanoseconds_of(const timespec& time) { return time.tv_sec * 1'000'000'000 + time.tv_nsec; }

/// Empty if the part of a glob has a wildcard.
std::optional<std::string> literal_of(std::string_view part) {
  std::string name;
  for (std::size_t at = 0; at < part.size(); ++at) {
    if (part[at] == '*' || part[at] == '?' || part[at] == '[') return std::nullopt;
    if (part[at] == '\\' && at + 1 < part.size()) ++at;
    name += part[at];
  }
  return name;
}

/// Finds paths, relative to `root`. Its walks to any depth follow no link to a folder, so it can't go round in circles.
struct Finder {
  void find(const Path& at, std::span<const std::string_view> parts) {
    if (parts.empty()) return add(at);
    if (const auto name = literal_of(parts.front())) return find(at / *name, parts.subspan(1));
    const bool any_depth = parts.front() == "**";
    if (any_depth) find(at, parts.subspan(1));
    const std::string pattern(parts.front());
    for_each_entry(at, [&](const Path& name, bool is_folder) {
      if (fnmatch(pattern.c_str(), name.c_str(), FNM_PERIOD) != 0) return;
      if (!any_depth) {
        find(at / name, parts.subspan(1));
      } else if (is_folder && parts.size() > 1) {
        find(at / name, parts);
      }
    });
  }

  void add(const Path& at) {
    struct stat file{};
    if (stat((root / at).c_str(), &file) != 0) return;
    if (S_ISREG(file.st_mode) && nanoseconds_of(file.st_ctim) >= since_ns) found.insert(at);
    if (found.size() > limits::files) {
      throw Error(Fault::too_large, fmt::format("more than {} files match; pack them into an archive", limits::files));
    }
    if (!S_ISDIR(file.st_mode)) return;
    for_each_entry(at, [&](const Path& name, bool is_folder) {
      std::error_code gone;
      if (is_folder || !fs::is_directory(root / at / name, gone)) add(at / name);
    });
  }

  void for_each_entry(const Path& at, const std::function<void(const Path&, bool)>& visit) const {
    std::error_code failure;
    fs::directory_iterator entry(root / at, failure);
    if (failure == std::errc::permission_denied) throw Error(Fault::forbidden, "can't list the folder " + at.string());
    for (; entry != fs::directory_iterator(); entry.increment(failure)) {
      visit(entry->path().filename(), !entry->is_symlink(failure) && entry->is_directory(failure));
    }
  }

  Path root;
  std::int64_t since_ns = 0;
  std::set<std::string> found;
};

std::set<std::string> matching_files(const Gather& order) {
  Finder finder{order.folder};
  for (const Glob& glob : order.globs) {
    std::vector<std::string_view> parts = split(glob.pattern, '/');
    const auto leads_up = [](std::string_view part) { return literal_of(part) == ".."; };
    if (glob.pattern.starts_with('/') || std::ranges::any_of(parts, leads_up)) {
      throw Error(Fault::bad_input, glob.pattern + " is not inside the task's working folder");
    }
    std::erase_if(parts, [](std::string_view part) { return part.empty() || literal_of(part) == "."; });
    finder.since_ns = glob.is_tasks_own ? 0 : order.since_ns;
    if (!glob.pattern.empty()) finder.find({}, parts);
  }
  return std::move(finder.found);
}

}  // namespace

Done gather_files(const Gather& order, const std::function<void(std::string)>& take) {
  try {
    std::uint64_t room = order.most_bytes;
    for (const std::string& path : matching_files(order)) {
      if (path.size() > limits::file_path) {
        throw Error(Fault::too_large, fmt::format("a path may have at most {} bytes: {}", limits::file_path, path));
      }
      const Fd file(open((Path(order.folder) / path).c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
      // Another task of the job may have removed it.
      if (!file && errno == ENOENT) continue;
      struct stat facts{};
      if (!file || fstat(file.get(), &facts) != 0) throw system_error("can't read " + path);
      const auto size = static_cast<std::uint64_t>(facts.st_size);
      if (size > room) {
        throw Error(Fault::too_large, fmt::format("with {} they are larger than {}; raise --max-output", path,
                                                  format_size(order.most_bytes)));
      }
      room -= size;
      take(encode(CollectedFile{path, size, (facts.st_mode & S_IXUSR) != 0, nanoseconds_of(facts.st_mtim)}));
      for (std::uint64_t sent = 0; sent < size; sent += limits::piece) {
        const std::uint64_t wanted = std::min(size - sent, limits::piece);
        std::string bytes = read_up_to(file.get(), wanted, path);
        // Another task is rewriting it, and that one's copy will hold.
        bytes.resize(wanted);
        take(std::move(bytes));
      }
    }
    return {};
  } catch (const Error& error) {
    const std::string_view why = error.what();
    return {Ending::error, 1, "its files could not be collected: " + printable(why.substr(0, 2 * limits::file_path))};
  }
}

}  // namespace dorami::tasks
