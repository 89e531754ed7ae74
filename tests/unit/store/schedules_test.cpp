#include "coordinator/store/schedules.hpp"

#include "common/text.hpp"
#include "serialization/codec.hpp"
#include "tests/support/catch.hpp"
#include "tests/unit/store/fixture.hpp"

/// Users' stores hold these bytes, as they do those of tests/unit/core/stored_format_test.cpp.
namespace dorami::test {
namespace {

TEST_CASE("a schedule's record keeps its bytes") {
  constexpr WallTime when{1'000'000s};
  const stored::Schedule schedule{
      "s", {"@daily", "UTC", Overlap::queue, 1us}, JobId{2}, "ab", true, when, {when + 1us}, when + 2us, JobId{3}};
  const std::string bytes = encode(schedule);
  CHECK(to_hex(bytes) == "0901730406406461696c7903555443010002020261620180c0a8ca9a3a0182c0a8ca9a3a0084c0a8ca9a3a0003");
  CHECK(encode(decode<stored::Schedule>(bytes)) == bytes);

  std::string overlaps;
  for (std::uint8_t value = 0; value < 4; ++value) overlaps.append(name_of(Overlap{value})).append(" ");
  CHECK(overlaps == "skip queue allow replace ");
}

TEST_CASE("the keys of a schedule, and of a run's hold on its model, keep their bytes") {
  CHECK(keys::schedule("nightly") == "Snightly");
  Batch batch;
  hold_model(batch, JobId{2}, JobId{3});
  const std::string model = std::string(7, '\0') + '\2';
  const std::string run = std::string(7, '\0') + '\3';
  CHECK(changed({}, batch) == Records{{"j" + model + "U" + run, ""}, {"j" + run + "B", model}});
}

}  // namespace
}  // namespace dorami::test
