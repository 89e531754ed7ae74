#include "coordinator/server/engine.hpp"

#include <iterator>

#include "common/log.hpp"
#include "coordinator/store/recovery.hpp"
#include "serialization/keys.hpp"

namespace dorami::server {
namespace {

constexpr Duration probe_interval = 1s;
constexpr std::size_t histories_at_once = 4096;

core::Moment moment() { return {net::now(), net::wall_now()}; }

Error disk_is_full(const Store& store) {
  return {Fault::full,
          fmt::format("the {}'s disk is full: free some space there, or remove finished jobs with `dorami rm`",
                      store.is_shared() ? "database" : "coordinator")};
}

Error standing_by() { return {Fault::unavailable, "this coordinator is a standby: give the URLs of all coordinators"}; }

}  // namespace

Engine::Engine(net::Loop& loop, Store& store, Duration worker_timeout, Events events)
    : loop_(loop),
      store_(store),
      events_(std::move(events)),
      settings_{worker_timeout, !store.regain_room()},
      payloads_(store.reader()),
      links_({.frame = [this](core::LinkId link, std::string_view frame) { core().frame(link, frame); },
              .closed = [this](core::LinkId link) { core().link_closed(link); }}),
      wake_(loop, [this] { request_pump(); }),
      probe_(loop, [this] { probe_store(); }),
      lease_(loop, [this] { watch_lease(); }),
      storage_(loop) {}

void Engine::start() {
  if (!store_.is_shared()) return start_core();
  // The storage thread has had nothing to do yet. Asking here spares a lone coordinator's first clients a refusal.
  take_answer(store_.take_lead(), std::nullopt);
}

bool Engine::leads() const { return !store_.is_shared() || (core_ && net::now() < store_.leads_until()); }

void Engine::require_lead() const {
  if (leads()) return;
  if (is_standby_) throw standing_by();
  if (settings_.disk_full) throw Error(Fault::unavailable, "the database's disk is full");
  throw Error(Fault::unavailable, "this coordinator has lost its database or its lease");
}

bool Engine::attempt(const std::function<void()>& work) {
  if (!core_) return false;
  try {
    if (!leads()) throw Error(Fault::unavailable, "the lease has ended");
    work();
  } catch (const Error& error) {
    if (error.fault() != Fault::unavailable) throw;
    fail(error);
  }
  return core_ != nullptr;
}

void Engine::watch_lease() {
  attempt([this] { lease_.set(store_.leads_until()); });
}

void Engine::start_core() {
  // Workers send again whatever was not acknowledged, on their next link.
  links_.clear();
  core_.reset();
  stored::Snapshot snapshot = read_snapshot(store_.reader());
  if (!snapshot.jobs.empty()) log::info("resuming {} unfinished jobs", snapshot.jobs.size());
  core_ = std::make_unique<core::Core>(settings_, std::move(snapshot), moment());
  failure_.reset();
  if (!attempt(events_.started)) return;
  watch_lease();
  if (settings_.disk_full) {
    log::error("{}", disk_is_full(store_).what());
    probe_.set(net::now() + probe_interval);
  }
  request_pump();
}

core::Core& Engine::core() {
  if (!core_) throw Error(*failure_);
  core_->set_time(moment());
  request_pump();
  return *core_;
}

const core::Core* Engine::view() {
  if (core_) core_->set_time(moment());
  return core_.get();
}

void Engine::require_room() const {
  if (failure_) throw Error(*failure_);
  if (settings_.disk_full) throw disk_is_full(store_);
}

void Engine::write(Batch batch, const std::string& subject) {
  core();
  std::ranges::move(batch, std::back_inserter(next_.batch));
  next_.subjects.insert(subject);
}

bool Engine::is_pending(const std::string& subject) const {
  return next_.subjects.contains(subject) || (current_ && current_->subjects.contains(subject));
}

void Engine::after_commit(Outcome outcome) {
  core();
  next_.outcomes.push_back(std::move(outcome));
}

void Engine::accept_link(net::Exchange& exchange) {
  // Any refusal but this one would make the worker exit.
  if (!core_) throw Error(Fault::unavailable, failure_->what());
  core().link_opened(links_.accept(exchange));
}

std::string Engine::render_metrics() {
  Readings readings{.store_bytes = store_.size_on_disk(),
                    .store_writable = is_standby_ || (core_ && leads() && !settings_.disk_full),
                    .is_leader = leads()};
  if (const core::Core* live = readings.is_leader ? view() : nullptr) {
    readings.backlog = live->backlog();
    readings.workers = live->workers();
  }
  return metrics_.render(readings);
}

/// Events only mark the state; one scheduling pass follows each burst of them.
void Engine::request_pump() {
  if (std::exchange(pump_requested_, true)) return;
  loop_.post([this, alive = std::weak_ptr(alive_)] {
    if (alive.expired()) return;
    pump_requested_ = false;
    attempt([this] { pump(); });
  });
}

void Engine::pump() {
  core_->set_time(moment());
  wake_.set(core_->advance());
  perform(core_->effects());
  if (current_) return;
  if (wants_commit()) {
    start_commit();
  } else if (std::exchange(room_is_back_, false)) {
    log::info("the disk has room again");
    settings_.disk_full = false;
    start_core();
  }
}

void Engine::perform(core::Effects& effects) {
  for (core::Send& send : effects.sends) {
    payloads_.fill(std::move(send.message), send.payload,
                   [&](const wire::ToWorker& message) { links_.send(send.link, message); });
  }
  effects.sends.clear();
  for (const core::OutputRequest& wanted : std::exchange(effects.output_requests, {})) {
    links_.send(wanted.link, payloads_.outputs(wanted.job, wanted.step, wanted.request));
  }
  for (const core::InputRequest& wanted : std::exchange(effects.input_requests, {})) {
    core_->take_inputs(wanted, payloads_.inputs(wanted.first.job, wanted.first.step, wanted.payload));
  }
  for (const TaskId from : std::exchange(effects.history_requests, {})) {
    core_->take_histories(from, read_histories(store_.reader(), from, histories_at_once));
  }
  for (const core::LinkId link : std::exchange(effects.closes, {})) links_.close(link);
  for (const core::Notice& notice : std::exchange(effects.notices, {})) {
    if (notice.is_warning) {
      log::warn("{}", notice.text);
    } else {
      log::info("{}", notice.text);
    }
  }
  links_.flush();
  events_.passed(*core_, effects.tally);
  metrics_.add(effects.tally);
}

bool Engine::wants_commit() const { return core_->wants_commit() || !next_.batch.empty() || !next_.outcomes.empty(); }

void Engine::start_commit() {
  core::Commit commit = core_->take_commit();
  current_ = std::exchange(next_, {});
  current_->events = std::move(commit.events);
  std::ranges::move(commit.batch, std::back_inserter(current_->batch));
  // A paused machine's clock may have stood still, so only a shared store itself can say that an answer is ours to
  // give.
  if (current_->batch.empty() && (current_->outcomes.empty() || !store_.is_shared())) return end_commit(commit.jobs);
  storage_.run([this, batch = std::move(current_->batch)] { store_.commit(batch); },
               [this, jobs = std::move(commit.jobs), began = net::now(),
                generation = generation_](const std::optional<Error>& error) {
                 if (generation != generation_) return;
                 if (error) {
                   metrics_.add_failed_commit();
                   return fail(*error);
                 }
                 metrics_.add_commit(net::now() - began);
                 // No commit runs until the next pump.
                 store_.reader().read_together([&] { end_commit(jobs); });
               });
}

void Engine::end_commit(const std::vector<JobId>& jobs) {
  Round round = *std::exchange(current_, std::nullopt);
  attempt([&] {
    core_->set_time(moment());
    core_->committed();
    // Tasks go out before answers do, which takes the answer's cost off a job's latency.
    wake_.set(core_->advance());
    perform(core_->effects());
    events_.committed(jobs);
    events_.announced(std::move(round.events));
  });
  for (const Outcome& outcome : round.outcomes) outcome(failure_);
  if (core_ && (wants_commit() || room_is_back_)) request_pump();
}

/// The outcome of a failed commit is unknown, so nothing is acknowledged, and all starts again from the store.
void Engine::fail(const Error& error) {
  if (error.fault() == Fault::damaged) throw Error(error);
  log::error("{}: {}", store_.is_shared() ? "this coordinator no longer leads" : "a commit failed", error.what());
  const bool was_full = std::exchange(settings_.disk_full, error.fault() == Fault::full);
  failure_ = settings_.disk_full
                 ? disk_is_full(store_)
                 : Error(Fault::unavailable, std::string("the coordinator can't write its store: ") + error.what());
  room_is_back_ = false;
  links_.clear();
  core_.reset();
  ++generation_;
  wake_.set(never);
  for (const Round& round : {std::exchange(current_, std::nullopt).value_or(Round{}), std::exchange(next_, {})}) {
    for (const Outcome& outcome : round.outcomes) outcome(failure_);
  }
  events_.stopped(*failure_);
  const bool may_hurry = store_.is_shared() && std::exchange(failed_at_, net::now()) + 2 * probe_interval < net::now();
  const Duration wait = may_hurry ? standby_interval : probe_interval;
  // The first time that the disk is full, the store's reserve makes room at once.
  probe_.set(net::now() + (settings_.disk_full && !was_full ? Duration{} : wait));
}

/// One at a time, since the lead must never be taken anew under a core that is running.
void Engine::probe_store() {
  if (std::exchange(is_probing_, true)) return;
  core_ ? ask_for_room() : ask_for_lead();
}

void Engine::ask_for_room() {
  const auto has_room = std::make_shared<bool>(false);
  storage_.run([this, has_room] { *has_room = store_.regain_room(); },
               [this, has_room](const std::optional<Error>& error) {
                 is_probing_ = false;
                 if (error && error->fault() == Fault::damaged) throw Error(*error);
                 if (*has_room && core_) {
                   room_is_back_ = true;
                   return request_pump();
                 }
                 if (!core_ || settings_.disk_full) probe_.set(net::now() + probe_interval);
               });
}

void Engine::ask_for_lead() {
  struct Answer {
    bool has_lead = false;
    std::optional<std::string> credentials;
  };
  const auto answer = std::make_shared<Answer>();
  storage_.run(
      [this, answer] {
        answer->has_lead = store_.take_lead();
        if (!answer->has_lead) answer->credentials = store_.peek(keys::credentials());
      },
      [this, answer](const std::optional<Error>& error) {
        is_probing_ = false;
        if (error && error->fault() == Fault::damaged) throw Error(*error);
        take_answer(answer->has_lead, error);
        if (is_standby_) events_.standing_by(answer->credentials);
      });
}

void Engine::take_answer(bool has_lead, const std::optional<Error>& error) {
  const bool was_standby = std::exchange(is_standby_, !has_lead && !error);
  if (has_lead) {
    if (store_.is_shared()) {
      log::info("this coordinator leads");
      metrics_.add_term();
    }
    try {
      return start_core();
    } catch (const Error& unread) {
      return fail(unread);
    }
  }
  if (is_standby_ && !was_standby) log::info("this coordinator stands by, since another holds the lease");
  if (store_.is_shared()) {
    if (error && (!failure_ || std::string_view(failure_->what()) != error->what())) log::error("{}", error->what());
    failure_ = error ? Error(Fault::unavailable, error->what()) : standing_by();
  }
  probe_.set(net::now() + (is_standby_ ? standby_interval : store_.is_shared() ? probe_interval / 2 : probe_interval));
}

}  // namespace dorami::server
