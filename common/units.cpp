#include "common/units.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <optional>
#include <span>

#include "common/error.hpp"

namespace dorami {
namespace {

struct Unit {
  std::string_view name;
  std::uint64_t size;
};

constexpr auto time_units = std::to_array<Unit>(
    {{"d", 86'400'000'000}, {"h", 3'600'000'000}, {"m", 60'000'000}, {"s", 1'000'000}, {"ms", 1000}, {"us", 1}});
constexpr auto size_units = std::to_array<Unit>({{"", 1},
                                                 {"b", 1},
                                                 {"k", KiB},
                                                 {"m", MiB},
                                                 {"g", GiB},
                                                 {"kib", KiB},
                                                 {"mib", MiB},
                                                 {"gib", GiB},
                                                 {"kb", 1000},
                                                 {"mb", 1'000'000},
                                                 {"gb", 1'000'000'000}});
/// A century in microseconds. Sums of values below it can't overflow.
constexpr double largest = 3.2e15;

std::optional<double> take_number(std::string_view& text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, std::chars_format::fixed);
  if (error != std::errc{} || !std::isfinite(value) || std::signbit(value)) return std::nullopt;
  text.remove_prefix(static_cast<std::size_t>(end - text.data()));
  return value;
}

/// Takes a number and its unit off the front of `text`.
std::optional<double> take_quantity(std::string_view& text, std::span<const Unit> units) {
  const auto number = take_number(text);
  std::string name;
  for (; !text.empty() && std::isdigit(static_cast<unsigned char>(text[0])) == 0; text.remove_prefix(1)) {
    if (text[0] != ' ') name += static_cast<char>(std::tolower(static_cast<unsigned char>(text[0])));
  }
  const auto unit = std::ranges::find(units, name, &Unit::name);
  if (!number || unit == units.end()) return std::nullopt;
  return *number * static_cast<double>(unit->size);
}

}  // namespace

Duration parse_duration(std::string_view text) {
  std::string_view rest = text;
  std::optional<double> total = take_number(rest);
  if (total && rest.empty()) {
    *total *= 1e6;
  } else if (total) {
    for (rest = text, total = 0; total && !rest.empty();) {
      const auto part = take_quantity(rest, time_units);
      total = part ? std::optional(*total + *part) : std::nullopt;
    }
  }
  if (!total || *total > largest) {
    throw Error(Fault::bad_input, fmt::format("'{}' is not a duration; write it like 500ms, 30s, 1h30m or 7d", text));
  }
  return Duration{std::llround(*total)};
}

std::string format_duration(Duration span) {
  auto left = static_cast<std::uint64_t>(std::max(span, Duration{}).count());
  std::string text;
  for (const Unit& unit : time_units) {
    if (left >= unit.size) text += fmt::format("{}{}", left / unit.size, unit.name);
    left %= unit.size;
  }
  return text.empty() ? "0s" : text;
}

std::uint64_t parse_size(std::string_view text) {
  std::string_view rest = text;
  const auto size = take_quantity(rest, size_units);
  if (!size || !rest.empty() || *size > largest) {
    throw Error(Fault::bad_input, fmt::format("'{}' is not a size; write it like 512, 64KiB or 1.5GiB", text));
  }
  return static_cast<std::uint64_t>(std::llround(*size));
}

std::string format_size(std::uint64_t bytes) {
  for (const auto& [name, size] : {Unit{"GiB", GiB}, Unit{"MiB", MiB}, Unit{"KiB", KiB}}) {
    if (bytes >= size) return fmt::format("{:.4g} {}", static_cast<double>(bytes) / static_cast<double>(size), name);
  }
  return fmt::format("{} bytes", bytes);
}

}  // namespace dorami
