#include "worker/tasks/gathering.hpp"

#include <sys/stat.h>

#include <map>

#include "serialization/codec.hpp"
#include "serialization/collected.hpp"
#include "tests/unit/worker/fixtures.hpp"

namespace dorami::tasks {
namespace {

using Paths = std::vector<std::string>;

struct Harvest {
  Harvest() {
    std::filesystem::create_directories(temp.path() / "out/deep");
    for (const char* name : {"a.csv", ".hidden.csv", "out/b.csv", "out/deep/c.csv", "out/[x].txt"}) {
      replace_file(temp.path() / name, name, 0644);
    }
    std::filesystem::create_directory_symlink("..", temp.path() / "out/deep/up");
    mkfifo((temp.path() / "out/pipe").c_str(), 0600);
  }

  /// Each file holds its own path.
  Paths gather(const Paths& patterns, Gather order = {.most_bytes = MiB}) {
    order.folder = temp.path();
    for (const std::string& pattern : patterns) order.globs.push_back({pattern});
    std::string stream;
    error = gather_files(order, [&](const std::string& bytes) { stream += bytes; }).error;
    Paths found;
    for (std::string_view rest = stream; !rest.empty();) {
      const auto file = decode_front<CollectedFile>(rest);
      CHECK(rest.substr(0, file.size) == file.path);
      rest.remove_prefix(file.size);
      found.push_back(file.path);
    }
    return found;
  }

  TempFolder temp{"test"};
  std::string error;
};

}  // namespace

TEST_CASE("globs find each regular file once, and follow no link in circles") {
  Harvest harvest;
  CHECK(harvest.gather({"*.csv", "./a.csv", "missing/*"}) == Paths{"a.csv"});
  CHECK(harvest.gather({"**/*.csv"}) == Paths{"a.csv", "out/b.csv", "out/deep/c.csv"});
  CHECK(harvest.gather({"out"}) == Paths{"out/[x].txt", "out/b.csv", "out/deep/c.csv"});
  CHECK(harvest.gather({"out/\\[x].txt"}) == Paths{"out/[x].txt"});
  CHECK(harvest.error.empty());
}

TEST_CASE("files outside the folder or past the limit are refused by name") {
  Harvest harvest;
  for (const char* outside : {"../x", "out/../../x", "/x"}) {
    CHECK(harvest.gather({outside}).empty());
    CHECK(harvest.error.find(outside) != std::string::npos);
  }
  CHECK(harvest.gather({"**/*.csv"}, {.most_bytes = 10}) == Paths{"a.csv"});
  CHECK(harvest.error.find("out/b.csv") != std::string::npos);
}

TEST_CASE("only a glob that is the task's own finds files from before its start") {
  Harvest harvest;
  const std::int64_t later = std::chrono::nanoseconds((net::wall_now() + 1min).time_since_epoch()).count();
  CHECK(harvest.gather({"out"}, {.globs = {{"a.csv", true}}, .most_bytes = MiB, .since_ns = later}) == Paths{"a.csv"});
}

}  // namespace dorami::tasks
