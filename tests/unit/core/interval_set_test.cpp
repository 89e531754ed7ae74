#include "coordinator/core/interval_set.hpp"

#include <set>

#include "tests/sim/harness/random.hpp"
#include "tests/support/catch.hpp"

namespace dorami::core {
namespace {

using Runs = std::vector<std::pair<std::uint64_t, std::uint64_t>>;

Runs runs_of(const std::set<std::uint64_t>& members) {
  Runs runs;
  for (const std::uint64_t member : members) {
    if (runs.empty() || runs.back().second != member) runs.emplace_back(member, member);
    ++runs.back().second;
  }
  return runs;
}

Runs runs_of(const IntervalSet& set) {
  Runs runs;
  for (const Interval span : set.intervals()) runs.emplace_back(span.first, span.end());
  return runs;
}

TEST_CASE("an IntervalSet holds what a std::set does, in the fewest runs") {
  constexpr std::uint64_t universe = 60;
  sim::Random random(GENERATE(1, 2, 3));
  IntervalSet set;
  std::set<std::uint64_t> model;
  for (int change = 0; change < 2000; ++change) {
    Interval span{random.below(universe), 1};
    const bool present = model.contains(span.first);
    while (span.end() < universe && model.contains(span.end()) == present && random.chance(0.7)) ++span.count;
    present ? set.remove(span) : set.add(span);
    for (std::uint64_t index = span.first; index < span.end(); ++index) {
      if (model.erase(index) == 0) model.insert(index);
    }

    const Runs runs = runs_of(model);
    REQUIRE(runs_of(set) == runs);
    REQUIRE(set.size() == model.size());
    const std::uint64_t probe = random.below(universe + 1);
    REQUIRE(set.contains(probe) == model.contains(probe));
    if (!set.empty()) REQUIRE(std::pair(set.front().first, set.front().end()) == runs.front());
  }
}

TEST_CASE("a list takes indexes in any order, once each, and stays in the fewest runs") {
  sim::Random random(GENERATE(1, 2, 3));
  std::vector<Interval> list;
  std::set<std::uint64_t> model;
  while (model.size() < 60) {
    const std::uint64_t index = random.below(60);
    if (model.insert(index).second) {
      add_index(list, index);
    } else {
      REQUIRE_THROWS_AS(add_index(list, index), std::logic_error);
    }
    Runs runs;
    for (const Interval span : list) runs.emplace_back(span.first, span.end());
    REQUIRE(runs == runs_of(model));
  }
}

TEST_CASE("an IntervalSet of a trillion tasks is as small as its gaps") {
  IntervalSet set;
  set.add({0, limits::tasks_per_step});
  set.remove({5, 1});
  CHECK(runs_of(set) == Runs{{0, 5}, {6, limits::tasks_per_step}});
}

TEST_CASE("an IntervalSet refuses to add a task twice, or to remove one that it lacks") {
  IntervalSet set;
  set.add({10, 10});
  CHECK_THROWS_AS(IntervalSet(set).add({19, 2}), std::logic_error);
  CHECK_THROWS_AS(IntervalSet(set).add({5, 6}), std::logic_error);
  CHECK_THROWS_AS(IntervalSet(set).remove({19, 2}), std::logic_error);
  CHECK_THROWS_AS(IntervalSet(set).remove({20, 1}), std::logic_error);
}

}  // namespace
}  // namespace dorami::core
