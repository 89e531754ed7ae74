#include "coordinator/core/membership.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "coordinator/core/adoption.hpp"
#include "coordinator/core/attempts.hpp"
#include "coordinator/core/events.hpp"
#include "serialization/codec.hpp"
#include "serialization/keys.hpp"

namespace dorami::core {
namespace {

/// Long enough for an operator, and for an alert, to notice.
constexpr Duration listed_as_lost = 15min;

void ping(State& state, Worker& worker) { state.send(worker, wire::Ping{worker.link_estimate.ping(state.now)}); }

Duration ping_interval(const State& state, const Worker& worker) {
  const Duration timeout = state.settings.worker_timeout;
  // Often enough, while work flows, that a link that turns slow loses its work within three seconds.
  if (state.now < state.last_send_at + 10s) return std::min<Duration>(400ms, timeout / 6);
  if (worker.flights() > 0) return std::min<Duration>(1s, timeout / 6);
  // A worker with no tasks loses nothing to a false alarm. Two of its samples still fall in one window of round trips.
  return std::min<Duration>(1400ms, timeout / 4);
}

/// In a large fleet a few pings share each wake-up. More would wait for each other, and seem farther.
TimePoint next_ping(const State& state, const Worker& worker) {
  return std::chrono::ceil<std::chrono::duration<Duration::rep, std::centi>>(state.now + ping_interval(state, worker));
}

/// We notice our own pause only by a late wake-up, so one long sleep would let it use up an absent worker's time.
void wait_for_return(State& state, Worker& worker, TimePoint deadline) {
  state.fleet.set_tick(worker, std::min(deadline, state.now + state.settings.worker_timeout / 24));
}

void stop_awaiting(State& state, const Worker& worker) {
  if (state.awaited.erase(worker.id) > 0 && state.awaited.empty()) state.after_next_commit.emplace_back(EndRecovery{});
}

void lose_flights(State& state, Worker& worker, const std::string& why) {
  for (Flights* flights : {&worker.running, &worker.queued}) {
    while (!flights->empty()) lose_attempt(state, worker.remove(flights->begin()->first), worker.name(), why);
  }
}

void refuse(State& state, LinkId link, std::string reason) {
  state.warn("refused a worker: " + reason);
  state.effects.sends.push_back({link, wire::Refusal{std::move(reason)}});
}

std::optional<std::string> objection_to(const wire::Hello& hello, const Worker* known) {
  if (hello.name.empty() || hello.name.size() > limits::name || hello.region.size() > limits::name) {
    return fmt::format("a worker's name has 1 to {0} bytes, and its region at most {0}", limits::name);
  }
  if (hello.slots == 0 || hello.slots > limits::slots) return fmt::format("a worker has 1 to {} slots", limits::slots);
  if (known != nullptr && known->has_link() && known->member.identity != hello.identity) {
    return fmt::format("a worker named {} is already connected; give this one another --name", hello.name);
  }
  return std::nullopt;
}

/// Ends the link and the attempts that a new Hello supersedes.
void supersede(State& state, Worker& worker, const wire::Hello& hello) {
  const bool restarted = worker.member.boot != hello.boot;
  if (worker.has_link()) {
    if (restarted) {
      // Most likely it is dead. If it is a copy of the same data folder, the two must not take turns for ever.
      state.send(worker, wire::Refusal{fmt::format("another process with this worker's data folder has joined as {}",
                                                   worker.name())});
      put_on_probation(state, worker.link);
    } else {
      state.effects.closes.push_back(worker.link);
    }
    detach(state, worker);
  }
  if (!restarted) return;
  lose_flights(state, worker, "it was restarted");
  // The process that it replaces may be alive after all, and come back with them.
  worker.member.floor = state.next_fence;
  worker.drain_order.reset();
  worker.doubts = {};
}

}  // namespace

void await_member(State& state, stored::Member member) {
  Worker& worker = state.fleet.add(std::move(member));
  worker.deadline = state.now + state.settings.worker_timeout;
  wait_for_return(state, worker, worker.deadline);
  state.awaited.insert(worker.id);
  state.recovering = true;
}

void put_on_probation(State& state, LinkId link) {
  state.on_probation.emplace_back(state.now + 2 * state.settings.worker_timeout, link);
}

void on_hello(State& state, LinkId link, wire::Hello hello) {
  Worker* known = state.fleet.find(hello.name);
  if (auto objection = objection_to(hello, known)) return refuse(state, link, std::move(*objection));
  if (known != nullptr && link <= known->link) {
    // It was overtaken by a later link's, and what it says it holds is out of date.
    state.effects.closes.push_back(link);
    return;
  }
  if (known != nullptr) supersede(state, *known, hello);
  Worker& worker = known != nullptr ? *known : state.fleet.add({.name = hello.name, .floor = state.next_fence});

  worker.member = {hello.name, hello.identity, hello.boot, hello.region, worker.member.floor};
  worker.slots = hello.slots;
  worker.labels = std::move(hello.labels);
  worker.resources = std::move(hello.resources);
  worker.version = std::move(hello.version);
  worker.draining = hello.draining || worker.drain_order.has_value();
  wire::Welcome welcome = adopt_attempts(state, worker, hello.held, hello.jobs);
  if (worker.presence == Presence::lost) worker.member.floor = state.next_fence;
  state.batch.emplace_back(Put{keys::member(worker.name()), encode(worker.member)});

  worker.presence = Presence::joining;
  worker.link = link;
  worker.heard_at = state.now;
  worker.link_estimate = {};
  state.links[link] = worker.id;
  state.send_after_commit(worker, std::move(welcome));
  if (worker.drain_order) state.send_after_commit(worker, *worker.drain_order);
  state.after_next_commit.emplace_back(AdmitWorker{link});
  stop_awaiting(state, worker);
  ping(state, worker);
  state.fleet.set_tick(worker, next_ping(state, worker));
  announce(state, EventType::worker_joined, worker, fmt::format("region {}, {} slots", hello.region, hello.slots));
  state.inform(fmt::format("worker {} joined: region {}, {} slots, {} running", worker.name(), worker.member.region,
                           worker.slots, worker.running.size()));
}

void admit(State& state, Worker& worker) {
  worker.presence = Presence::linked;
  state.survey_at = state.now;
  state.fleet.reindex(worker, state.now);
}

void on_pong(State& state, Worker& worker, std::uint64_t serial) {
  worker.link_estimate.pong(serial, state.now);
  state.fleet.reindex(worker, state.now);
  if (!worker.link_estimate.is_warm()) ping(state, worker);
}

void detach(State& state, Worker& worker) {
  state.links.erase(worker.link);
  worker.presence = Presence::away;
  worker.orders.clear();
  worker.spawns.clear();
  worker.reach.clear();
  state.survey_at = state.now;
  const Duration to_reconnect = 1s + 4 * worker.link_estimate.rtt().value_or(Duration{});
  worker.deadline = std::min(state.now + to_reconnect, worker.heard_at + state.settings.worker_timeout);
  state.fleet.reindex(worker, state.now);
  wait_for_return(state, worker, worker.deadline);
}

void give_up(State& state, Worker& worker, std::string why) {
  if (worker.has_link()) {
    state.effects.closes.push_back(worker.link);
    detach(state, worker);
  }
  // In the same commit as the loss of its attempts, and so before any of them is sent elsewhere.
  state.batch.emplace_back(Erase{keys::only(keys::member(worker.name()))});
  lose_flights(state, worker, why);
  worker.presence = Presence::lost;
  worker.why_lost = std::move(why);
  worker.lost_at = state.next_fence;
  state.fleet.set_tick(worker, state.now + listed_as_lost);
  stop_awaiting(state, worker);
}

void tick_members(State& state) {
  while (Worker* worker = state.fleet.pop_tick(state.now)) {
    if (worker->presence == Presence::lost) {
      state.fleet.remove(*worker);
      continue;
    }
    const Duration timeout = state.settings.worker_timeout;
    const TimePoint deadline =
        std::max(worker->has_link() ? worker->heard_at + timeout : worker->deadline, state.sheltered_until);
    if (state.now >= deadline) {
      std::string why = worker->has_link()                   ? "it was silent for " + format_duration(timeout)
                        : state.awaited.contains(worker->id) ? "it did not come back after the coordinator's restart"
                                                             : "its connection closed";
      state.warn(fmt::format("worker {} is lost, with {} running: {}", worker->name(), worker->running.size(), why));
      ++state.effects.tally.workers_expired;
      announce(state, EventType::worker_lost, *worker, why);
      give_up(state, *worker, std::move(why));
    } else if (worker->has_link()) {
      state.fleet.reindex(*worker, state.now);
      worker->doubts.forget_old(state.now);
      ping(state, *worker);
      state.fleet.set_tick(*worker, std::min(deadline, next_ping(state, *worker)));
    } else {
      wait_for_return(state, *worker, deadline);
    }
  }
  for (auto& waiting = state.on_probation; !waiting.empty() && waiting.front().first <= state.now;
       waiting.pop_front()) {
    if (!state.links.contains(waiting.front().second)) state.effects.closes.push_back(waiting.front().second);
  }
}

}  // namespace dorami::core
