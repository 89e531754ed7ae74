#pragma once
#include <string>

#include "coordinator/core/state.hpp"

/// Limits and rates for each key, across the cluster. A task that waits for its key stays here, and holds no slot.
namespace dorami::core {

/// Made if there is none. It lasts until its next review finds it idle.
Key& key_named(State& state, std::string name);
/// Made if there is none. From then on the step's limits hold for that key.
KeyQueue& queue_of(State& state, Step& step, Key& key);
/// The queue in which a task waits, or null.
KeyQueue* queue_with(State& state, Step& step, TaskIndex index, const std::string& key);
void add_to_queue(KeyQueue& queue, Interval tasks);
void remove_from_queue(KeyQueue& queue, TaskIndex index);

/// Call after any change to a key or its queues. It may forget the key, or its empty queues.
void review_key(State& state, Key& key);
/// Reviews a bounded number of the keys whose time has come.
void review_due_keys(State& state);
/// Undoes `hold_key` for a step's keys. Review them afterwards.
void lift_holds(const Step& step);
/// Call when a step's limits have changed.
void review_keys(State& state, const Step& step);
/// Call when a step or its job has ended.
void leave_keys(State& state, Step& step);

/// What keeps a queue from offering a task: a task's `retry_after`, or its key's limit or rate.
enum class KeyHold : std::uint8_t { none, asked, limit, rate };
KeyHold hold_on(const State& state, const KeyQueue& queue);

/// Call when every worker from before the restart has reported or is given up.
void assume_recent_starts(State& state);
/// Before this, a task of that key would reach this worker too early for its rate.
TimePoint earliest_send(const Key& key, const Worker& worker);

/// Counts a flight that is about to be sent against its key, and forecasts its start.
void occupy_key(State& state, const Worker& worker, Flight& flight);
/// `ago` is how long before now it started at its worker.
void confirm_start(State& state, const Worker& worker, Flight& flight, Duration ago);
/// Call once for each flight that is over, or that never started.
void vacate_key(State& state, const Flight& flight);
/// Lets none of its tasks start until then.
void hold_key(State& state, Key& key, TimePoint until);

}  // namespace dorami::core
