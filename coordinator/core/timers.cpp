#include "coordinator/core/timers.hpp"

#include <utility>

namespace dorami::core {

void Timers::set(Worker& worker, TimePoint when) {
  std::optional<std::uint32_t>& timer = worker.*handle_;
  if (when == never) {
    if (!timer) return;
    const std::size_t place = places_[*timer];
    unused_.push_back(*std::exchange(timer, std::nullopt));
    const Entry last = heap_.back();
    heap_.pop_back();
    if (place < heap_.size()) sift(place, last);
  } else if (timer) {
    sift(places_[*timer], {when, *timer});
  } else {
    if (unused_.empty()) {
      unused_.push_back(static_cast<std::uint32_t>(places_.size()));
      places_.emplace_back();
      owners_.emplace_back();
    }
    timer = unused_.back();
    unused_.pop_back();
    owners_[*timer] = &worker;
    heap_.emplace_back();
    sift(heap_.size() - 1, {when, *timer});
  }
}

Worker* Timers::pop(TimePoint now) {
  if (heap_.empty() || next() > now) return nullptr;
  Worker* worker = owners_[heap_.front().timer];
  set(*worker, never);
  return worker;
}

void Timers::sift(std::size_t place, Entry entry) {
  const auto fill_from = [&](std::size_t other) {
    heap_[place] = heap_[other];
    places_[heap_[place].timer] = static_cast<std::uint32_t>(place);
    place = other;
  };
  while (place > 0 && entry.when < heap_[(place - 1) / 2].when) fill_from((place - 1) / 2);
  for (std::size_t child = 2 * place + 1; child < heap_.size(); child = 2 * place + 1) {
    if (child + 1 < heap_.size() && heap_[child + 1].when < heap_[child].when) ++child;
    if (entry.when <= heap_[child].when) break;
    fill_from(child);
  }
  heap_[place] = entry;
  places_[entry.timer] = static_cast<std::uint32_t>(place);
}

}  // namespace dorami::core
