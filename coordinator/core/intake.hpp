#pragma once
#include <string>
#include <vector>

#include "coordinator/core/state.hpp"

/// How tasks come to wait. Inputs stay in the store, so for `dedup` and `key` the core asks to see them, some way ahead
/// of what it sends. After `retry` it asks for histories in the same way.
namespace dorami::core {

[[nodiscard]] bool wants_inputs(const Step& step);
/// Asks for a bounded number of inputs. Returns when to call it again.
TimePoint request_inputs(State& state);
void take_inputs(State& state, const InputRequest& request, const std::vector<std::string>& inputs);
void take_histories(State& state, TaskId request, stored::Histories histories);

/// These tasks wait once the next commit is done. Were one sent before, a restart could give its index or its value to
/// another.
void admit_after_commit(State& state, Step& step, Interval tasks);
void admit(State& state, const AdmitTasks& admission);

}  // namespace dorami::core
