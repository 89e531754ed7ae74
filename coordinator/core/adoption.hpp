#pragma once
#include <vector>

#include "coordinator/core/state.hpp"

namespace dorami::core {

/// Squares what a returning worker holds with what it is believed to hold. Call it before its presence changes.
wire::Welcome adopt_attempts(State& state, Worker& worker, const std::vector<wire::Held>& held,
                             const std::vector<JobId>& jobs);

}  // namespace dorami::core
