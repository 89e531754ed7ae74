#include <fmt/core.h>

#include <cstdlib>
#include <string>

#include "common/text.hpp"
#include "tests/sim/harness/chaos.hpp"
#include "tests/support/catch.hpp"

namespace dorami::sim {
namespace {

struct Seeds {
  std::uint64_t first = 1;
  std::uint64_t last = 300;
};

/// DORAMI_SIM_SEEDS is one seed, or "first..last".
Seeds chosen_seeds() {
  const char* variable = std::getenv("DORAMI_SIM_SEEDS");
  if (variable == nullptr) return {};
  const std::string_view text = variable;
  const std::size_t dots = text.find("..");
  const auto first = parse_integer<std::uint64_t>(text.substr(0, dots));
  const auto last = dots == std::string_view::npos ? first : parse_integer<std::uint64_t>(text.substr(dots + 2));
  if (!first || !last || *last < *first) FAIL("DORAMI_SIM_SEEDS must be a number or first..last, not " << text);
  return {*first, *last};
}

TEST_CASE("every promise holds under random faults", "[seeds]") {
  const Seeds seeds = chosen_seeds();
  const bool tracing = std::getenv("DORAMI_SIM_TRACE") != nullptr;
  std::string failures;
  for (std::uint64_t seed = seeds.first, failed = 0; seed <= seeds.last && failed < 10; ++seed) {
    try {
      run_seed(seed, tracing);
    } catch (const std::exception& error) {
      ++failed;
      failures +=
          fmt::format("seed {0} broke: {1}\n  replay: DORAMI_SIM_SEEDS={0} DORAMI_SIM_TRACE=1 test_sim '[seeds]'\n",
                      seed, error.what());
    }
  }
  INFO(failures);
  CHECK(failures.empty());
}

TEST_CASE("seeds that reach rare states keep every promise") {
  // A failed spool; a step's limit under a key; a rate across a restart; a rate when the nearest worker changes.
  for (const std::uint64_t seed : {7447U, 14290U, 27876U, 42045U, 68173U}) CHECK_NOTHROW(run_seed(seed));
}

TEST_CASE("a seed replays exactly") {
  CHECK(run_seed(7) == run_seed(7));
  CHECK(run_seed(7) != run_seed(8));
}

}  // namespace
}  // namespace dorami::sim
