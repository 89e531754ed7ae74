#include "worker/executor/waiting_queue.hpp"

#include <algorithm>
#include <limits>

namespace dorami::exec {

bool fits(const Resources& needed, const Resources& free) {
  return std::ranges::all_of(needed, [&](const auto& need) {
    const auto have = free.find(need.first);
    return need.second <= (have == free.end() ? 0 : have->second);
  });
}

bool WaitingQueue::overlaps(Fence first, std::uint32_t count) const {
  const auto run = runs_.lower_bound(first);
  return run != runs_.end() && run->second.first < first + count;
}

void WaitingQueue::add(wire::Assign assign, std::shared_ptr<const wire::StepOrder> order, TimePoint now) {
  const auto delivery = std::make_shared<Delivery>(Delivery{std::move(assign), std::move(order), now, ++deliveries_});
  const wire::Assign& run = delivery->assign;
  // It takes over the time of arrival of the first run that has a shorter path, and the path breaks the tie.
  const Place place = place_of(*delivery, Fence{std::numeric_limits<std::uint64_t>::max()});
  const std::set<Place>& siblings = jobs_[run.first.job].runs;
  if (const auto shorter = siblings.upper_bound(place); shorter != siblings.end() && shorter->level == place.level) {
    const Delivery& overtaken = *runs_.at(shorter->last).delivery;
    delivery->arrived = overtaken.arrived;
    delivery->serial = overtaken.serial;
  }
  if (is_closed(run)) {
    ClosedKey& key = closed_.at(*run.key);
    key.interval = run.key_interval.value_or(0s);
    set_opening(*run.key, key);
  }
  size_ += run.count;
  insert({delivery, run.fence, {as_if_arrived(*delivery), delivery->serial, -run.path, run.fence + (run.count - 1)}});
}

std::optional<WaitingQueue::Front> WaitingQueue::front(const Resources& free) {
  for (;;) {
    const Rank* best = nullptr;
    for (const auto& [needed, ranks] : lanes_) {
      if ((best == nullptr || *ranks.begin() < *best) && fits(needed, free)) best = &*ranks.begin();
    }
    if (best == nullptr) return std::nullopt;
    if (const auto found = offer(best->last)) return found;
  }
}

std::optional<WaitingQueue::Front> WaitingQueue::front_of(const wire::StepOrder& step, const Resources& free) {
  while (fits(step.spec.resources, free)) {
    const auto lane = step_lanes_.find({step.job, step.step});
    if (lane == step_lanes_.end()) break;
    if (const auto found = offer(lane->second.begin()->last)) return found;
  }
  return std::nullopt;
}

std::optional<WaitingQueue::Front> WaitingQueue::offer(Fence last) {
  Run& run = runs_.at(last);
  const wire::Assign& assign = run.delivery->assign;
  if (!is_closed(assign)) return Front{assign.first.job, assign.first.step, assign.priority + assign.boost, last};
  leave_lanes(run);
  run.deferred = true;
  closed_.at(*assign.key).deferred.push_back(last);
  return std::nullopt;
}

Assignment WaitingQueue::take(const Front& front) {
  const auto run = runs_.find(front.run);
  Assignment next = assignment(run->second, run->second.first);
  drop_front(run);
  return next;
}

std::optional<Assignment> WaitingQueue::remove(Fence fence) {
  const auto run = runs_.lower_bound(fence);
  if (run == runs_.end() || fence < run->second.first) return std::nullopt;
  if (run->second.first < fence) {
    Run before = run->second;
    before.rank.last = Fence{number(fence) - 1};
    insert(std::move(before));
    run->second.first = fence;
  }
  return take({.run = run->first});
}

std::vector<Assignment> WaitingQueue::remove_job(JobId job) {
  set_held(job, true);
  std::vector<Assignment> removed;
  for (const Place& place : jobs_.at(job).runs) {
    const Run& run = runs_.at(place.last);
    for (Fence fence = run.first; fence <= place.last; fence = fence + 1) removed.push_back(assignment(run, fence));
    runs_.erase(place.last);
  }
  jobs_.erase(job);
  size_ -= removed.size();
  return removed;
}

std::vector<Assignment> WaitingQueue::clear() {
  std::vector<Assignment> removed;
  for (const auto& [last, run] : runs_) {
    for (Fence fence = run.first; fence <= last; fence = fence + 1) removed.push_back(assignment(run, fence));
    jobs_.at(run.delivery->order->job).runs.clear();
  }
  runs_.clear();
  lanes_.clear();
  step_lanes_.clear();
  size_ = 0;
  return removed;
}

void WaitingQueue::set_held(JobId job, bool held) {
  JobRuns& entry = jobs_[job];
  if (std::exchange(entry.held, held) == held) return;
  for (const Place& place : entry.runs) held ? leave_lanes(runs_.at(place.last)) : enter_lanes(runs_.at(place.last));
}

void WaitingQueue::reprioritise(JobId job, std::int32_t priority) {
  const auto entry = jobs_.find(job);
  if (entry == jobs_.end()) return;
  const bool held = entry->second.held;
  set_held(job, true);
  for (const Place& place : entry->second.runs) {
    Run& run = runs_.at(place.last);
    run.delivery->assign.priority = priority + run.delivery->order->spec.priority;
    run.rank.as_if_arrived = as_if_arrived(*run.delivery);
  }
  set_held(job, held);
}

void WaitingQueue::close_key(const wire::Assign& run, TimePoint start) {
  if (!run.key || !run.key_interval) return;
  const auto entry = closed_.try_emplace(*run.key, ClosedKey{.interval = *run.key_interval}).first;
  entry->second.start = start;
  set_opening(entry->first, entry->second);
}

void WaitingQueue::set_opening(const std::string& name, ClosedKey& key) {
  openings_.erase({key.until, name});
  key.until = key.start == never ? never : key.start + key.interval;
  openings_.emplace(key.until, name);
}

bool WaitingQueue::is_closed(const wire::Assign& run) const { return run.key && closed_.contains(*run.key); }

void WaitingQueue::open_keys(TimePoint now) {
  while (next_opening() <= now) {
    const auto key = closed_.extract(openings_.begin()->second);
    openings_.erase(openings_.begin());
    for (const Fence last : key.mapped().deferred) {
      const auto run = runs_.find(last);
      if (run == runs_.end() || !std::exchange(run->second.deferred, false)) continue;
      if (!jobs_.at(run->second.delivery->order->job).held) enter_lanes(run->second);
    }
  }
}

TimePoint WaitingQueue::as_if_arrived(const Delivery& delivery) {
  return delivery.arrived - std::chrono::minutes(std::int64_t{delivery.assign.priority} + delivery.assign.boost);
}

WaitingQueue::Place WaitingQueue::place_of(const Delivery& delivery, Fence last) {
  return {std::int64_t{delivery.order->spec.priority} + delivery.assign.boost, -delivery.assign.path, last};
}

Assignment WaitingQueue::assignment(const Run& run, Fence fence) {
  wire::Assign& assign = run.delivery->assign;
  const std::uint64_t place = number(fence) - number(assign.fence);
  Assignment next{fence, assign.first, {}, run.delivery->order, {run.delivery, &assign}};
  next.task.index += place;
  if (place < assign.inputs.size()) next.input = std::move(assign.inputs[place]);
  return next;
}

void WaitingQueue::insert(Run run) {
  const Fence last = run.rank.last;
  JobRuns& job = jobs_[run.delivery->order->job];
  job.runs.insert(place_of(*run.delivery, last));
  if (!job.held) enter_lanes(run);
  runs_.emplace(last, std::move(run));
}

void WaitingQueue::drop_front(Runs::iterator run) {
  --size_;
  if (run->second.first < run->first) {
    run->second.first = run->second.first + 1;
    return;
  }
  JobRuns& job = jobs_.at(run->second.delivery->order->job);
  job.runs.erase(place_of(*run->second.delivery, run->first));
  if (!job.held) leave_lanes(run->second);
  runs_.erase(run);
}

void WaitingQueue::enter_lanes(const Run& run) {
  if (run.deferred) return;
  const wire::StepOrder& order = *run.delivery->order;
  lanes_[order.spec.resources].insert(run.rank);
  step_lanes_[{order.job, order.step}].insert(run.rank);
}

void WaitingQueue::leave_lanes(const Run& run) {
  if (run.deferred) return;
  const auto leave = [&](auto& lanes, const auto& name) {
    const auto lane = lanes.find(name);
    lane->second.erase(run.rank);
    if (lane->second.empty()) lanes.erase(lane);
  };
  const wire::StepOrder& order = *run.delivery->order;
  leave(lanes_, order.spec.resources);
  leave(step_lanes_, StepId{order.job, order.step});
}

}  // namespace dorami::exec
