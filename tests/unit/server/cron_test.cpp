#include "common/cron.hpp"

#include <set>

#include "tests/support/matchers.hpp"
#include "tests/unit/server/calendar.hpp"

namespace dorami::test {
namespace {

/// In UTC.
Times firings(const ScheduleSpec& spec, const std::string& after, std::size_t count) {
  const Cron cron(spec);
  Times times;
  for (WallTime at = utc(after); times.size() < count;) times.push_back(text_of(at = cron.next_after(at)));
  return times;
}

TEST_CASE("a cron line takes lists, ranges, steps, names and shorthands") {
  const std::string monday = "2027-01-04 12:00";
  CHECK(firings({"* * * * *"}, monday, 2) == Times{"2027-01-04 12:01", "2027-01-04 12:02"});
  CHECK(firings({"10-50/40,55 12 * * *"}, monday, 3) ==
        Times{"2027-01-04 12:10", "2027-01-04 12:50", "2027-01-04 12:55"});
  CHECK(firings({" 0\t9  * FEB sat-sun "}, monday, 3) ==
        Times{"2027-02-06 09:00", "2027-02-07 09:00", "2027-02-13 09:00"});
  CHECK(firings({"0 0 * * 7"}, monday, 1) == firings({"@weekly"}, monday, 1));
  CHECK(firings({"0 0 31 * *"}, monday, 2) == Times{"2027-01-31 00:00", "2027-03-31 00:00"});
  CHECK(firings({"0 0 29 2 *"}, "2096-03-01 00:00", 1) == Times{"2104-02-29 00:00"});
}

TEST_CASE("with both days restricted either will do, and with a star in one both must match") {
  CHECK(firings({"0 0 13 * fri"}, "2027-01-04 12:00", 3) ==
        Times{"2027-01-08 00:00", "2027-01-13 00:00", "2027-01-15 00:00"});
  CHECK(firings({"0 0 */2 * fri"}, "2027-01-04 12:00", 2) == Times{"2027-01-15 00:00", "2027-01-29 00:00"});
}

TEST_CASE("a time of day that is skipped fires at the change, and one that is repeated fires the first time") {
  const ScheduleSpec nightly{"30 2 * * *", "Europe/Berlin"};
  CHECK(firings(nightly, "2027-03-27 00:00", 3) == Times{"2027-03-27 01:30", "2027-03-28 01:00", "2027-03-29 00:30"});
  CHECK(firings(nightly, "2027-10-30 00:00", 3) == Times{"2027-10-30 00:30", "2027-10-31 00:30", "2027-11-01 01:30"});
  CHECK(firings(nightly, "2027-10-31 01:10", 1) == Times{"2027-11-01 01:30"});
}

TEST_CASE("a daily line fires once on each date of a year, wherever the clocks change") {
  const std::string zone = GENERATE("Europe/Berlin", "America/New_York", "America/Santiago", "Australia/Lord_Howe",
                                    "America/Havana", "Asia/Kathmandu");
  const std::string line = GENERATE("30 2 * * *", "0 0 * * *", "45 1 * * *", "30 23 * * *");
  CAPTURE(zone, line);
  std::set<std::string> dates;
  for (const std::string& time : firings({line, zone}, "2027-01-01 00:00", 365)) dates.insert(date_in(zone, utc(time)));
  CHECK(dates.size() == 365);
  CHECK(utc(*dates.rbegin() + " 00:00") - utc(*dates.begin() + " 00:00") == 364 * 24h);
}

TEST_CASE("a line for every hour keeps its pace while the clocks change") {
  const Cron cron({"*/20 * * * *", "Europe/Berlin"});
  for (const char* eve : {"2027-03-27 20:00", "2027-10-30 20:00"}) {
    for (WallTime at = utc(eve); at < utc(eve) + 12h; at += 20min) REQUIRE(cron.next_after(at) == at + 20min);
  }
}

TEST_CASE("a bad cron line or zone is refused, with what to write") {
  CHECK_THROWS_WITH(check_schedule({"0 30 2 * * *"}), Says("has 5 fields") && Says("this one has 6"));
  CHECK_THROWS_WITH(check_schedule({""}), Says("this one has 0"));
  CHECK_THROWS_WITH(check_schedule({"60 * * * *"}), Says("\"60\" is not a minute: write 0 to 59"));
  CHECK_THROWS_WITH(check_schedule({"*/0 * * * *"}), Says("the step"));
  CHECK_THROWS_WITH(check_schedule({"1,,2 * * * *"}), Says("is not a minute"));
  CHECK_THROWS_WITH(check_schedule({"0 22-2 * * *"}), Says("22-23,0-2"));
  CHECK_THROWS_WITH(check_schedule({"0 0 30 2 *"}), Says("never fires"));
  CHECK_THROWS_WITH(check_schedule({"@reboot"}), Says("@hourly"));
  for (const char* zone : {"", "Europe/Bonn", "Europe", "../UTC", "/UTC", "localtime"}) {
    CHECK_THROWS_WITH(check_schedule({"@daily", zone}), Says("is not a time zone"));
  }
}

}  // namespace
}  // namespace dorami::test
