#pragma once
#include <array>
#include <charconv>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/views.hpp"

/// Appends values to a string as JSON, with no tree in between.
namespace dorami::json {

/// Text that is not UTF-8 is written as `printable` shows it.
void write(std::string& out, std::string_view text);
void write(std::string& out, double value);
void write(std::string& out, JobId job);
void write(std::string& out, WallTime time);
void write(std::string& out, Duration span);
void write(std::string& out, const JobChange& change);
/// Adds the entry `key_rate` for a `key_interval` that is set.
void write_rate(std::string& out, const std::optional<Duration>& interval);

template <std::integral T>
void write(std::string& out, T value) {
  if constexpr (std::is_same_v<T, bool>) {
    out += value ? "true" : "false";
  } else {
    std::array<char, 24> digits{};
    out.append(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr);
  }
}

template <DescribedEnum E>
void write(std::string& out, E value) {
  write(out, name_of(value));
}

template <Described T>
void write(std::string& out, const T& object);

template <class T>
void write(std::string& out, const std::optional<T>& value) {
  if (value) return write(out, *value);
  out += "null";
}

/// Adds the comma that an entry or an item needs, unless it is the first.
inline void separate(std::string& out) {
  if (out.back() != '{' && out.back() != '[') out += ',';
}

template <class T>
void write(std::string& out, const std::vector<T>& items) {
  out += '[';
  for (const T& item : items) {
    separate(out);
    write(out, item);
  }
  out += ']';
}

template <class T>
void write(std::string& out, const std::map<std::string, T>& entries) {
  out += '{';
  for (const auto& [key, value] : entries) {
    separate(out);
    write(out, key);
    out += ':';
    write(out, value);
  }
  out += '}';
}

/// Starts an entry of the open object. `name` must need no escapes.
inline void write_key(std::string& out, std::string_view name) {
  separate(out);
  out += '"';
  out += name;
  out += '"';
  out += ':';
}

template <class T>
void write_entry(std::string& out, std::string_view name, const T& value) {
  write_key(out, name);
  write(out, value);
}
void write_entry(std::string& out, std::string_view name, const Bytes& bytes);
void write_entry(std::string& out, std::string_view name, const std::optional<Bytes>& bytes);

template <Described T>
void write(std::string& out, const T& object) {
  out += '{';
  for_each_field(object, [&](std::string_view name, const auto& field) { write_entry(out, name, field); });
  out += '}';
}

}  // namespace dorami::json
