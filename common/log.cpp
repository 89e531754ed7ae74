#include "common/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <array>
#include <iomanip>
#include <sstream>

#include "common/text.hpp"

namespace dorami::log {
namespace {

Level threshold = Level::info;
Format style = Format::text;

spdlog::logger make_logger() {
  spdlog::logger logger("dorami", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  logger.set_level(spdlog::level::debug);
  logger.set_pattern(style == Format::json ? R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l","message":%v})"
                                           : "%Y-%m-%dT%H:%M:%S.%eZ %l %v",
                     spdlog::pattern_time_type::utc);
  return logger;
}

}  // namespace

void configure(Level level, Format format) {
  threshold = level;
  style = format;
}

bool shows(Level level) { return level >= threshold; }

void write(Level level, fmt::string_view format, fmt::format_args args) {
  if (level < threshold) return;
  static spdlog::logger logger = make_logger();
  constexpr std::array levels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn, spdlog::level::err};
  std::string message = printable(fmt::vformat(format, args));
  // With no control characters left, quoting is all that JSON asks.
  if (style == Format::json) message = (std::ostringstream() << std::quoted(message)).str();
  logger.log(levels.at(static_cast<std::size_t>(level)), spdlog::string_view_t(message));
}

}  // namespace dorami::log
