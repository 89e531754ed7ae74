#include "tests/sim/harness/memory_store.hpp"

namespace dorami::sim {

void MemoryStore::apply(const Batch& batch) {
  for (const auto& change : batch) {
    if (const auto* put = std::get_if<Put>(&change)) {
      records_.insert_or_assign(put->key, put->value);
    } else if (const KeyRange& range = std::get<Erase>(change).range; range.from < range.to) {
      records_.erase(records_.lower_bound(range.from), records_.lower_bound(range.to));
    }
  }
}

std::optional<std::string> MemoryStore::get(std::string_view key) {
  const auto found = records_.find(key);
  return found == records_.end() ? std::nullopt : std::optional(found->second);
}

void MemoryStore::scan(const KeyRange& range, Order order, const Visit& visit) {
  if (range.from >= range.to) return;
  auto first = records_.lower_bound(range.from);
  auto end = records_.lower_bound(range.to);
  while (first != end) {
    const auto record = order == Order::ascending ? first++ : --end;
    if (!visit(record->first, record->second)) return;
  }
}

void MemoryStore::scan_keys(const KeyRange& range, const VisitKey& visit) {
  scan(range, Order::ascending, [&](std::string_view key, std::string_view) { return visit(key); });
}

}  // namespace dorami::sim
