#pragma once
#include <fmt/core.h>

#include <cstdint>
#include <string_view>

#include "common/fields.hpp"

/// The servers' log, on standard error. A message is always one line, whatever users' text it holds.
namespace dorami::log {

enum class Level : std::uint8_t { debug, info, warn, error };
BOOST_DESCRIBE_ENUM(Level, debug, info, warn, error)
enum class Format : std::uint8_t { text, json };
BOOST_DESCRIBE_ENUM(Format, text, json)

/// Call before any thread starts.
void configure(Level level, Format format);
bool shows(Level level);
void write(Level level, fmt::string_view format, fmt::format_args args);

template <class... Args>
void debug(fmt::format_string<Args...> format, const Args&... args) {
  write(Level::debug, format, fmt::make_format_args(args...));
}
template <class... Args>
void info(fmt::format_string<Args...> format, const Args&... args) {
  write(Level::info, format, fmt::make_format_args(args...));
}
template <class... Args>
void warn(fmt::format_string<Args...> format, const Args&... args) {
  write(Level::warn, format, fmt::make_format_args(args...));
}
template <class... Args>
void error(fmt::format_string<Args...> format, const Args&... args) {
  write(Level::error, format, fmt::make_format_args(args...));
}

}  // namespace dorami::log
