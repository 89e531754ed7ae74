#include "common/cron.hpp"

#include <cctz/civil_time.h>
#include <cctz/time_zone.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "common/error.hpp"
#include "common/text.hpp"

namespace dorami {
namespace {

using Values = Cron::Values;

constexpr std::size_t longest_line = 1000;
constexpr std::size_t longest_zone = 64;
/// No zone sets its clocks back by more.
constexpr int longest_repeat_minutes = 3 * 60;

struct FieldRule {
  std::string_view what;
  unsigned least;
  unsigned most;
  /// From `least` on.
  std::string_view names = {};
};

constexpr FieldRule minute_rule{"minute", 0, 59};
constexpr FieldRule hour_rule{"hour", 0, 23};
constexpr FieldRule day_rule{"day of the month", 1, 31};
constexpr FieldRule month_rule{"month", 1, 12,
                               "january february march april may june july august september october november december"};
constexpr FieldRule weekday_rule{"day of the week", 0, 7, "sunday monday tuesday wednesday thursday friday saturday"};

constexpr std::array<std::pair<std::string_view, std::string_view>, 7> shorthands{{{"@hourly", "0 * * * *"},
                                                                                   {"@daily", "0 0 * * *"},
                                                                                   {"@midnight", "0 0 * * *"},
                                                                                   {"@weekly", "0 0 * * 0"},
                                                                                   {"@monthly", "0 0 1 * *"},
                                                                                   {"@yearly", "0 0 1 1 *"},
                                                                                   {"@annually", "0 0 1 1 *"}}};

[[noreturn]] void refuse(const std::string& why) { throw Error(Fault::bad_input, why, "cron"); }

unsigned read_value(std::string_view text, const FieldRule& rule) {
  if (const auto value = parse_integer<unsigned>(text); value && *value >= rule.least && *value <= rule.most) {
    return *value;
  }
  unsigned value = rule.least;
  for (const std::string_view name : split(rule.names, ' ')) {
    if (text.size() >= 3 && name.starts_with(text)) return value;
    ++value;
  }
  refuse(fmt::format("\"{}\" is not a {}: write {} to {}{}{}", printable(text), rule.what, rule.least, rule.most,
                     rule.names.empty() ? "" : ", or a name such as ", rule.names.substr(0, 3)));
}

Values read_item(std::string_view item, const FieldRule& rule) {
  const std::size_t slash = item.find('/');
  const bool has_step = slash != std::string_view::npos;
  const std::string_view range = item.substr(0, slash);
  const unsigned step = has_step ? parse_integer<unsigned>(item.substr(slash + 1)).value_or(0) : 1;
  if (step == 0 || step > rule.most + 1) {
    refuse(fmt::format("the step in \"{}\" must be 1 to {}, since it counts within the {} field", printable(item),
                       rule.most + 1, rule.what));
  }
  unsigned first = rule.least;
  unsigned last = rule.most;
  if (range != "*") {
    const std::size_t dash = range.find('-');
    first = read_value(range.substr(0, dash), rule);
    if (dash != std::string_view::npos) {
      last = read_value(range.substr(dash + 1), rule);
    } else if (!has_step) {
      last = first;
    }
  }
  // As in "sat-sun".
  if (&rule == &weekday_rule && last == 0 && first > 0) last = rule.most;
  if (last < first) {
    refuse(fmt::format("the range \"{}\" runs backwards: write it as two, such as {}-{},{}-{}", printable(range), first,
                       rule.most, rule.least, last));
  }
  Values values;
  for (unsigned value = first; value <= last; value += step) values.set(value);
  return values;
}

Values read_field(std::string_view field, const FieldRule& rule) {
  Values values;
  for (const std::string_view item : split(field, ',')) values |= read_item(item, rule);
  return values;
}

std::vector<std::string> fields_of(std::string line) {
  if (line.size() > longest_line) refuse(fmt::format("a cron line has at most {} bytes", longest_line));
  for (char& letter : line) {
    const auto byte = static_cast<unsigned char>(letter);
    letter = std::isspace(byte) != 0 ? ' ' : static_cast<char>(std::tolower(byte));
  }
  std::vector<std::string> fields;
  for (const std::string_view field : split(line, ' ')) {
    if (!field.empty()) fields.emplace_back(field);
  }
  if (fields.size() == 1 && fields[0].starts_with('@')) {
    for (const auto& [name, meaning] : shorthands) {
      if (name == fields[0]) return fields_of(std::string(meaning));
    }
    refuse(
        fmt::format("\"{}\" is not known: write @hourly, @daily, @weekly, @monthly or @yearly", printable(fields[0])));
  }
  if (fields.size() != 5) {
    refuse(
        fmt::format("a cron line has 5 fields (minute, hour, day of the month, month, day of the week), such as "
                    "\"30 2 * * *\", and this one has {}",
                    fields.size()));
  }
  return fields;
}

/// cctz opens the name as a file, and gives meanings of its own to "localtime" and to prefixes with a colon.
bool is_zone_name(std::string_view name) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == '+' || letter == '-';
  };
  return name.size() <= longest_zone && std::ranges::all_of(split(name, '/'), [&](std::string_view part) {
           return !part.empty() && part[0] >= 'A' && part[0] <= 'Z' && std::ranges::all_of(part, is_plain);
         });
}

cctz::time_zone load_zone(const std::string& name) {
  cctz::time_zone zone;
  if (is_zone_name(name) && cctz::load_time_zone(name, &zone)) return zone;
  throw Error(Fault::bad_input,
              fmt::format("\"{}\" is not a time zone of the tzdata package: write one such as Europe/Berlin or UTC",
                          printable(name.substr(0, longest_zone))),
              "tz");
}

template <class Number>
bool has(const Values& values, Number value) {
  return values.test(static_cast<std::size_t>(value));
}

bool has_such_a_date(const Values& months, const Values& days) {
  constexpr int leap_year = 2028;
  for (cctz::civil_day day(leap_year); day.year() == leap_year; ++day) {
    if (has(months, day.month()) && has(days, day.day())) return true;
  }
  return false;
}

}  // namespace

struct Cron::Search {
  const Cron& cron;

  [[nodiscard]] bool matches(cctz::civil_day day) const {
    // cctz counts from Monday.
    const bool by_weekday = has(cron.weekdays_, (static_cast<int>(cctz::get_weekday(day)) + 1) % 7);
    const bool by_date = has(cron.days_, day.day());
    return has(cron.months_, day.month()) && (cron.either_day_ ? by_date || by_weekday : by_date && by_weekday);
  }

  /// The first reading of a wall clock that matches, from `at` on.
  [[nodiscard]] cctz::civil_minute from(cctz::civil_minute at) const {
    while (true) {
      if (!matches(cctz::civil_day(at))) {
        at = cctz::civil_day(at) + 1;
      } else if (!has(cron.hours_, at.hour())) {
        at = cctz::civil_hour(at) + 1;
      } else if (!has(cron.minutes_, at.minute())) {
        ++at;
      } else {
        return at;
      }
    }
  }
};

Cron::Cron(const ScheduleSpec& spec) : zone_(spec.tz) {
  const std::vector<std::string> fields = fields_of(spec.cron);
  minutes_ = read_field(fields[0], minute_rule);
  hours_ = read_field(fields[1], hour_rule);
  days_ = read_field(fields[2], day_rule);
  months_ = read_field(fields[3], month_rule);
  weekdays_ = read_field(fields[4], weekday_rule);
  if (weekdays_.test(7)) weekdays_.set(0);
  either_day_ = !fields[2].starts_with('*') && !fields[4].starts_with('*');
  keeps_pace_ = fields[0].starts_with('*') || hours_.count() == 24;
  if (!either_day_ && !has_such_a_date(months_, days_)) {
    refuse("this line never fires: none of its months has such a day");
  }
  load_zone(zone_);
}

WallTime Cron::next_after(WallTime time) const {
  using Reading = cctz::time_zone::civil_lookup;
  const cctz::time_zone zone = load_zone(zone_);
  cctz::civil_minute at(cctz::convert(time, zone));
  // Readings that have passed may be about to come round again.
  if (zone.lookup(at).kind == Reading::REPEATED) at -= longest_repeat_minutes;
  WallTime second_round = WallTime::max();
  for (const cctz::civil_minute start = at;; ++at) {
    at = Search{*this}.from(at);
    const Reading reading = zone.lookup(at);
    const bool is_skipped = reading.kind == Reading::SKIPPED;
    // A line may name nothing but readings that are skipped, year after year. Then it fires at the change after all.
    if (is_skipped && keeps_pace_ && at.year() - start.year() < 50) continue;
    const WallTime first_round = is_skipped ? reading.trans : reading.pre;
    if (first_round > time) return std::min(first_round, second_round);
    if (reading.kind == Reading::REPEATED && keeps_pace_ && reading.post > time) {
      second_round = std::min<WallTime>(second_round, reading.post);
    }
  }
}

void check_schedule(const ScheduleSpec& spec) { static_cast<void>(Cron(spec)); }

std::string date_in(const std::string& zone, WallTime time) {
  const cctz::civil_second local = cctz::convert(time, load_zone(zone));
  return fmt::format("{:04}-{:02}-{:02}", local.year(), local.month(), local.day());
}

}  // namespace dorami
