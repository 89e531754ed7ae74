#include "coordinator/server/scheduler.hpp"

#include <fmt/core.h>

#include "common/cron.hpp"
#include "common/log.hpp"
#include "coordinator/server/janitor.hpp"
#include "coordinator/store/recovery.hpp"

namespace dorami::server {
namespace {

/// Of inputs, in one commit.
constexpr std::uint64_t copy_budget = 2 * MiB;
/// Timers follow the monotonic clock, and the calendar may be set meanwhile. This is well within the firings' grace.
constexpr Duration longest_sleep = 30s;
constexpr Duration wait_after_failure = 5s;

}  // namespace

Error no_such_schedule(const std::string& name) { return {Fault::not_found, "there is no schedule named " + name}; }

Scheduler::Scheduler(net::Loop& loop, Engine& engine, Reader& reader)
    : engine_(engine), reader_(reader), timer_(loop, [this] { review_due(); }) {}

void Scheduler::load() {
  entries_.clear();
  reviews_.clear();
  awaited_.clear();
  reader_.scan(keys::under(keys::schedule()), Order::ascending, [&](std::string_view, std::string_view value) {
    auto schedule = decode<stored::Schedule>(value);
    Entry& entry = entries_[schedule.name];
    entry.schedule = std::move(schedule);
    review_at(entry, {});
    return true;
  });
}

void Scheduler::wake(const std::vector<JobId>& jobs) {
  for (const JobId job : jobs) {
    if (!awaited_.contains(job) || engine_.core().holds(job)) continue;
    if (const auto found = entries_.find(awaited_.extract(job).mapped()); found != entries_.end()) {
      review_at(found->second, {});
    }
  }
}

const stored::Schedule* Scheduler::find(const std::string& name) const {
  const auto found = entries_.find(name);
  return found == entries_.end() ? nullptr : &found->second.schedule;
}

void Scheduler::require_room_for(const std::string& name) const {
  if (entries_.size() < most_schedules || entries_.contains(name)) return;
  throw Error(Fault::conflict, fmt::format("there are {} schedules, which is the limit: remove some", most_schedules));
}

void Scheduler::put(stored::Schedule changed) {
  const auto [place, is_new] = entries_.try_emplace(changed.name);
  stored::Schedule& schedule = place->second.schedule;
  Batch batch;
  if (!is_new) {
    release_model(batch, schedule.model, schedule.model);
    engine_.write(std::exchange(batch, {}), keys::job(schedule.model));
  }
  hold_model(batch, changed.model, changed.model);
  engine_.write(std::move(batch), keys::job(changed.model));

  schedule.name = std::move(changed.name);
  schedule.model = changed.model;
  schedule.body_sha256 = std::move(changed.body_sha256);
  set_spec(schedule, std::move(changed.spec), net::wall_now());
  save(place->second);
  review_at(place->second, {});
}

void Scheduler::pause(const std::string& name, bool paused) {
  Entry& entry = entry_of(name);
  set_paused(entry.schedule, paused, net::wall_now());
  save(entry);
  review_at(entry, {});
}

void Scheduler::remove(const std::string& name) {
  const Entry& entry = entry_of(name);
  Batch batch{Erase{keys::only(keys::schedule(name))}};
  release_model(batch, entry.schedule.model, entry.schedule.model);
  engine_.write(std::move(batch), keys::job(entry.schedule.model));
  reviews_.erase({entry.review_at, name});
  entries_.erase(name);
}

bool Scheduler::is_pending(const std::string& name) {
  const Entry& entry = entry_of(name);
  return entry.is_starting || engine_.is_pending(keys::job(entry.schedule.model));
}

void Scheduler::trigger(const std::string& name, Idempotency idempotency, Started started) {
  Entry& entry = entry_of(name);
  if (runs_alone(entry.schedule) && is_busy(entry)) {
    throw Error(Fault::conflict,
                fmt::format("job {} of this schedule has not ended, and its overlap is {}: wait for it, or cancel it",
                            to_string(*entry.schedule.last_job), name_of(entry.schedule.spec.overlap)));
  }
  start(entry, {.at = net::wall_now(), .idempotency = std::move(idempotency), .started = std::move(started)});
}

Scheduler::Entry& Scheduler::entry_of(const std::string& name) {
  // With no core, the entries may hold what was never committed.
  engine_.core();
  const auto found = entries_.find(name);
  if (found == entries_.end()) throw no_such_schedule(name);
  return found->second;
}

void Scheduler::review_at(Entry& entry, WallTime when) {
  reviews_.erase({std::exchange(entry.review_at, when), entry.schedule.name});
  if (when != WallTime::max()) reviews_.emplace(when, entry.schedule.name);
  if (reviews_.empty()) return timer_.set(never);
  timer_.set(net::now() + std::clamp(reviews_.begin()->first - net::wall_now(), Duration{}, longest_sleep));
}

/// One at a time, so that heartbeats get through when many fire at midnight.
void Scheduler::review_due() {
  if (engine_.view() == nullptr || reviews_.empty()) return;
  Entry& entry = entries_.at(reviews_.begin()->second);
  if (entry.review_at > net::wall_now()) return review_at(entry, entry.review_at);
  try {
    review(entry);
  } catch (const Error& error) {
    log::warn("schedule {} is held up: {}", entry.schedule.name, error.what());
    review_at(entry, net::wall_now() + wait_after_failure);
  }
}

void Scheduler::review(Entry& entry) {
  stored::Schedule& schedule = entry.schedule;
  if (entry.is_starting) return review_at(entry, WallTime::max());
  if (engine_.is_pending(keys::job(schedule.model))) {
    review_at(entry, WallTime::max());
    return engine_.after_commit([this, name = schedule.name](const std::optional<Error>&) {
      if (const auto found = entries_.find(name); found != entries_.end()) review_at(found->second, {});
    });
  }

  const WallTime decided_until = schedule.decided_until;
  const PassedOver passed = decide_firings(schedule, net::wall_now(), is_busy(entry));
  if (schedule.decided_until != decided_until) save(entry);
  if (passed.missed_since) {
    log::warn("schedule {} missed its runs from {} on, by more than its catch_up", schedule.name,
              date_in(schedule.spec.tz, *passed.missed_since));
  }
  if (passed.overlapping > 0) {
    log::warn("schedule {} passed over {} of its runs, as its overlap is {}", schedule.name, passed.overlapping,
              name_of(schedule.spec.overlap));
  }
  review_at(entry, next_firing(schedule).value_or(WallTime::max()));
  if (schedule.waiting.empty()) return;
  if (runs_alone(schedule) && is_busy(entry)) {
    awaited_[*schedule.last_job] = schedule.name;
  } else {
    start(entry, {.at = schedule.waiting.front(), .is_firing = true});
  }
}

bool Scheduler::is_busy(const Entry& entry) {
  return entry.schedule.last_job && engine_.core().holds(*entry.schedule.last_job);
}

void Scheduler::save(const Entry& entry) {
  const std::string key = keys::schedule(entry.schedule.name);
  engine_.write({Put{key, encode(entry.schedule)}}, key);
}

void Scheduler::start(Entry& entry, Run run) {
  engine_.require_room();
  run.name = entry.schedule.name;
  run.model = entry.schedule.model;
  run.job = engine_.core().new_job_id();
  entry.is_starting = true;
  copy_slice(std::move(run));
}

/// Until its last slice a run is only a draft, which expires if we never get that far.
void Scheduler::copy_slice(Run run) {
  try {
    Entry& entry = entry_of(run.name);
    const std::vector<WallTime>& waiting = entry.schedule.waiting;
    if (entry.schedule.model != run.model || (run.is_firing && (waiting.empty() || waiting.front() != run.at))) {
      throw Error(Fault::unavailable, "the schedule was changed while its inputs were being copied");
    }
    Batch batch;
    const auto next = copy_inputs(reader_, batch, run.model, run.job, run.next_input, copy_budget);
    if (!next) return submit(entry, run, std::move(batch));
    batch.emplace_back(Put{keys::draft(run.job), encode(stored::Draft{net::wall_now() + upload_lifetime})});
    engine_.write(std::move(batch), keys::job(run.job));
    run.next_input = *next;
    engine_.after_commit(
        [this, run](const std::optional<Error>& error) { error ? finish(run, error) : copy_slice(run); });
  } catch (const Error& error) {
    finish(run, error);
  }
}

void Scheduler::submit(Entry& entry, const Run& run, Batch batch) {
  stored::Schedule& schedule = entry.schedule;
  stored::Definition definition = read_definition(reader_, run.model);
  fill_dates(definition.spec, date_in(schedule.spec.tz, run.at));
  if (definition.spec.bundle_size() > 0) hold_model(batch, run.model, run.job);
  batch.emplace_back(Erase{keys::only(keys::draft(run.job))});
  run.idempotency.submit(engine_, run.job, std::move(definition));
  engine_.write(std::move(batch), keys::job(run.job));

  if (schedule.spec.overlap == Overlap::replace && schedule.last_job) engine_.core().cancel(*schedule.last_job);
  if (run.is_firing) schedule.waiting.erase(schedule.waiting.begin());
  schedule.last_at = run.at;
  schedule.last_job = run.job;
  save(entry);
  engine_.after_commit([this, run](const std::optional<Error>& error) { finish(run, error); });
}

void Scheduler::finish(const Run& run, const std::optional<Error>& error) {
  if (error) {
    log::warn("schedule {} is held up: {}", run.name, error->what());
  } else {
    log::info("schedule {} started job {}", run.name, to_string(run.job));
  }
  if (const auto found = entries_.find(run.name); found != entries_.end()) {
    found->second.is_starting = false;
    review_at(found->second, error ? net::wall_now() + wait_after_failure : WallTime{});
  }
  if (run.started) run.started(error, run.job);
}

}  // namespace dorami::server
