#pragma once
#include <optional>
#include <vector>

#include "coordinator/core/state.hpp"

/// Puts into words what holds tasks back. Each reason is the answer of the function that the scheduler itself asks.
namespace dorami::core {

/// What stops every task of the job.
std::optional<Reason> why_job_is_held(const State& state, const Job& job);
/// Its needs or its delay.
std::optional<Reason> why_not_released(const State& state, const Step& step);
std::optional<Reason> why_backing_off(const State& state, const Task& task);
std::optional<Reason> why_key_holds(const State& state, const KeyQueue& queue);
std::optional<Reason> why_limited(const State& state, const Step& step);
std::optional<Reason> why_no_worker(const State& state, const Pool& pool);
/// The other jobs and steps that go before this one.
std::vector<Reason> who_is_ahead(const State& state, const Step& step);
/// What placement answers now.
Reason why_not_placed(const Need& need);

/// For a job's status: a line that stays the same while its cause does, and is cheap to find.
std::optional<std::string> why_job_waits(const State& state, const Job& job);

/// "1 task", "2 tasks".
std::string count_of(std::uint64_t count, std::string_view noun);
/// "350ms", "3.9s", "1m12s".
std::string roughly(Duration span);

}  // namespace dorami::core
