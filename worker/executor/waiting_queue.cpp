#include "worker/executor/waiting_queue.hpp"

#include <algorithm>

namespace dorami::exec {
namespace {

bool fits(const Resources& needed, const Resources& free) {
  return std::ranges::all_of(needed, [&](const auto& need) {
    const auto have = free.find(need.first);
    return need.second <= (have == free.end() ? 0 : have->second);
  });
}

}  // namespace

bool WaitingQueue::overlaps(Fence first, std::uint32_t count) const {
  const auto run = runs_.lower_bound(first);
  return run != runs_.end() && run->second.first < first + count;
}

void WaitingQueue::add(wire::Assign assign, std::shared_ptr<const wire::StepOrder> order, TimePoint now) {
  const auto delivery = std::make_shared<Delivery>(Delivery{std::move(assign), std::move(order), now, ++deliveries_});
  const wire::Assign& run = delivery->assign;
  size_ += run.count;
  insert(
      {delivery, run.fence, {as_if_arrived(*delivery, run.priority), delivery->serial, run.fence + (run.count - 1)}});
}

std::optional<Assignment> WaitingQueue::pop(const Resources& free) {
  const Rank* best = nullptr;
  for (const auto& [needed, ranks] : lanes_) {
    if ((best == nullptr || *ranks.begin() < *best) && fits(needed, free)) best = &*ranks.begin();
  }
  if (best == nullptr) return std::nullopt;
  const auto run = runs_.find(best->last);
  Assignment next = assignment(run->second, run->second.first);
  drop_front(run);
  return next;
}

bool WaitingQueue::remove(Fence fence) {
  const auto run = runs_.lower_bound(fence);
  if (run == runs_.end() || fence < run->second.first) return false;
  if (run->second.first < fence) {
    Run before = run->second;
    before.rank.last = Fence{number(fence) - 1};
    insert(std::move(before));
    run->second.first = fence;
  }
  drop_front(run);
  return true;
}

std::vector<Assignment> WaitingQueue::remove_job(JobId job) {
  set_held(job, true);
  std::vector<Assignment> removed;
  for (const Fence last : jobs_.at(job).runs) {
    const Run& run = runs_.at(last);
    for (Fence fence = run.first; fence <= last; fence = fence + 1) removed.push_back(assignment(run, fence));
    runs_.erase(last);
  }
  jobs_.erase(job);
  size_ -= removed.size();
  return removed;
}

std::vector<Fence> WaitingQueue::clear() {
  std::vector<Fence> fences;
  for (const auto& [last, run] : runs_) {
    for (Fence fence = run.first; fence <= last; fence = fence + 1) fences.push_back(fence);
    jobs_.at(run.delivery->order->job).runs.clear();
  }
  runs_.clear();
  lanes_.clear();
  size_ = 0;
  return fences;
}

void WaitingQueue::set_held(JobId job, bool held) {
  JobRuns& entry = jobs_[job];
  if (std::exchange(entry.held, held) == held) return;
  for (const Fence last : entry.runs) held ? leave_lane(runs_.at(last)) : enter_lane(runs_.at(last));
}

void WaitingQueue::reprioritise(JobId job, std::int32_t priority) {
  const auto entry = jobs_.find(job);
  if (entry == jobs_.end()) return;
  const bool held = entry->second.held;
  set_held(job, true);
  for (const Fence last : entry->second.runs) {
    Run& run = runs_.at(last);
    run.rank.as_if_arrived = as_if_arrived(*run.delivery, std::int64_t{priority} + run.delivery->order->spec.priority);
  }
  set_held(job, held);
}

TimePoint WaitingQueue::as_if_arrived(const Delivery& delivery, std::int64_t priority) {
  return delivery.arrived - std::chrono::minutes(priority + delivery.assign.boost);
}

Assignment WaitingQueue::assignment(const Run& run, Fence fence) {
  wire::Assign& assign = run.delivery->assign;
  const std::uint64_t place = number(fence) - number(assign.fence);
  Assignment next{fence, assign.first, assign.attempt, run.delivery->order};
  next.task.index += place;
  if (place < assign.inputs.size()) next.input = std::move(assign.inputs[place]);
  if (assign.checkpoint) next.checkpoint = std::move(*assign.checkpoint);
  next.kept_output = assign.kept_output;
  return next;
}

void WaitingQueue::insert(Run run) {
  const Fence last = run.rank.last;
  JobRuns& job = jobs_[run.delivery->order->job];
  job.runs.insert(last);
  if (!job.held) enter_lane(run);
  runs_.emplace(last, std::move(run));
}

void WaitingQueue::drop_front(Runs::iterator run) {
  --size_;
  if (run->second.first < run->first) {
    run->second.first = run->second.first + 1;
    return;
  }
  JobRuns& job = jobs_.at(run->second.delivery->order->job);
  job.runs.erase(run->first);
  if (!job.held) leave_lane(run->second);
  runs_.erase(run);
}

void WaitingQueue::enter_lane(const Run& run) { lanes_[run.delivery->order->spec.resources].insert(run.rank); }

void WaitingQueue::leave_lane(const Run& run) {
  const auto lane = lanes_.find(run.delivery->order->spec.resources);
  lane->second.erase(run.rank);
  if (lane->second.empty()) lanes_.erase(lane);
}

}  // namespace dorami::exec
