#pragma once
#include <string>

#include "tests/support/catch.hpp"

using Catch::Matchers::StartsWith;

/// The two versions of Catch2 name this matcher differently.
inline auto Says(const std::string& part) {
#if CATCH_VERSION_MAJOR >= 3
  return Catch::Matchers::ContainsSubstring(part);
#else
  return Catch::Matchers::Contains(part);
#endif
}
