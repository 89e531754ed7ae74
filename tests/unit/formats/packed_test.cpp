#include "serialization/packed.hpp"

#include "common/error.hpp"
#include "tests/support/matchers.hpp"

using namespace dorami;
using namespace std::string_literals;

namespace {

FeedPage mixed_page() {
  return {.items = {{.result = TaskResult{.step = "a", .index = 3, .output = Bytes{"\xff\n\0"s}}},
                    {.result = TaskResult{.step = "a", .index = 1, .output = Bytes{""}}},
                    {.result = TaskResult{.step = "b", .handler = true, .output = Bytes{"[1]", true}}},
                    {.result = TaskResult{.step = "b", .state = TaskState::failed, .output = Bytes{"no"}}},
                    {.result = TaskResult{.step = "b", .output_size = MiB}},
                    {.piece = StreamPiece{.step = "a", .data = {"\xfe\n"}}},
                    {.setback = Setback{.error = "two\nlines"}}},
          .next = "4.0"};
}

}  // namespace

TEST_CASE("a packed page folds successes, and keeps bytes and order") {
  PackedPage page = unpack(pack(mixed_page(), Successes::folded));
  std::vector<std::string> bytes;
  page.for_each_item([&](const PackedItem&, std::string_view own) { bytes.emplace_back(own); });
  REQUIRE(bytes == std::vector{"\xff\n\0"s, "[1]\n"s, ""s, ""s, "\xfe\n"s, ""s});
  CHECK(page.items[0].outputs->indexes == std::vector<TaskIndex>{3, 1});
  CHECK(page.items[0].outputs->sizes == std::vector<std::uint64_t>{3, 0});
  CHECK(page.items[2].result->output->value == "no");
  CHECK(page.items[3].result->output_size == MiB);
  CHECK(page.items[5].setback->error == "two\nlines");
  CHECK(page.next == "4.0");
  CHECK(unpack(pack(mixed_page(), Successes::whole)).items.at(0).result->output->value == "\xff\n\0"s);
}

TEST_CASE("a packed page whose sizes do not add up is refused") {
  const std::string body = pack(mixed_page(), Successes::folded);
  for (std::size_t size = 0; size < body.size(); ++size) CHECK_THROWS_AS(unpack(body.substr(0, size)), Error);
  CHECK_THROWS_AS(unpack(body + 'x'), Error);
  CHECK_THROWS_AS(unpack(R"({"items":[{"outputs":{"indexes":[0],"sizes":[2]},"size":1}]})"
                         "\nx"),
                  Error);
}
