#include "common/text.hpp"

#include <random>

#include "common/error.hpp"
#include "common/spec.hpp"
#include "common/units.hpp"
#include "tests/support/catch.hpp"

using namespace dorami;
using namespace std::string_literals;

TEST_CASE("durations are read as people write them") {
  CHECK(parse_duration("1h30m") == 90min);
  CHECK(parse_duration("250ms") == 250ms);
  CHECK(parse_duration("1.5s") == 1500ms);
  CHECK(parse_duration("30d") == 720h);
  CHECK(parse_duration("2") == 2s);
  for (const char* text : {"", "soon", "-1s", "1x", "1h30", "nan", "inf", "1e3", "99999999999d"}) {
    CAPTURE(text);
    CHECK_THROWS_AS(parse_duration(text), Error);
  }
}

TEST_CASE("a formatted duration reads back as itself") {
  std::mt19937_64 random(1);
  for (int round = 0; round < 1000; ++round) {
    const Duration span{static_cast<Duration::rep>(random() >> (14 + random() % 50))};
    REQUIRE(parse_duration(format_duration(span)) == span);
  }
}

TEST_CASE("sizes tell powers of 1000 from powers of 1024") {
  CHECK(parse_size("512") == 512);
  CHECK(parse_size("64KiB") == 64 * KiB);
  CHECK(parse_size("10MB") == 10'000'000);
  CHECK(parse_size("1.5G") == 1536 * MiB);
  CHECK(format_size(1536 * KiB) == "1.5 MiB");
  CHECK_THROWS_AS(parse_size("-1"), Error);
  CHECK_THROWS_AS(parse_size("1 parsec"), Error);
}

TEST_CASE("printable text can't steer a terminal") {
  CHECK(printable("naïve ✓") == "naïve ✓");
  CHECK(printable("a\nb\x1b[2J\xff") == "a\\nb\\x1b[2J\\xff");
  CHECK(printable("\xc2\x9b") == "\\xc2\\x9b");
}

TEST_CASE("UTF-8 is checked strictly") {
  CHECK(is_utf8("a\0\xf0\x9f\x98\x80"s));
  for (const char* bytes : {"\xc0\xaf", "\xed\xa0\x80", "\xe2\x82", "\x80", "\xf4\x90\x80\x80"}) CHECK(!is_utf8(bytes));
}

TEST_CASE("base64 keeps every length of bytes") {
  CHECK(to_base64("\xff\0"s) == "/wA=");
  for (std::string bytes; bytes.size() < 10; bytes += '\0') CHECK(from_base64(to_base64(bytes)) == bytes);
  for (const char* text : {"a$b=", "=", "====", "YQ=a", "YQ==YQ==", "YWJj\n", "    YWJj"}) {
    CHECK_THROWS_AS(from_base64(text), Error);
  }
}

TEST_CASE("the last chunk of a range stops at its end") {
  const StepSpec step{.range = Range{-5, 5, 4}};
  CHECK(step.task_count() == 3);
  CHECK(input_of(*step.range, 0) == "-5..-2");
  CHECK(input_of(*step.range, 2) == "3..5");
}
