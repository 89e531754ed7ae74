#pragma once
#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

namespace dorami {

using namespace std::chrono_literals;

using Duration = std::chrono::microseconds;
/// A reading of one process's monotonic clock. It is never stored or sent.
using TimePoint = std::chrono::time_point<std::chrono::steady_clock, Duration>;
/// The coordinator's calendar time, for display and retention.
using WallTime = std::chrono::time_point<std::chrono::system_clock, Duration>;

inline constexpr TimePoint never = TimePoint::max();

constexpr double seconds(Duration span) { return std::chrono::duration<double>(span).count(); }
constexpr Duration scaled(Duration span, double factor) {
  return Duration{static_cast<Duration::rep>(static_cast<double>(span.count()) * factor)};
}

inline constexpr std::uint64_t KiB = 1024;
inline constexpr std::uint64_t MiB = 1024 * KiB;
inline constexpr std::uint64_t GiB = 1024 * MiB;

/// Reads "1h30m", "250ms", "1.5s" or "30d"; a bare number is seconds. Throws Error.
Duration parse_duration(std::string_view text);
/// The shortest text that parse_duration reads back as the same value.
std::string format_duration(Duration span);
/// Reads "512", "64KiB", "10MB" or "1.5G". KB, MB and GB are powers of 1000, the rest of 1024. Throws Error.
std::uint64_t parse_size(std::string_view text);
/// Rounded for people: "1.5 MiB".
std::string format_size(std::uint64_t bytes);

}  // namespace dorami
