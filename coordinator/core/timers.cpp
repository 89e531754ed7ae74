#include "coordinator/core/timers.hpp"

#include <algorithm>
#include <span>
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
  // In a large fleet the next one is out of the CPU's cache, and its lines can arrive together while this one is
  // served.
  if (!heap_.empty()) {
    const auto* next = reinterpret_cast<const char*>(owners_[heap_.front().timer]);
    for (std::size_t line = 0; line < sizeof(Worker); line += 64) __builtin_prefetch(next + line);
  }
  return worker;
}

void Timers::sift(std::size_t place, Entry entry) {
  const auto fill_from = [&](std::size_t other) {
    heap_[place] = heap_[other];
    places_[heap_[place].timer] = static_cast<std::uint32_t>(place);
    place = other;
  };
  // Four children fill one cache line, and halve the depth.
  constexpr std::size_t children = 4;
  while (place > 0 && entry.when < heap_[(place - 1) / children].when) fill_from((place - 1) / children);
  for (std::size_t first = 0; (first = children * place + 1) < heap_.size();) {
    const auto family = std::span(heap_).subspan(first, std::min(children, heap_.size() - first));
    const auto earliest = std::ranges::min_element(family, {}, &Entry::when);
    if (entry.when <= earliest->when) break;
    fill_from(first + static_cast<std::size_t>(earliest - family.begin()));
  }
  heap_[place] = entry;
  places_[entry.timer] = static_cast<std::uint32_t>(place);
}

}  // namespace dorami::core
