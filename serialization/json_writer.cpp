#include "serialization/json_writer.hpp"

#include <fmt/core.h>

#include <cmath>

#include "common/json_text.hpp"
#include "common/text.hpp"

namespace dorami::json {

void write(std::string& out, std::string_view text) {
  if (is_utf8(text)) return append_quoted(out, text);
  append_quoted(out, printable(text));
}

void write(std::string& out, double value) {
  std::array<char, 32> digits{};
  out.append(digits.data(),
             std::to_chars(digits.data(), digits.data() + digits.size(), std::isfinite(value) ? value : 0).ptr);
}

void write(std::string& out, JobId job) { append_quoted(out, to_string(job)); }

void write(std::string& out, WallTime time) {
  const auto midnight = std::chrono::floor<std::chrono::days>(time);
  const std::chrono::year_month_day date(midnight);
  const std::chrono::hh_mm_ss clock(time - midnight);
  out += fmt::format("\"{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:06}Z\"", static_cast<int>(date.year()),
                     static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()), clock.hours().count(),
                     clock.minutes().count(), clock.seconds().count(), clock.subseconds().count());
}

void write(std::string& out, Duration span) { append_quoted(out, format_duration(span)); }

void write_rate(std::string& out, const std::optional<Duration>& interval) {
  if (interval) write_entry(out, "key_rate", *interval == Duration{} ? "0" : "1/" + format_duration(*interval));
}

void write(std::string& out, const JobChange& change) {
  out += '{';
  write_entry(out, "priority", change.priority);
  write_entry(out, "limit", change.limit);
  write_entry(out, "key_limit", change.key_limit);
  write_rate(out, change.key_interval);
  out += '}';
}

void write_entry(std::string& out, std::string_view name, const Bytes& bytes) {
  if (bytes.is_json && is_json_line(bytes.value)) {
    write_key(out, name);
    out += bytes.value;
  } else if (is_utf8(bytes.value)) {
    write_key(out, name);
    append_quoted(out, bytes.value);
  } else {
    write_key(out, std::string(name) + "_base64");
    append_quoted(out, to_base64(bytes.value));
  }
}

void write_entry(std::string& out, std::string_view name, const std::optional<Bytes>& bytes) {
  if (bytes) return write_entry(out, name, *bytes);
  write_key(out, name);
  out += "null";
}

}  // namespace dorami::json
