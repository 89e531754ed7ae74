#include "coordinator/server/timetable.hpp"

#include <set>

#include "common/cron.hpp"
#include "serialization/codec.hpp"
#include "tests/support/catch.hpp"
#include "tests/unit/server/calendar.hpp"

namespace dorami::test {
namespace {

using namespace server;

constexpr bool busy = true;
constexpr bool idle = false;

WallTime today(const std::string& time) { return utc("2027-01-04 " + time); }

stored::Schedule hourly(Overlap overlap, std::optional<Duration> catch_up = std::nullopt) {
  stored::Schedule schedule;
  set_spec(schedule, {"@hourly", "UTC", overlap, catch_up}, today("00:30"));
  return schedule;
}

Times waiting(const stored::Schedule& schedule) {
  Times times;
  for (const WallTime time : schedule.waiting) times.push_back(text_of(time).substr(11));
  return times;
}

TEST_CASE("a firing is decided once, however often it is looked at and wherever the calendar goes") {
  stored::Schedule schedule = hourly(Overlap::allow, 24h);
  decide_firings(schedule, today("01:00") - 1us, idle);
  CHECK(waiting(schedule).empty());
  for (const char* time : {"01:00", "01:00", "00:59", "01:00", "01:30"}) decide_firings(schedule, today(time), idle);
  CHECK(waiting(schedule) == Times{"01:00"});
  CHECK(next_firing(schedule) == today("02:00"));
}

TEST_CASE("overlap says what becomes of firings while the last job runs") {
  const auto after_two = [](Overlap overlap) {
    stored::Schedule schedule = hourly(overlap);
    for (const char* time : {"01:00", "02:00"}) decide_firings(schedule, today(time), busy);
    return schedule;
  };
  CHECK(waiting(after_two(Overlap::skip)).empty());
  CHECK(waiting(after_two(Overlap::queue)) == Times{"01:00", "02:00"});
  CHECK(runs_alone(after_two(Overlap::queue)));
  CHECK(waiting(after_two(Overlap::allow)) == Times{"01:00", "02:00"});
  CHECK_FALSE(runs_alone(after_two(Overlap::allow)));
  CHECK(waiting(after_two(Overlap::replace)) == Times{"02:00"});
}

TEST_CASE("with no catch_up, only a firing of the last minute is made up for") {
  stored::Schedule schedule = hourly(Overlap::queue);
  CHECK(decide_firings(schedule, today("03:01"), idle).missed_since == today("01:00"));
  CHECK(waiting(schedule) == Times{"03:00"});
  CHECK(decide_firings(schedule, today("04:01") + 1us, idle).missed_since == today("04:00"));
  CHECK(waiting(schedule) == Times{"03:00"});
}

TEST_CASE("catch_up runs what it reaches, oldest first, and skip passes over what comes meanwhile") {
  stored::Schedule schedule = hourly(Overlap::skip, 150min);
  decide_firings(schedule, today("05:30"), idle);
  CHECK(waiting(schedule) == Times{"03:00", "04:00", "05:00"});
  CHECK(decide_firings(schedule, today("06:00"), idle).overlapping == 1);
  CHECK(schedule.waiting.size() == 3);
}

TEST_CASE("after decades away, only the latest firings wait") {
  stored::Schedule schedule;
  set_spec(schedule, {"* * * * *", "UTC", Overlap::queue, 36'500 * 24h}, utc("1990-01-01 00:00"));
  decide_firings(schedule, today("12:00"), idle);
  CHECK(schedule.waiting.size() == most_waiting_firings);
  CHECK(schedule.waiting.back() == today("12:00"));
}

TEST_CASE("nothing is made up for from a pause, or from before the times were changed") {
  stored::Schedule schedule = hourly(Overlap::queue, 24h);
  decide_firings(schedule, today("01:00"), busy);
  set_paused(schedule, true, today("01:10"));
  decide_firings(schedule, today("02:00"), idle);
  CHECK_FALSE(schedule_status(schedule).next_at);
  set_paused(schedule, false, today("03:10"));
  decide_firings(schedule, today("03:10"), idle);
  CHECK(waiting(schedule).empty());

  // Neither a second resume nor an update with the same times loses a firing that is due.
  set_paused(schedule, false, today("04:00"));
  set_spec(schedule, {"@hourly", "UTC", Overlap::allow, 24h}, today("04:00"));
  CHECK(next_firing(schedule) == today("04:00"));
  set_spec(schedule, {"* * * * *", "UTC", Overlap::allow, 24h}, today("04:20"));
  CHECK(next_firing(schedule) == today("04:21"));
}

TEST_CASE("a 02:30 schedule runs once each day across both daylight-saving changes, restarted every ten minutes") {
  stored::Schedule schedule;
  set_spec(schedule, {"30 2 * * *", "Europe/Berlin", Overlap::queue}, utc("2027-03-01 00:00"));
  std::multiset<std::string> dates;
  for (WallTime now = utc("2027-03-01 00:00"); now < utc("2027-11-30 12:00"); now += 10min) {
    schedule = decode<stored::Schedule>(encode(schedule));
    decide_firings(schedule, now, idle);
    for (const WallTime at : std::exchange(schedule.waiting, {})) dates.insert(date_in("Europe/Berlin", at));
  }
  CHECK(dates.size() == 275);
  CHECK(std::set(dates.begin(), dates.end()).size() == 275);
}

TEST_CASE("only steps that have been given no date get one") {
  JobSpec job{.steps = {{.date = ""}, {.date = "2020-02-02"}, {}}};
  fill_dates(job, "2027-01-04");
  CHECK(job.steps[0].date == "2027-01-04");
  CHECK(job.steps[1].date == "2020-02-02");
  CHECK_FALSE(job.steps[2].date);
}

}  // namespace
}  // namespace dorami::test
