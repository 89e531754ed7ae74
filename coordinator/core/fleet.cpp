#include "coordinator/core/fleet.hpp"

#include <algorithm>

namespace dorami::core {
namespace {

/// Inputs that may be on their way to one worker, or waiting there.
constexpr std::uint64_t most_queued_bytes = 32 * MiB;

}  // namespace

Requirement Requirement::of(const StepSpec& step) {
  return {step.region, step.labels, step.resources, step.on_lost == OnLost::fail, step.near};
}

bool Requirement::is_met_by(const Worker& worker) const {
  const auto has_resource = [&](const auto& need) {
    const auto owned = worker.resources.find(need.first);
    return need.second <= (owned == worker.resources.end() ? 0 : owned->second);
  };
  return (region.empty() || region == worker.member.region) && std::ranges::includes(worker.labels, labels) &&
         std::ranges::all_of(resources, has_resource);
}

Worker& Fleet::add(stored::Member member) {
  Worker& worker = workers_[member.name];
  worker.id = WorkerId{++last_id_};
  worker.member = std::move(member);
  by_id_[worker.id] = &worker;
  return worker;
}

void Fleet::remove(Worker& worker) {
  unindex(worker);
  set_tick(worker, never);
  std::erase(changed_, &worker);
  by_id_.erase(worker.id);
  workers_.erase(workers_.find(worker.name()));
}

Worker* Fleet::find(WorkerId id) {
  const auto found = by_id_.find(id);
  return found == by_id_.end() ? nullptr : found->second;
}

Worker* Fleet::find(std::string_view name) {
  const auto found = workers_.find(name);
  return found == workers_.end() ? nullptr : &found->second;
}

Pool& Fleet::pool_for(const StepSpec& step) {
  const auto [entry, is_new] = pools_.try_emplace(Requirement::of(step));
  Pool& pool = entry->second;
  if (is_new) {
    pool.id = ++last_id_;
    pool.requirement = &entry->first;
    fill(pool);
  }
  return pool;
}

void Fleet::set_radius(Pool& pool, std::optional<Duration> radius) {
  for (Worker* worker : std::exchange(pool.members, {})) std::erase(worker->pools, &pool);
  pool.open.clear();
  pool.slots = 0;
  pool.radius = radius;
  fill(pool);
}

void Fleet::fill(Pool& pool) {
  for (auto& [name, worker] : workers_) {
    if (worker.indexed) enter(worker, pool);
  }
}

void Fleet::forget_idle_pools(TimePoint now) {
  std::erase_if(pools_, [&](const auto& entry) {
    const Pool& pool = entry.second;
    if (pool.lanes > 0 || pool.arrivals.busy_slots(now) > 1e-6) return false;
    for (Worker* worker : pool.members) std::erase(worker->pools, &pool);
    return true;
  });
}

void Fleet::enter(Worker& worker, Pool& pool) {
  if (!pool.requirement->is_met_by(worker)) return;
  if (const std::string& target = pool.requirement->near; !target.empty()) {
    const auto distance = worker.distance_to(target);
    if (!distance || !pool.radius || *distance > *pool.radius) return;
  }
  worker.pools.push_back(&pool);
  pool.members.insert(&worker);
  pool.slots += worker.slots;
  if (worker.open) pool.open.insert(&worker);
}

void Fleet::unindex(Worker& worker) {
  for (Pool* pool : std::exchange(worker.pools, {})) {
    pool->members.erase(&worker);
    pool->open.erase(&worker);
    pool->slots -= worker.slots;
  }
  worker.indexed = worker.open = false;
  set_has_queue(worker, false);
  reviews_.set(worker, never);
}

void Fleet::reindex(Worker& worker, TimePoint now) {
  const bool usable = worker.presence == Presence::linked && !worker.draining && worker.link_estimate.rtt();
  const Duration rtt = worker.link_estimate.rtt_at(now);
  if (usable && worker.indexed && std::chrono::abs(rtt - worker.rtt) <= 100us + worker.rtt / 100) return;
  unindex(worker);
  worker.rtt = rtt;
  if (!usable) return;
  worker.indexed = true;
  for (auto& [requirement, pool] : pools_) enter(worker, pool);
  mark_changed(worker);
}

void Fleet::mark_changed(Worker& worker) {
  if (!std::exchange(worker.changed, true)) changed_.push_back(&worker);
}

void Fleet::update_openness(Worker& worker, TimePoint now) {
  const bool full = worker.flights() >= limits::attempts_per_worker || worker.queued_bytes >= most_queued_bytes;
  const TimePoint ready_at = worker.forecast.ready_at();
  // It opens at half its depth and is filled to all of it, so that tiny tasks go in runs.
  const TimePoint due_at = full || ready_at == never
                               ? never
                               : std::max(ready_at - worker.margin() - worker.depth / 2, worker.doubts.rests_until());
  const bool open = due_at <= now;
  if (open != std::exchange(worker.open, open)) {
    for (Pool* pool : worker.pools) {
      if (open) {
        pool->open.insert(&worker);
      } else {
        pool->open.erase(&worker);
      }
    }
  }
  const TimePoint review_at = std::min(worker.forecast.stale_at(), open ? never : due_at);
  reviews_.set(worker, std::max(review_at, now + 500us));
  set_has_queue(worker, !worker.queued_at_level.empty());
}

void Fleet::set_has_queue(Worker& worker, bool has_queue) {
  if (has_queue == worker.place_in_queues.has_value()) return;
  if (has_queue) {
    worker.place_in_queues = with_queue_.size();
    with_queue_.push_back(&worker);
    return;
  }
  Worker* last = with_queue_.back();
  with_queue_[*worker.place_in_queues] = last;
  last->place_in_queues = worker.place_in_queues;
  with_queue_.pop_back();
  worker.place_in_queues.reset();
}

void Fleet::review(TimePoint now) {
  while (Worker* due = reviews_.pop(now)) {
    if (due->changed || due->forecast.stale_at() <= now) {
      mark_changed(*due);
    } else {
      update_openness(*due, now);
    }
  }
  for (Worker* worker : changed_) {
    worker->changed = false;
    if (!worker->indexed) continue;
    worker->forecast.refresh(*worker, now);
    update_openness(*worker, now);
  }
  changed_.clear();
}

}  // namespace dorami::core
