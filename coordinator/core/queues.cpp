#include "coordinator/core/queues.hpp"

#include <algorithm>
#include <cmath>

#include "coordinator/core/intake.hpp"

namespace dorami::core {
namespace {

Rank rank_of(const Step& step) { return {-step.spec->priority, -step.path, step.index}; }

std::uint64_t room_under(std::uint64_t limit, std::uint64_t used) { return limit - std::min(limit, used); }

void set_turn(Lane& lane, const std::optional<Turn>& turn) {
  if (lane.turn == turn) return;
  Pool& pool = *lane.pool;
  if (lane.turn) {
    pool.queue.erase(*lane.turn);
    pool.backlog -= lane.backlog;
  }
  lane.turn = turn;
  if (turn) {
    pool.queue.emplace(*turn, &lane);
    pool.backlog += lane.backlog;
  }
}

void recount(State& state, Step& step) {
  if (wants_inputs(step)) state.hungry.emplace(step.job->id(), step.index);
  Lane& lane = *step.lane;
  const std::uint64_t counted = room_of(state, step) > 0 ? step.sendable() : 0;
  if (counted > 0 && step.counted == 0) lane.ready.insert(rank_of(step));
  if (counted == 0 && step.counted > 0) lane.ready.erase(rank_of(step));
  lane.backlog += counted - step.counted;
  if (lane.turn) lane.pool->backlog += counted - step.counted;
  step.counted = counted;
  const double work = static_cast<double>(counted) * seconds(step.profile->duration_at(Pace{}));
  lane.work = lane.ready.empty() ? 0 : lane.work + work - step.counted_work;
  step.counted_work = work;
}

}  // namespace

void enter_queues(State& state, Job& job) {
  for (Step& step : job.steps) {
    Pool& pool = state.fleet.pool_for(*step.spec);
    const auto [lane, is_new] = job.lanes.try_emplace(pool.id, Lane{.job = &job, .pool = &pool});
    if (is_new) ++pool.lanes;
    if (is_new && !step.spec->near.empty()) state.survey_at = state.now;
    step.lane = &lane->second;
    step.profile = state.profiles.of(*step.spec);
    recount(state, step);
  }
  requeue(state, job);
}

void leave_queues(Job& job) {
  for (auto& [pool, lane] : job.lanes) {
    set_turn(lane, std::nullopt);
    --lane.pool->lanes;
  }
  job.lanes.clear();
}

void requeue(State& state, Step& step) {
  if (step.job->has_ended()) return;
  recount(state, step);
  requeue(state, *step.job);
}

void requeue(State& state, Job& job) {
  const bool may_send = job.summary.state == JobState::running && job.durable && !(job.inherited && state.recovering) &&
                        room_of(state, job) > 0;
  const std::int64_t level = std::int64_t{job.summary.priority} + boost_of(state, job);
  for (auto& [pool, lane] : job.lanes) {
    if (may_send && !lane.ready.empty()) {
      set_turn(lane, Turn{lane.ready.begin()->minus_priority - level, job.in_flight, job.served_at, job.id()});
    } else {
      set_turn(lane, std::nullopt);
    }
  }
}

void set_path(Step& step, Duration path) {
  if (step.counted > 0) step.lane->ready.erase(rank_of(step));
  step.path = path;
  if (step.counted > 0) step.lane->ready.insert(rank_of(step));
}

std::uint64_t backlog_for(const Step& step) {
  const Lane& lane = *step.lane;
  if (lane.ready.size() == 1) return lane.backlog;
  const double tasks = lane.work / step.counted_work * static_cast<double>(step.counted);
  return std::max(step.counted, static_cast<std::uint64_t>(std::clamp(std::round(tasks), 0.0, 1e15)));
}

void age_queues(State& state) {
  for (auto& [id, job] : state.jobs) {
    if (boost_of(state, job) > 0) requeue(state, job);
  }
}

std::int32_t boost_of(const State& state, const Job& job) {
  return static_cast<std::int32_t>((state.now - job.served_at) / 1min);
}

std::uint64_t room_of(const State& state, const Job& job) {
  const auto strays = state.strays.find(job.id());
  if (strays == state.strays.end()) return room_under(job.summary.limit.value_or(unlimited), job.in_flight);
  // After `cancel` and `retry`, a task must not start beside its own dying attempt.
  if (strays->second.begin()->first < job.summary.floor) return 0;
  return room_under(job.summary.limit.value_or(unlimited), job.in_flight + strays->second.size());
}

std::uint64_t room_of(const State& state, const Step& step) {
  if (!step.spec->limit) return unlimited;
  std::uint64_t used = step.in_flight;
  if (const auto strays = state.strays.find(step.job->id()); strays != state.strays.end()) {
    for (const auto& [fence, index] : strays->second) used += index == step.index ? 1 : 0;
  }
  return room_under(*step.spec->limit, used);
}

std::uint64_t room_under_limits(const State& state, const Step& step) {
  return std::min(room_of(state, step), room_of(state, *step.job));
}

}  // namespace dorami::core
