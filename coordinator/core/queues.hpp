#pragma once
#include <cstdint>

#include "coordinator/core/state.hpp"

/// Who is served next: by priority, then fair share, then age; and within a job, by the critical path.
namespace dorami::core {

/// Puts a new job's steps in their lanes.
void enter_queues(State& state, Job& job);
void leave_queues(Job& job);
/// Call after any change to what a step may send. It covers the step's job too.
void requeue(State& state, Step& step);
void requeue(State& state, Job& job);
void set_path(Step& step, Duration path);
/// Moves up the jobs that have gained a level by waiting.
void age_queues(State& state);

/// One level for each minute since the job last had a task sent or ended, against starvation.
std::int32_t boost_of(const State& state, const Job& job);
/// The work that waits in the lane of a ready step, in tasks of that step.
std::uint64_t backlog_for(const Step& step);
/// How many more tasks may be sent under a job's limit, a step's, and both.
std::uint64_t room_of(const State& state, const Job& job);
std::uint64_t room_of(const State& state, const Step& step);
std::uint64_t room_under_limits(const State& state, const Step& step);

}  // namespace dorami::core
