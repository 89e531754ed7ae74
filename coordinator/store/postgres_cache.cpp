#include "coordinator/store/postgres_cache.hpp"

#include <algorithm>

#include "common/overloaded.hpp"

namespace dorami::postgres {
namespace {

/// The allocations around a key and its value.
constexpr std::uint64_t overhead = 192;

}  // namespace

Cache::Cache(std::uint64_t capacity) : capacity_(std::max(capacity, overhead)), size_(overhead) { stretches_[""]; }

Cache::Answer Cache::first(const KeyRange& range, Order order) {
  if (range.from >= range.to) return {};
  return order == Order::ascending ? lowest(range) : highest(range);
}

Cache::Answer Cache::lowest(const KeyRange& range) {
  for (auto place = around(range.from); place->first < range.to; ++place) {
    auto& [key, stretch] = *place;
    stretch.was_used = true;
    if (stretch.kind == Kind::unknown) return {.unknown = KeyRange{std::max(key, range.from), range.to}};
    if (stretch.kind == Kind::record && key >= range.from) return {.record = Record{key, stretch.value}};
  }
  return {};
}

Cache::Answer Cache::highest(const KeyRange& range) {
  const std::string* end = &range.to;
  for (auto place = stretches_.lower_bound(range.to); *end > range.from; end = &place->first) {
    auto& [key, stretch] = *--place;
    stretch.was_used = true;
    if (stretch.kind == Kind::unknown) return {.unknown = KeyRange{range.from, *end}};
    if (stretch.kind == Kind::record && key >= range.from) return {.record = Record{key, stretch.value}};
  }
  return {};
}

void Cache::apply(const Batch& batch) {
  const Overloaded one{[this](const Put& change) { put({change.key, std::make_shared<std::string>(change.value)}); },
                       [this](const Erase& change) { erase(change.range); }};
  for (const auto& change : batch) std::visit(one, change);
}

void Cache::learn(const KeyRange& range, const std::vector<Record>& records) {
  for (const Record& record : records) {
    const auto& [key, stretch] = *around(record.key);
    const bool lacks_value = stretch.kind == Kind::record && key == record.key && !stretch.value;
    if (stretch.kind == Kind::unknown || lacks_value) put(record);
  }
  const auto end = cut(range.to);
  for (auto place = cut(range.from); place != end; place = join(place)) {
    if (place->second.kind == Kind::unknown) set(place, Kind::empty);
  }
  join(end);
}

/// The clock algorithm: the hand forgets a stretch that has not been used since it last came by.
void Cache::trim() {
  if (size_ <= capacity_) return;
  auto place = stretches_.lower_bound(hand_);
  while (size_ > capacity_) {
    if (place == stretches_.end()) place = stretches_.begin();
    if (place->second.kind == Kind::unknown || std::exchange(place->second.was_used, false)) {
      ++place;
      continue;
    }
    set(place, Kind::unknown);
    join(std::next(place));
    place = join(place);
  }
  hand_ = place == stretches_.end() ? "" : place->first;
}

Cache::Place Cache::around(const std::string& key) { return std::prev(stretches_.upper_bound(key)); }

Cache::Place Cache::cut(const std::string& key) {
  const auto before = around(key);
  if (before->first == key) return before;
  size_ += key.size() + overhead;
  return stretches_.emplace_hint(std::next(before), key,
                                 Stretch{before->second.kind == Kind::unknown ? Kind::unknown : Kind::empty});
}

void Cache::set(Place place, Kind kind, std::shared_ptr<const std::string> value) {
  if (value) size_ += value->size();
  if (place->second.value) size_ -= place->second.value->size();
  place->second = {.kind = kind, .value = std::move(value)};
}

Cache::Place Cache::remove(Place place) {
  set(place, Kind::unknown);
  size_ -= place->first.size() + overhead;
  return stretches_.erase(place);
}

Cache::Place Cache::join(Place place) {
  const Kind kind = place->second.kind;
  const bool adds_nothing = place != stretches_.begin() && kind != Kind::record &&
                            (kind == Kind::unknown) == (std::prev(place)->second.kind == Kind::unknown);
  return adds_nothing ? remove(place) : std::next(place);
}

void Cache::put(const Record& record) {
  const auto place = cut(record.key);
  if (place->second.kind == Kind::unknown) cut(record.key + '\0');
  set(place, Kind::record, record.value);
}

void Cache::erase(const KeyRange& range) {
  if (range.from >= range.to) return;
  const auto start = cut(range.from);
  const auto end = cut(range.to);
  for (auto place = std::next(start); place != end;) place = remove(place);
  set(start, Kind::empty);
  join(end);
  join(start);
}

}  // namespace dorami::postgres
