#include "coordinator/core/key_limits.hpp"

#include <algorithm>

#include "coordinator/core/attempts.hpp"
#include "coordinator/core/queues.hpp"

namespace dorami::core {
namespace {

void find_strictest(Key& key) {
  key.limit = unlimited;
  key.interval = {};
  for (const KeyQueue* queue : key.queues) {
    const stored::Summary& summary = queue->step->job->summary;
    const StepSpec& spec = *queue->step->spec;
    if (const auto limit = summary.key_limit.value_or(spec.key_limit.value_or(0)); limit > 0) {
      key.limit = std::min(key.limit, limit);
    }
    key.interval = std::max(key.interval, summary.key_interval.value_or(spec.key_interval.value_or(Duration{})));
  }
}

/// When the next task may start at a worker, as far as its rate goes.
TimePoint next_start(const Key& key) {
  return key.is_paced() && key.last_start ? *key.last_start + key.interval : TimePoint::min();
}

/// A task is offered in time to arrive at the nearest worker.
TimePoint next_send(const KeyQueue& queue) {
  const Key& key = *queue.key;
  const auto& members = queue.step->lane->pool->members;
  return std::max(members.empty() ? next_start(key) : earliest_send(key, **members.begin()), key.held_until);
}

void set_offer(State& state, KeyQueue& queue, std::uint64_t offered) {
  Step& step = *queue.step;
  const TaskIndex from = offered > 0 ? queue.tasks.front().first : 0;
  if (offered == queue.offered && from == queue.offered_from) return;
  if (queue.offered > 0) step.offers.erase(queue.offered_from);
  if (offered > 0) step.offers.emplace(from, &queue);
  step.offered += offered - queue.offered;
  queue.offered = offered;
  queue.offered_from = from;
  requeue(state, step);
}

void set_review(State& state, Key& key, TimePoint at) {
  if (key.review_at == at) return;
  if (key.review_at != never) state.key_reviews.erase({key.review_at, &key});
  key.review_at = at;
  if (at != never) state.key_reviews.emplace(at, &key);
}

void note_start(Key& key, TimePoint at) { key.last_start = std::max(key.last_start.value_or(at), at); }

}  // namespace

Key& key_named(State& state, std::string name) {
  name.resize(std::min<std::size_t>(name.size(), limits::key));
  auto& [stored_name, key] = *state.keys.try_emplace(std::move(name)).first;
  key.name = &stored_name;
  return key;
}

KeyQueue& queue_of(State& state, Step& step, Key& key) {
  const auto [entry, is_new] = step.queues.try_emplace(&key, KeyQueue{&step, &key});
  if (is_new) {
    key.queues.push_back(&entry->second);
    // Starts are not stored, so any key of the job may have had one just before the restart.
    if (step.job->inherited && state.recovered_at) note_start(key, *state.recovered_at);
  }
  return entry->second;
}

KeyQueue* queue_with(State& state, Step& step, TaskIndex index, const std::string& key) {
  const auto known = state.keys.find(key);
  const auto queue = step.queues.find(known == state.keys.end() ? nullptr : &known->second);
  return queue != step.queues.end() && queue->second.tasks.contains(index) ? &queue->second : nullptr;
}

void add_to_queue(KeyQueue& queue, Interval tasks) {
  queue.tasks.add(tasks);
  queue.step->queued += tasks.count;
}

void remove_from_queue(KeyQueue& queue, TaskIndex index) {
  queue.tasks.remove({index, 1});
  --queue.step->queued;
}

void review_key(State& state, Key& key) {
  if (!key.queues.empty()) find_strictest(key);
  std::uint64_t room = key.limit - std::min(key.limit, key.in_flight);
  if (key.is_paced()) room = key.unconfirmed > 0 ? 0 : std::min<std::uint64_t>(room, 1);
  TimePoint review_at = never;
  for (KeyQueue* queue : key.queues) {
    const TimePoint at = next_send(*queue);
    const std::uint64_t ready = std::min(room, queue->tasks.size());
    if (ready > 0 && at > state.now) review_at = std::min(review_at, at);
    set_offer(state, *queue, at > state.now ? 0 : ready);
  }
  if (key.in_flight > 0) return set_review(state, key, review_at);

  // An empty queue keeps its step's limits in force until the key is at rest.
  const TimePoint rests_at = std::max(key.held_until, next_start(key));
  if (rests_at > state.now) return set_review(state, key, std::min(review_at, rests_at));
  const auto emptied = std::erase_if(key.queues, [&](const KeyQueue* queue) {
    if (!queue->tasks.empty()) return false;
    Step& step = *queue->step;
    step.queues.erase(&key);
    // It may have been reading no further because of its many keys.
    if (!step.unread.empty()) requeue(state, step);
    return true;
  });
  if (emptied > 0 && !key.queues.empty()) return review_key(state, key);
  set_review(state, key, review_at);
  if (key.queues.empty()) state.keys.erase(state.keys.find(*key.name));
}

KeyHold hold_on(const State& state, const KeyQueue& queue) {
  const Key& key = *queue.key;
  if (queue.offered > 0) return KeyHold::none;
  if (key.held_until > state.now) return KeyHold::asked;
  return key.in_flight >= key.limit ? KeyHold::limit : key.is_paced() ? KeyHold::rate : KeyHold::none;
}

void review_due_keys(State& state) {
  auto& reviews = state.key_reviews;
  for (int budget = 8192; budget > 0 && !reviews.empty() && reviews.begin()->first <= state.now; --budget) {
    review_key(state, *reviews.begin()->second);
  }
}

void lift_holds(const Step& step) {
  for (const auto& [key, queue] : step.queues) queue.key->held_until = TimePoint::min();
}

void review_keys(State& state, const Step& step) {
  std::vector<Key*> keys;
  keys.reserve(step.queues.size());
  for (const auto& [key, queue] : step.queues) keys.push_back(queue.key);
  for (Key* key : keys) review_key(state, *key);
}

void leave_keys(State& state, Step& step) {
  step.offers.clear();
  step.offered = step.queued = 0;
  for (auto& [name, queue] : std::exchange(step.queues, {})) {
    std::erase(queue.key->queues, &queue);
    review_key(state, *queue.key);
  }
}

void assume_recent_starts(State& state) {
  state.recovered_at = state.now;
  for (auto& [name, key] : state.keys) note_start(key, state.now);
}

TimePoint earliest_send(const Key& key, const Worker& worker) {
  const TimePoint start = next_start(key);
  return start == TimePoint::min() ? start : start - worker.link_estimate.least_one_way();
}

void occupy_key(State& state, const Worker& worker, Flight& flight) {
  Key& key = *flight.key;
  ++key.in_flight;
  note_start(key, state.now + worker.rtt / 2);
  // Waiting for the report costs nothing while it comes within the interval. Otherwise it is worth its cost only when
  // the task first needs its files, its handler or a commit.
  flight.unconfirmed = key.is_paced() && (key.interval >= worker.rtt || !flight.step->warm_on.contains(worker.id) ||
                                          flight.step->spec->on_lost == OnLost::fail);
  key.unconfirmed += flight.unconfirmed ? 1 : 0;
  review_key(state, key);
}

void confirm_start(State& state, const Worker& worker, Flight& flight, Duration ago) {
  if (flight.key == nullptr) return;
  note_start(*flight.key, state.now - ago);
  if (std::exchange(flight.unconfirmed, false)) {
    --flight.key->unconfirmed;
    if (flight.step != nullptr) flight.step->warm_on.insert(worker.id);
  }
  if (flight.key->is_paced()) review_key(state, *flight.key);
}

void vacate_key(State& state, const Flight& flight) {
  if (flight.key == nullptr) return;
  --flight.key->in_flight;
  flight.key->unconfirmed -= flight.unconfirmed ? 1 : 0;
  review_key(state, *flight.key);
}

void hold_key(State& state, Key& key, TimePoint until) {
  key.held_until = std::max(key.held_until, until);
  for (Worker* worker : state.fleet.with_queue()) {
    recall(state, *worker, [&](const Flight& flight) { return flight.key == &key; });
  }
  review_key(state, key);
}

}  // namespace dorami::core
