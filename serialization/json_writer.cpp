#include "serialization/json_writer.hpp"

#include <fmt/core.h>

#include <cmath>

#include "common/text.hpp"

namespace dorami::json {
namespace {

void write_utf8(std::string& out, std::string_view text) {
  out += '"';
  std::size_t copied = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const auto byte = static_cast<unsigned char>(text[at]);
    if (byte >= 0x20 && byte != '"' && byte != '\\' && byte != 0x7f) continue;
    out.append(text, copied, at - copied);
    copied = at + 1;
    constexpr std::string_view special = "\n\"\\\t\r";
    constexpr std::string_view letters = "n\"\\tr";
    constexpr std::string_view hex = "0123456789abcdef";
    if (const std::size_t which = special.find(text[at]); which != std::string_view::npos) {
      out += {'\\', letters[which]};
    } else {
      out += {'\\', 'u', '0', '0', hex[byte / 16], hex[byte % 16]};
    }
  }
  out.append(text, copied);
  out += '"';
}

}  // namespace

void write(std::string& out, std::string_view text) {
  if (is_utf8(text)) return write_utf8(out, text);
  write_utf8(out, printable(text));
}

void write(std::string& out, double value) {
  std::array<char, 32> digits{};
  out.append(digits.data(),
             std::to_chars(digits.data(), digits.data() + digits.size(), std::isfinite(value) ? value : 0).ptr);
}

void write(std::string& out, JobId job) { write_utf8(out, to_string(job)); }

void write(std::string& out, WallTime time) {
  const auto midnight = std::chrono::floor<std::chrono::days>(time);
  const std::chrono::year_month_day date(midnight);
  const std::chrono::hh_mm_ss clock(time - midnight);
  out += fmt::format("\"{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:06}Z\"", static_cast<int>(date.year()),
                     static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()), clock.hours().count(),
                     clock.minutes().count(), clock.seconds().count(), clock.subseconds().count());
}

void write(std::string& out, Duration span) { write_utf8(out, format_duration(span)); }

void write_entry(std::string& out, std::string_view name, const Bytes& bytes) {
  if (is_utf8(bytes.value)) {
    write_key(out, name);
    write_utf8(out, bytes.value);
  } else {
    write_key(out, std::string(name) + "_base64");
    write_utf8(out, to_base64(bytes.value));
  }
}

void write_entry(std::string& out, std::string_view name, const std::optional<Bytes>& bytes) {
  if (bytes) return write_entry(out, name, *bytes);
  write_key(out, name);
  out += "null";
}

}  // namespace dorami::json
