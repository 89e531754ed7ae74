#pragma once
#include "coordinator/core/state.hpp"

/// Which steps of a job may run: `needs`, `when`, `delay`, and the critical path.
namespace dorami::core {

/// Works out the phases of a new job's steps from its tasks' outcomes. Phases are not stored.
void begin_workflow(State& state, Job& job);
/// Call after a task of `step` has ended. It opens or skips what follows.
void end_step_if_done(State& state, Step& step);
/// Call before tasks are added to a step that is not sealed.
void reopen(Step& step);
Duration delay_left(const State& state, const Step& step);
void release(State& state, const ReleaseStep& order);

}  // namespace dorami::core
