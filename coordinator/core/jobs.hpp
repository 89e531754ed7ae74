#pragma once
#include <optional>
#include <string>

#include "coordinator/core/state.hpp"

/// The life of a job, and what users may do to one.
namespace dorami::core {

std::optional<Error> submit_job(State& state, JobId id, stored::Definition definition, std::string idempotency_key);
std::optional<Error> retry_job(State& state, stored::Job stored);
/// Takes up a job from before the restart. Call it once the stored workers are known.
void inherit_job(State& state, stored::Job stored);
/// Every worker from before the restart has reported or is given up, so the inherited jobs may send.
void end_recovery(State& state);

/// Call after a task of `step` has ended.
void end_job_if_done(State& state, Step& step);
/// Drops whatever of it is still in flight.
void end_job(State& state, Job& job, JobState outcome);

void pause_job(State& state, Job& job);
void resume_job(State& state, Job& job);
void change_job(State& state, Job& job, const JobChange& change);

}  // namespace dorami::core
