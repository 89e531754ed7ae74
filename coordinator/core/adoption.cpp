#include "coordinator/core/adoption.hpp"

#include <algorithm>

#include "coordinator/core/attempts.hpp"
#include "coordinator/core/key_limits.hpp"
#include "coordinator/core/queues.hpp"

namespace dorami::core {
namespace {

/// The step of an attempt that may go on, or null. Dispatch is not committed, so the store can't say which attempts
/// exist. It says instead, by three floors, which ones can't be valid.
Step* step_to_adopt(State& state, const Worker& worker, const wire::Held& held) {
  Job* job = state.live_job(held.task.job);
  if (job == nullptr || held.task.step >= job->steps.size() || held.attempt == 0) return nullptr;
  Step& step = job->steps[held.task.step];
  const KeyQueue* queue = held.key ? queue_with(state, step, held.task.index, *held.key) : nullptr;
  if (step.phase != Phase::open || (queue == nullptr && !step.is_waiting(held.task.index))) return nullptr;
  if (held.fence < worker.member.floor || held.fence < job->summary.floor || held.fence >= state.next_fence) {
    return nullptr;
  }
  const Task* task = step.find(held.task.index);
  const bool is_holder = task != nullptr && task->history.holder == held.fence;
  if (task != nullptr && held.fence < task->history.floor && !is_holder) return nullptr;
  if (worker.presence != Presence::lost) return &step;
  // A task that waits may have had a later attempt meanwhile, which was lost before it was known to run.
  if (!is_holder && step.last_fence >= worker.lost_at) return nullptr;
  // Its place under a limit may have gone to another task.
  if (const auto key = held.key ? state.keys.find(*held.key) : state.keys.end(); key != state.keys.end()) {
    if (key->second.in_flight >= key->second.limit) return nullptr;
  }
  return room_under_limits(state, step) > 0 ? &step : nullptr;
}

void take_over(State& state, Worker& worker, const wire::Held& held) {
  const TimePoint started_at = state.now - std::max(held.age, Duration{});
  const Flight flight{.fence = held.fence,
                      .task = held.task,
                      .step = step_to_adopt(state, worker, held),
                      .attempt = held.attempt,
                      .sent_at = started_at,
                      .started_at = started_at,
                      .started = true};
  worker.add(flight);
  if (flight.step == nullptr) return add_stray(state, flight);
  Step& step = *flight.step;
  if (KeyQueue* queue = held.key ? queue_with(state, step, held.task.index, *held.key) : nullptr) {
    remove_from_queue(*queue, held.task.index);
  } else {
    step.remove_waiting(held.task.index);
  }
  step.job->workers.insert(worker.id);
  if (worker.presence == Presence::lost) {
    // The worker's floor is about to rise past this attempt, so it has to be named.
    const Task* task = step.find(held.task.index);
    const bool was_blamed = task != nullptr && task->history.holder == held.fence && task->history.losses > 0;
    claim_task(state, worker, flight).losses -= was_blamed ? 1 : 0;
    write_history(state, step, held.task.index);
  }
  requeue(state, step);
}

void count_under_key(State& state, const Worker& worker, Flight& flight, const wire::Held& held) {
  if (!held.key || flight.key != nullptr) return;
  Key& key = key_named(state, *held.key);
  flight.key = &key;
  ++key.in_flight;
  if (flight.step != nullptr) queue_of(state, *flight.step, key);
  confirm_start(state, worker, flight, held.age);
  review_key(state, key);
}

}  // namespace

wire::Welcome adopt_attempts(State& state, Worker& worker, const std::vector<wire::Held>& held,
                             const std::vector<JobId>& jobs) {
  std::set<Fence> reported;
  for (const wire::Held& attempt : held) reported.insert(attempt.fence);
  std::vector<Fence> never_started;
  for (const Flights* flights : {&worker.running, &worker.queued}) {
    for (const auto& [fence, flight] : *flights) {
      if (!reported.contains(fence)) never_started.push_back(fence);
    }
  }
  for (const Fence fence : never_started) give_back(state, worker, fence);

  wire::Welcome welcome{.worker_timeout = state.settings.worker_timeout};
  for (const wire::Held& attempt : held) {
    if (worker.find(attempt.fence) == nullptr) take_over(state, worker, attempt);
    start_attempt(state, worker, attempt.fence, attempt.age);
    Flight& flight = *worker.find(attempt.fence);
    flight.started_at = std::min(flight.started_at, state.now - attempt.age);
    count_under_key(state, worker, flight, attempt);
    if (flight.step == nullptr) welcome.dropped.push_back(attempt.fence);
  }
  for (const JobId id : jobs) {
    if (Job* job = state.live_job(id)) {
      job->workers.insert(worker.id);
    } else {
      welcome.forgotten.push_back(id);
    }
  }
  return welcome;
}

}  // namespace dorami::core
