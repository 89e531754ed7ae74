#pragma once
#include <string>

#include "coordinator/core/state.hpp"

/// The life of an attempt, and what each ending means for its task.
namespace dorami::core {

/// As if it ended now.
stored::Timing timing_of(const State& state, const Flight& flight, Duration rtt);

/// Commits that this attempt is its task's only valid one. Returns the history, to change further before
/// `write_history`.
stored::History& claim_task(State& state, const Worker& worker, const Flight& flight);
void write_history(State& state, Step& step, TaskIndex index);

/// `ago` is how long before its report was sent.
void start_attempt(State& state, Worker& worker, Fence fence, Duration ago);
void finish_attempt(State& state, Worker& worker, wire::Finished report);
/// Fails a running attempt's task for good, and has its worker stop it.
void abort_attempt(State& state, Worker& worker, Flight& flight, std::string error);
void store_piece(State& state, const Flight& flight, wire::Piece piece);
/// It never started, so its task is not blamed.
void give_back(State& state, Worker& worker, Fence fence);
/// Its worker is gone. `flight` is on no worker any more.
void lose_attempt(State& state, const Flight& flight, const std::string& worker, const std::string& why);

/// Asks a worker for those of its unstarted attempts that `wanted` picks.
template <class Wanted>
void recall(State& state, Worker& worker, Wanted wanted) {
  wire::Recall message;
  for (auto& entry : worker.queued) {
    Flight& flight = entry.second;
    if (flight.is_leaving() || !wanted(flight)) continue;
    worker.amend(flight, [&] { flight.recalled = true; });
    message.fences.push_back(flight.fence);
  }
  if (message.fences.empty()) return;
  state.send(worker, std::move(message));
  state.fleet.mark_changed(worker);
}

/// Counts a flight with no step against its job.
void add_stray(State& state, const Flight& flight);
void release(State& state, const Release& parked);
/// Parks the waiting tasks whose stored backoff is not over. Call it only once workers have reported: by a calendar
/// that was set back, a backoff may seem to go on although its retry is running.
void resume_backoffs(State& state, Step& step);

}  // namespace dorami::core
