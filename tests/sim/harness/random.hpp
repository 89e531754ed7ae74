#pragma once
#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <random>

#include "common/units.hpp"

namespace dorami::sim {

/// The standard's distributions differ between libraries, and a seed has to replay anywhere.
class Random {
 public:
  explicit Random(std::uint64_t seed) : engine_(seed) {}

  std::uint64_t below(std::uint64_t bound) { return engine_() % bound; }
  /// Both ends included.
  std::uint32_t from(std::uint32_t least, std::uint32_t most) {
    return least + static_cast<std::uint32_t>(below(most - least + 1));
  }
  double unit() { return static_cast<double>(engine_() >> 11) * 0x1p-53; }
  bool chance(double probability) { return probability > 0 && unit() < probability; }

  Duration up_to(Duration most) { return most == Duration{} ? most : scaled(most, unit()); }
  /// Each order of magnitude is as likely as the next.
  Duration between(Duration least, Duration most) {
    return scaled(least, std::pow(seconds(most) / seconds(least), unit()));
  }
  Duration exponential(Duration mean) { return scaled(mean, -std::log(1 - unit())); }

  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }
  template <class List>
  auto& pick(List& list) {
    return list[below(list.size())];
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace dorami::sim
