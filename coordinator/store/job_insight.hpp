#pragma once
#include <map>
#include <optional>

#include "common/insights.hpp"
#include "coordinator/store/job_history.hpp"

/// A job's steps and attempts, as committed. Each page is bounded, as JobHistory's are. These throw Error.
namespace dorami {

struct StepQuery {
  std::uint64_t first = 0;
  std::uint64_t limit = 1000;
  /// How many tasks run now, which the store does not know.
  std::map<StepIndex, std::uint64_t> running;
};
StepList read_steps(Reader& reader, JobHistory& history, JobId job, const StepQuery& query);

struct AttemptQuery {
  /// An entry of the job's feed.
  std::optional<std::uint64_t> after;
  /// Instead: only so many of the latest.
  std::optional<std::uint64_t> last;
  WallTime now;
};
AttemptPage read_attempts(Reader& reader, JobHistory& history, JobId job, const AttemptQuery& query);

}  // namespace dorami
