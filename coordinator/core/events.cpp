#include "coordinator/core/events.hpp"

namespace dorami::core {
namespace {

constexpr std::size_t longest_detail = 512;

Event& add_event(State& state, EventType type, std::string_view detail) {
  Event& event = state.events.emplace_back(Event{.at = state.wall, .type = type});
  if (!detail.empty()) event.detail = detail.substr(0, longest_detail);
  return event;
}

}  // namespace

void announce(State& state, EventType type, const Job& job, std::string_view detail) {
  add_event(state, type, detail).job = job.id();
}

void announce(State& state, EventType type, const Worker& worker, std::string_view detail) {
  add_event(state, type, detail).worker = worker.name();
}

void announce(State& state, EventType type, const Flight& flight, const std::string& worker, std::string_view detail) {
  if (!state.watched.contains(every_job) && !state.watched.contains(flight.task.job)) return;
  Event& event = add_event(state, type, detail);
  event.job = flight.task.job;
  event.step = flight.step->spec->name;
  event.index = flight.task.index;
  event.attempt = flight.attempt;
  event.worker = worker;
}

void Core::watch_tasks(std::set<JobId> jobs) { state_->watched = std::move(jobs); }

}  // namespace dorami::core
