#include "serialization/packed.hpp"

#include "common/error.hpp"
#include "tests/support/matchers.hpp"

using namespace dorami;
using namespace std::string_literals;

namespace {

PackedPage mixed_page() {
  PackedPage page{{.next = "4.0"}};
  page.add_output({.name = "a"}, 3, "\xff\n\0"s);
  page.add_output({.name = "a"}, 1, "");
  page.add_output({.name = "b", .handler = true}, 0, "[1]");
  page.items.push_back({.result = TaskResult{.step = "b", .state = TaskState::failed, .output = Bytes{"no"}}});
  page.add_piece({.step = "a"}, "\xfe\n");
  page.items.push_back({.setback = Setback{.error = "two\nlines"}});
  return page;
}

}  // namespace

TEST_CASE("a packed page folds successes, and keeps bytes and order") {
  PackedPage page = unpack(pack(mixed_page()));
  std::vector<std::string> bytes;
  page.for_each_item([&](const PackedItem&, std::string_view own) { bytes.emplace_back(own); });
  REQUIRE(bytes == std::vector{"\xff\n\0"s, "[1]\n"s, ""s, "\xfe\n"s, ""s});
  CHECK(page.items[0].outputs->indexes == std::vector<TaskIndex>{3, 1});
  CHECK(page.items[0].outputs->sizes == std::vector<std::uint64_t>{3, 0});
  CHECK(page.items[2].result->output->value == "no");
  CHECK(page.items[4].setback->error == "two\nlines");
  CHECK(page.next == "4.0");
  CHECK(as_feed(page).items.at(3).piece->data.value == "\xfe\n");
}

TEST_CASE("a packed page whose sizes do not add up is refused") {
  const std::string body = pack(mixed_page());
  for (std::size_t size = 0; size < body.size(); ++size) CHECK_THROWS_AS(unpack(body.substr(0, size)), Error);
  CHECK_THROWS_AS(unpack(body + 'x'), Error);
  CHECK_THROWS_AS(unpack(R"({"items":[{"outputs":{"indexes":[0],"sizes":[2]},"size":1}]})"
                         "\nx"),
                  Error);
}
