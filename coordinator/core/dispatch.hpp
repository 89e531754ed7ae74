#pragma once
#include "coordinator/core/state.hpp"

namespace dorami::core {

/// One bounded pass that sends the tasks that are due. Returns when another could send more with no event between.
TimePoint dispatch(State& state);

/// Takes back unstarted tasks that would finish sooner elsewhere. They are placed again once their worker confirms.
/// Returns when to look again.
TimePoint rebalance(State& state);

}  // namespace dorami::core
