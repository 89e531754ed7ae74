#include "coordinator/core/core.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "common/overloaded.hpp"
#include "coordinator/core/attempts.hpp"
#include "coordinator/core/dispatch.hpp"
#include "coordinator/core/events.hpp"
#include "coordinator/core/intake.hpp"
#include "coordinator/core/jobs.hpp"
#include "coordinator/core/key_limits.hpp"
#include "coordinator/core/membership.hpp"
#include "coordinator/core/nearness.hpp"
#include "coordinator/core/queues.hpp"
#include "coordinator/core/reports.hpp"
#include "coordinator/core/workflow.hpp"
#include "serialization/codec.hpp"

namespace dorami::core {
namespace {

constexpr Duration sweep_interval = 5s;

/// At least two past the stored one. It also follows the calendar, so that fences keep rising when a cluster is
/// restored from an old backup.
std::uint32_t next_epoch(std::uint32_t stored, WallTime wall) {
  constexpr std::chrono::sys_days origin = std::chrono::year{2025} / 1 / 1;
  const std::int64_t by_calendar = std::clamp<std::int64_t>((wall - origin) / 1s, 0, std::int64_t{1} << 30);
  return std::max(stored + 2, static_cast<std::uint32_t>(by_calendar));
}

Worker* worker_on(State& state, LinkId link) {
  const auto found = state.links.find(link);
  return found == state.links.end() ? nullptr : state.fleet.find(found->second);
}

void perform(State& state, AfterCommit& action) {
  std::visit(Overloaded{
                 [&](Send& send) {
                   if (state.links.contains(send.link)) state.effects.sends.push_back(std::move(send));
                 },
                 [&](Release& parked) { release(state, parked); },
                 [&](ReleaseStep& order) { release(state, order); },
                 [&](AdmitTasks& admission) { admit(state, admission); },
                 [&](AdmitWorker& admission) {
                   if (Worker* worker = worker_on(state, admission.link)) admit(state, *worker);
                 },
                 [&](OpenJob& open) {
                   if (Job* job = state.live_job(open.job)) {
                     job->durable = true;
                     requeue(state, *job);
                   }
                 },
                 [&](RetireJob& retire) { state.jobs.erase(retire.job); },
                 [&](EndRecovery&) { end_recovery(state); },
             },
             action);
}

/// Returns when the next is due.
template <class Order>
TimePoint release_due(State& state, std::set<Order>& orders) {
  while (!orders.empty() && orders.begin()->not_before <= state.now) {
    release(state, orders.extract(orders.begin()).value());
  }
  return orders.empty() ? never : orders.begin()->not_before;
}

}  // namespace

Core::Core(Settings settings, stored::Snapshot snapshot, Moment moment) : state_(std::make_unique<State>()) {
  State& state = *state_;
  state.settings = settings;
  set_time(moment);
  state.counters = {snapshot.counters.next_job, next_epoch(snapshot.counters.epoch, moment.wall)};
  state.next_fence = Fence{std::uint64_t{state.counters.epoch} << 32};
  // No worker is welcomed before this is committed, so no fence is ever used twice.
  state.write_counters();
  for (stored::Member& member : snapshot.members) await_member(state, std::move(member));
  for (stored::Job& job : snapshot.jobs) inherit_job(state, std::move(job));
  if (state.awaited.empty()) end_recovery(state);
}

Core::~Core() = default;

void Core::set_time(Moment moment) {
  State& state = *state_;
  state.now = moment.now;
  state.wall = moment.wall;
  if (state.wake_at >= state.now) return;
  // A wake-up this late means that we were the silent one. After a long pause, workers have to dial again.
  const Duration late = state.now - std::exchange(state.wake_at, never);
  if (late < 100ms) return;
  const Duration timeout = state.settings.worker_timeout;
  state.sheltered_until = std::max(state.sheltered_until, state.now + (late > timeout / 6 ? timeout : late));
}

TimePoint Core::advance() {
  State& state = *state_;
  tick_members(state);
  if (state.now >= state.sweep_at) {
    state.sweep_at = state.now + sweep_interval;
    age_queues(state);
    state.fleet.forget_idle_pools(state.now);
  }
  state.wake_at = state.fleet.next_tick();
  const auto wake_by = [&](TimePoint time) { state.wake_at = std::min(state.wake_at, time); };
  wake_by(release_due(state, state.backoffs));
  wake_by(release_due(state, state.delays));
  if (!state.settings.disk_full) {
    wake_by(survey_targets(state));
    review_due_keys(state);
    state.fleet.review(state.now);
    wake_by(dispatch(state));
    wake_by(rebalance(state));
    wake_by(request_inputs(state));
    if (!state.key_reviews.empty()) wake_by(std::max(state.key_reviews.begin()->first, state.now));
  }
  if (!state.on_probation.empty()) wake_by(state.on_probation.front().first);
  return state.wake_at;
}

Effects& Core::effects() { return state_->effects; }

void Core::take_inputs(const InputRequest& request, const std::vector<std::string>& inputs) {
  core::take_inputs(*state_, request, inputs);
}

void Core::take_histories(TaskId request, stored::Histories histories) {
  core::take_histories(*state_, request, std::move(histories));
}

bool Core::wants_commit() const {
  return !state_->batch.empty() || !state_->unflushed.empty() || !state_->after_next_commit.empty() ||
         !state_->events.empty();
}

Commit Core::take_commit() {
  State& state = *state_;
  invariant(state.after_this_commit.empty(), "one commit runs at a time");
  Commit commit{.jobs = {state.unflushed.begin(), state.unflushed.end()}, .events = std::exchange(state.events, {})};
  for (const JobId id : std::exchange(state.unflushed, {})) state.jobs.at(id).flush(state.batch);
  commit.batch = std::exchange(state.batch, {});
  std::swap(state.after_this_commit, state.after_next_commit);
  return commit;
}

void Core::committed() {
  for (AfterCommit& action : state_->after_this_commit) perform(*state_, action);
  state_->after_this_commit.clear();
}

void Core::link_opened(LinkId link) { put_on_probation(*state_, link); }

void Core::frame(LinkId link, std::string_view bytes) {
  State& state = *state_;
  Worker* worker = worker_on(state, link);
  try {
    if (worker == nullptr) {
      // A link that was refused or replaced may go on talking until it is closed.
      auto first = decode_front<wire::FromWorker>(bytes);
      if (auto* hello = std::get_if<wire::Hello>(&first)) on_hello(state, link, std::move(*hello));
      return;
    }
    worker->heard_at = state.now;
    worker->link_estimate.count_bytes(bytes.size());
    while (!bytes.empty() && worker->has_link()) {
      auto report = decode_front<wire::FromWorker>(bytes);
      // Most of a large fleet's messages are pongs, which seldom change a forecast.
      if (!std::holds_alternative<wire::Pong>(report)) state.fleet.mark_changed(*worker);
      on_report(state, *worker, std::move(report));
    }
  } catch (const Error& error) {
    state.warn(fmt::format("closed the link of {}: a bad frame: {}",
                           worker != nullptr ? "worker " + worker->name() : "a joining worker", error.what()));
    state.effects.closes.push_back(link);
    link_closed(link);
  }
}

void Core::link_closed(LinkId link) {
  if (Worker* worker = worker_on(*state_, link)) {
    announce(*state_, EventType::worker_away, *worker, "its connection closed");
    detach(*state_, *worker);
  }
}

JobId Core::new_job_id() {
  // Following the calendar keeps ids apart across a restore, and across clusters that one script talks to.
  const auto by_calendar = static_cast<std::uint64_t>(std::max<std::int64_t>(state_->wall.time_since_epoch() / 1ms, 1));
  const std::uint64_t id = std::max(number(state_->counters.next_job), by_calendar);
  state_->counters.next_job = JobId{id + 1};
  state_->write_counters();
  return JobId{id};
}

std::optional<Error> Core::submit(JobId id, stored::Definition definition, std::string idempotency_key) {
  return submit_job(*state_, id, std::move(definition), std::move(idempotency_key));
}

std::optional<Error> Core::retry(stored::Job job) { return retry_job(*state_, std::move(job)); }

void Core::cancel(JobId id) {
  if (Job* job = state_->live_job(id)) end_job(*state_, *job, JobState::cancelled);
}

void Core::pause(JobId id) {
  if (Job* job = state_->live_job(id)) pause_job(*state_, *job);
}

void Core::resume(JobId id) {
  if (Job* job = state_->live_job(id)) resume_job(*state_, *job);
}

void Core::change(JobId id, const JobChange& change) {
  if (Job* job = state_->live_job(id)) change_job(*state_, *job, change);
}

std::optional<Error> Core::drain(std::string_view name, std::optional<Duration> grace) {
  Worker* worker = state_->fleet.find(name);
  if (worker == nullptr) return Error(Fault::not_found, fmt::format("there is no worker named {}", name));
  if (worker->presence == Presence::lost) {
    return Error(Fault::conflict, fmt::format("worker {} is gone: {}", name, worker->why_lost));
  }
  worker->draining = true;
  worker->drain_order = wire::Drain{grace};
  state_->send_after_commit(*worker, *worker->drain_order);
  state_->survey_at = state_->now;
  state_->fleet.reindex(*worker, state_->now);
  return std::nullopt;
}

bool Core::holds(JobId id) const { return state_->jobs.contains(id); }

}  // namespace dorami::core
