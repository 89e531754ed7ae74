#pragma once
#include <optional>
#include <string>
#include <vector>

#include "coordinator/store/store.hpp"
#include "serialization/keys.hpp"

/// What the store holds of schedules.
///
/// A schedule's job is kept as a model: a definition, inputs and a bundle under a job id that has no summary. Each run
/// gets a copy of the inputs, since it may add to them, and borrows the bundle. The model goes when the schedule and
/// every run have let go of it.
namespace dorami {

namespace stored {

struct Schedule {
  std::string name;
  ScheduleSpec spec;
  JobId model{};
  /// Of the request that made it.
  std::string body_sha256;
  bool paused = false;
  /// Each firing up to here has run, is `waiting` or was passed over. It never goes back, even if the calendar does.
  WallTime decided_until;
  /// Oldest first.
  std::vector<WallTime> waiting;
  std::optional<WallTime> last_at;
  std::optional<JobId> last_job;
};
DORAMI_FIELDS(Schedule, name, spec, model, body_sha256, paused, decided_until, waiting, last_at, last_job)

}  // namespace stored

namespace keys {

inline std::string schedule(std::string_view name = {}) { return "S" + std::string(name); }

}  // namespace keys

/// The job id under which a job's bundle is stored.
JobId bundle_owner(Reader& reader, JobId job);

/// `holder` is a run, or for the schedule the model itself.
void hold_model(Batch& batch, JobId model, JobId holder);
/// Leaves the model as a draft that has expired, which is to be erased unless it `is_held`.
void release_model(Batch& batch, JobId model, JobId holder);
bool is_held(Reader& reader, JobId model);

/// Copies about `budget` bytes of a model's inputs, from number `first` on. Returns where to go on, if any are left.
std::optional<std::uint64_t> copy_inputs(Reader& reader, Batch& batch, JobId model, JobId run, std::uint64_t first,
                                         std::uint64_t budget);

}  // namespace dorami
