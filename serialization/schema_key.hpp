#pragma once
#include <fmt/core.h>

#include <algorithm>
#include <span>
#include <string_view>
#include <vector>

#include "common/views.hpp"
#include "serialization/field.hpp"

/// The keys of a job. The parser and the JSON Schema both follow these tables.
namespace dorami::schema {

template <class Target>
struct Key {
  std::string_view name;
  /// Its entries in a JSON Schema.
  std::string_view type;
  std::string_view meaning;
  /// Null for a key that depends on others, and that the job's reader therefore reads itself.
  void (*read)(const Field& value, Target& target) = nullptr;
  bool required = false;
};

template <class Target>
using Keys = std::span<const Key<Target>>;

Keys<JobSpec> job_keys();
Keys<StepSpec> step_keys();
Keys<Range> range_keys();
Keys<ScheduleSpec> schedule_keys();
Keys<JobChange> change_keys();

/// Refuses a key that is not among `keys`. False if it has no reader. A null is as good as no entry.
template <class Target>
bool read_key(Keys<Target> keys, std::string_view name, const Field& value, Target& target) {
  const auto key = std::ranges::find(keys, name, &Key<Target>::name);
  if (key == keys.end()) {
    std::vector<std::string_view> known;
    for (const Key<Target>& other : keys) known.push_back(other.name);
    value.refuse_unknown(known);
  }
  if (key->read != nullptr && value.kind() != Kind::null) key->read(value, target);
  return key->read != nullptr;
}

template <class Target>
Target read_map(const Field& map, Keys<Target> keys) {
  Target target;
  std::vector<std::string_view> missing;
  for (const Key<Target>& key : keys) {
    if (key.required) missing.push_back(key.name);
  }
  map.for_each_entry([&](std::string_view name, const Field& value) {
    read_key(keys, name, value, target);
    if (value.kind() != Kind::null) std::erase(missing, name);
  });
  if (!missing.empty()) map.refuse(fmt::format("needs '{}'", missing.front()));
  return target;
}

/// Calls `visit` for each item of a list, or once for a value that is no list.
inline void for_one_or_each(const Field& value, const std::function<void(const Field&)>& visit) {
  if (value.kind() == Kind::list) return value.for_each_item(visit);
  visit(value);
}

/// The `files` of a request.
std::vector<FileSpec> read_shipped_files(const Field& list);

/// A cycle among the steps' needs, with its first step again at the end; or nothing.
std::vector<StepIndex> find_cycle(const std::vector<StepSpec>& steps);

}  // namespace dorami::schema
