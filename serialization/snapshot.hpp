#pragma once
#include <map>
#include <utility>
#include <vector>

#include "serialization/records.hpp"

namespace dorami::stored {

/// The records that it takes to run a job.
struct Job {
  Definition definition;
  Summary summary;
  /// By step and page.
  std::map<std::pair<StepIndex, std::uint64_t>, Outcomes> outcomes;
  std::map<std::pair<StepIndex, TaskIndex>, History> histories;
  std::map<StepIndex, StepRecord> steps;
  /// As in keys::seen.
  std::map<StepIndex, std::string> seen;
};

/// The histories that one step's tasks have, from some index on.
struct Histories {
  std::vector<std::pair<TaskIndex, History>> items;
  /// The first that is left out.
  std::optional<TaskIndex> next;
};

/// What a coordinator starts from. Jobs that have ended are not in it.
struct Snapshot {
  Counters counters;
  std::vector<Member> members;
  std::vector<Job> jobs;
};

}  // namespace dorami::stored
