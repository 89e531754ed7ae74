#include <fstream>

#include "common/digest.hpp"
#include "tests/unit/worker/fixtures.hpp"
#include "worker/tasks/cpu_allowance.hpp"
#include "worker/tasks/folder_builder.hpp"
#include "worker/tasks/spool.hpp"

namespace dorami::tasks {
namespace {

namespace fs = std::filesystem;
using Extents = std::vector<exec::Extent>;

FileSpec spec_of(const std::string& path, const std::string& content) {
  return {path, content.size(), sha256_hex(content)};
}

void put(const Path& path, const std::string& content) {
  fs::create_directories(path.parent_path());
  std::ofstream(path) << content;
}

}  // namespace

TEST_CASE("a spool gives back what it was given, and tells when it can't") {
  const TempFolder temp("test");
  const Spool spool(temp.path());
  const exec::SpoolId id{Fence{5}, Stream::output};
  CHECK_FALSE(spool.write({id, "hello ", 0}));
  CHECK_FALSE(spool.write({id, "world", 6}));
  CHECK(std::get<exec::SpoolRead>(spool.read({id, 4, 4})).bytes == "o wo");
  CHECK(std::holds_alternative<exec::SpoolFailed>(spool.read({id, 8, 4})));
  spool.remove({id});
  CHECK(fs::is_empty(temp.path()));
  CHECK(spool.write({id, "after it vanished", 11}));
}

TEST_CASE("shipped files are fetched once, and neither a task nor damage spoils the next job") {
  const TempFolder temp("test");
  std::vector<FileSpec> files{spec_of("bin/tool", "abc"), spec_of("empty", ""), {"out/"}, spec_of("data", "defgh")};
  files[0].executable = true;
  {
    FileCache cache(temp.path() / "cache", MiB);
    FolderBuilder first(temp.path() / "1", files, cache, {});
    CHECK(first.lacks() == Extents{{0, 8}});
    first.write(5, "fgh");
    CHECK_FALSE(first.complete());
    first.write(0, "abcde");
    CHECK(first.complete());
  }
  CHECK(read_file(temp.path() / "1/data", KiB) == "defgh");
  CHECK(fs::is_directory(temp.path() / "1/out"));
  CHECK(fs::file_size(temp.path() / "1/empty") == 0);
  put(temp.path() / "1/bin/tool", "changed by a task");
  put(temp.path() / "cache" / files[3].sha256, "DEFGH");

  FileCache cache(temp.path() / "cache", MiB);
  CHECK(FolderBuilder(temp.path() / "2", files, cache, {}).lacks() == Extents{{3, 5}});
  CHECK(read_file(temp.path() / "2/bin/tool", KiB) == "abc");
  CHECK(fs::status(temp.path() / "2/bin/tool").permissions() == fs::perms{0755});
}

TEST_CASE("a file with a wrong digest or a path outside the folder is refused") {
  const TempFolder temp("test");
  FileCache cache(temp.path() / "cache", MiB);
  FolderBuilder builder(temp.path() / "1", {spec_of("f", "abc")}, cache, {});
  CHECK_THROWS_AS(builder.write(0, "abd"), BadFile);
  CHECK(cache.size() == 0);
  for (const std::string& path : {std::string("../x"), std::string("a/../../x"), (temp.path() / "x").string()}) {
    CHECK_THROWS_AS(FolderBuilder(temp.path() / "2", {spec_of(path, "")}, cache, {}), BadFile);
  }
  CHECK_FALSE(fs::exists(temp.path() / "x"));
}

TEST_CASE("the cache gives up its least recently used file") {
  const TempFolder temp("test");
  const bool by_count = GENERATE(false, true);
  FileCache cache(temp.path() / "cache", by_count ? 64 * KiB : 8 * KiB, by_count ? 2 : 100);
  const auto add = [&](const std::string& content) {
    put(temp.path() / "source", content);
    cache.copy_in(spec_of("f", content), temp.path() / "source");
  };
  const auto has = [&](const std::string& content) {
    return cache.copy_out(spec_of("f", content), temp.path() / "copy");
  };
  add("a");
  add("b");
  CHECK(has("a"));
  add("c");
  add(std::string(65 * KiB, 'x'));
  CHECK_FALSE(has("b"));
  CHECK(has("a"));
  CHECK(has("c"));
  CHECK(cache.size() == 8 * KiB);
}

TEST_CASE("what a killed worker left behind is cleared at the next start") {
  const TempFolder temp("test");
  put(temp.path() / "dorami-scratch/jobs/1-1/sealed/file", "x");
  fs::permissions(temp.path() / "dorami-scratch/jobs/1-1/sealed", fs::perms{0500});
  const Scratch scratch(temp.path(), {});
  CHECK(fs::is_empty(scratch.jobs()));
  CHECK(fs::equivalent(scratch.programs() / "dorami", "/proc/self/exe"));
}

TEST_CASE("the CPU quota is the tightest on the way up, rounded up") {
  const TempFolder temp("test");
  const Path groups = temp.path() / "sys/fs/cgroup";
  SECTION("v2") {
    put(temp.path() / "proc/self/cgroup", "0::/a/b\n");
    put(groups / "a/b/cpu.max", "max 100000\n");
    CHECK_FALSE(cgroup_cpu_quota(temp.path()));
    put(groups / "a/cpu.max", "150000 100000\n");
    put(groups / "cpu.max", "400000 100000\n");
    CHECK(cgroup_cpu_quota(temp.path()) == 2U);
  }
  SECTION("v1, in a container") {
    put(temp.path() / "proc/self/cgroup", "5:cpuset:/\n4:cpu,cpuacct:/docker/abc\n");
    put(groups / "cpu/cpu.cfs_period_us", "100000\n");
    put(groups / "cpu/cpu.cfs_quota_us", "-1\n");
    CHECK_FALSE(cgroup_cpu_quota(temp.path()));
    put(groups / "cpu/cpu.cfs_quota_us", "50000\n");
    CHECK(cgroup_cpu_quota(temp.path()) == 1U);
  }
}

}  // namespace dorami::tasks
