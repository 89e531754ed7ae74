#pragma once
#include <array>
#include <ctime>
#include <string>
#include <vector>

#include "common/units.hpp"

namespace dorami::test {

using Times = std::vector<std::string>;

/// From "2027-03-28 01:00".
inline WallTime utc(const std::string& text) {
  std::tm parts{};
  strptime(text.c_str(), "%Y-%m-%d %H:%M", &parts);
  return WallTime(std::chrono::seconds(timegm(&parts)));
}

inline std::string text_of(WallTime time) {
  const std::time_t since_epoch = time.time_since_epoch() / 1s;
  std::tm parts{};
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%Y-%m-%d %H:%M", gmtime_r(&since_epoch, &parts))};
}

}  // namespace dorami::test
