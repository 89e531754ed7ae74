#include "client/collected_files.hpp"
#include "common/units.hpp"
#include "serialization/codec.hpp"
#include "tests/support/matchers.hpp"
#include "tests/unit/client/scratch.hpp"

using namespace dorami;
using namespace dorami::client;
using namespace std::string_literals;
namespace fs = std::filesystem;

namespace {

std::string collected(const std::string& path, const std::string& bytes, std::int64_t changed_ns = 0) {
  return encode(CollectedFile{path, bytes.size(), path.ends_with(".sh"), changed_ns}) + bytes;
}

void download(const Path& place, std::string_view stream, std::size_t piece = 1000) {
  OutputFolder folder(place);
  CollectedFiles files(folder);
  for (std::size_t at = 0; at < stream.size(); at += piece) files.take(stream.substr(at, piece));
  files.end_stream();
}

/// Every file and link below `folder`, with a file's content.
std::map<std::string, std::string> tree(const Path& folder) {
  std::map<std::string, std::string> found;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_symlink()) found[entry.path().lexically_relative(folder)] = "link";
    if (!entry.is_symlink() && entry.is_regular_file()) {
      found[entry.path().lexically_relative(folder)] = read_file(entry.path(), KiB);
    }
  }
  return found;
}

using Tree = decltype(tree({}));

}  // namespace

TEST_CASE("collected files are written out, in whatever pieces they come") {
  const Scratch scratch;
  download(scratch.path / "new/out",
           collected("a/b/run.sh", "one") + collected("c", "\0\xff"s) + collected("empty", ""),
           GENERATE(1, 2, 7, 1000));
  CHECK(tree(scratch.path / "new/out") == Tree{{"a/b/run.sh", "one"}, {"c", "\0\xff"s}, {"empty", ""}});
  CHECK((fs::status(scratch.path / "new/out/a/b/run.sh").permissions() & fs::perms::owner_exec) != fs::perms::none);
  CHECK((fs::status(scratch.path / "new/out/c").permissions() & fs::perms::owner_exec) == fs::perms::none);
}

TEST_CASE("of several copies the one changed last holds, and of those the largest") {
  const Scratch scratch;
  OutputFolder folder(scratch.path);
  CollectedFiles files(folder);
  files.take(collected("a", "new", 2) + collected("a", "older", 1) + collected("b", "x", 1) + collected("b", "xy", 1) +
             collected("c", "same", 1) + collected("c", "same", 1));
  CHECK(tree(scratch.path) == Tree{{"a", "new"}, {"b", "xy"}, {"c", "same"}});
  CHECK((files.count() == 3 && files.size() == 9 && files.contested() == 2));
}

TEST_CASE("no path leads out of the download folder") {
  const Scratch scratch;
  for (const std::string& path :
       {"../x"s, "a/../../x"s, (scratch.path / "x").string(), ""s, "."s, ".."s, "a/"s, "..\0/x"s}) {
    CHECK_THROWS_WITH(download(scratch.path / "out", collected(path, "bad")), Says("refused"));
  }
  CHECK(tree(scratch.path).empty());
}

TEST_CASE("no link leads out of the download folder") {
  const Scratch scratch;
  const Path out = scratch.path / "out";
  const Path kept = scratch.write("other/kept", "kept");
  create_directories(out);
  create_directory_symlink(scratch.path / "other", out / "folder");
  create_symlink(kept, out / "soft");
  create_hard_link(kept, out / "hard");
  CHECK_THROWS_WITH(download(out, collected("folder/kept", "bad")), Says("is a link"));
  download(out, collected("soft", "new") + collected("hard", "new"));
  CHECK(tree(scratch.path) ==
        Tree{{"other/kept", "kept"}, {"out/folder", "link"}, {"out/hard", "new"}, {"out/soft", "new"}});
}

TEST_CASE("a stream that is cut off leaves no part of a file") {
  const Scratch scratch;
  scratch.write("a", "before");
  const std::string stream = collected("a", "whole");
  for (std::size_t size = 1; size < stream.size(); ++size) {
    CHECK_THROWS_WITH(download(scratch.path, stream.substr(0, size)), Says("cut off"));
  }
  CHECK_THROWS_AS(download(scratch.path, std::string(MiB, '\xff')), Error);
  CHECK(tree(scratch.path) == Tree{{"a", "before"}});
}
