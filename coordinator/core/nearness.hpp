#pragma once
#include "coordinator/core/state.hpp"

/// Which workers are close to the targets of `near`.
namespace dorami::core {

/// Has workers time the targets that are in use, and makes the closest the members of those pools. Returns when to call
/// it again.
TimePoint survey_targets(State& state);
void on_probed(State& state, Worker& worker, wire::Probed probed);

}  // namespace dorami::core
