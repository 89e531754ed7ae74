#include "coordinator/core/job.hpp"

#include "serialization/codec.hpp"
#include "serialization/keys.hpp"
#include "serialization/payload.hpp"

namespace dorami::core {

using stored::Outcomes;
using stored::Results;

Job::Job(stored::Job stored) : definition(std::move(stored.definition)), summary(std::move(stored.summary)) {
  steps.reserve(definition.spec.steps.size());
  for (const StepSpec& spec : definition.spec.steps) {
    steps.push_back({.job = this, .index = static_cast<StepIndex>(steps.size()), .spec = &spec});
  }
  for (const auto& [index, record] : stored.steps) steps.at(index).record = record;
  for (const auto& [index, digests] : stored.seen) steps.at(index).seen.load(digests);
  for (Step& step : steps) {
    step.add_fresh({0, step.spec->dedup.empty() ? step.own_tasks : step.record.screened});
    step.add_fresh({step.own_tasks, step.record.spawned});
  }
  for (auto& [key, outcomes] : stored.outcomes) load_page(key, std::move(outcomes));
  for (auto& [key, history] : stored.histories) {
    Step& step = steps.at(key.first);
    if (step.is_waiting(key.second)) step.load_history(key.second, std::move(history));
  }
}

Step* Job::step_named(std::string_view name) {
  if (names_.empty()) {
    for (Step& step : steps) names_.emplace(step.spec->name, &step);
  }
  const auto found = names_.find(name);
  return found == names_.end() ? nullptr : found->second;
}

void Job::load_page(PageKey key, Outcomes outcomes) {
  Step& step = steps.at(key.first);
  const auto load = [&](const std::vector<Interval>& spans) {
    std::uint64_t count = 0;
    for (const Interval span : spans) {
      step.remove_fresh(span);
      count += span.count;
    }
    return count;
  };
  const std::uint64_t failed = load(outcomes.failed);
  const std::uint64_t size = failed + load(outcomes.succeeded) + load(outcomes.duplicates);
  step.ended += size;
  step.failed += failed;
  if (size < Outcomes::page_size) pages_[key] = {std::move(outcomes), size};
}

void Job::add_result(Step& step, stored::Result result) {
  Page& page = pages_[{step.index, result.index / Outcomes::page_size}];
  ++page.size;
  if (result.succeeded()) {
    add_index(page.outcomes.succeeded, result.index);
    ++summary.succeeded;
  } else {
    add_index(page.outcomes.failed, result.index);
    ++summary.failed;
    ++step.failed;
  }
  ++step.ended;
  new_results_[{step.index, result.index / Results::page_size}].items.push_back(std::move(result));
}

void Job::add_duplicate(Step& step, TaskIndex index) {
  const PageKey key{step.index, index / Outcomes::page_size};
  Page& page = pages_[key];
  ++page.size;
  add_index(page.outcomes.duplicates, index);
  changed_pages_.insert(key);
  ++step.ended;
  ++step.record.duplicates;
  ++summary.duplicates;
  --summary.total;
}

void Job::add_spawned(Step& step, std::string_view input, std::uint32_t depth, Batch& batch) {
  step.unwritten.append(std::to_string(depth)).append(1, ' ').append(input).append(1, '\0');
  ++step.unwritten_count;
  ++step.record.spawned;
  step.record.spawned_bytes += input.size();
  ++summary.total;
  if (step.unwritten.size() >= input_part_size) write_spawned(step, batch);
}

void Job::write_spawned(Step& step, Batch& batch) const {
  const std::uint64_t count = std::exchange(step.unwritten_count, 0);
  if (count == 0) return;
  batch.emplace_back(Put{keys::part(keys::spawned(id(), step.index), {step.record.spawned - count, count}),
                         std::exchange(step.unwritten, {})});
}

void Job::add_to_feed(const stored::FeedEntry& entry, Batch& batch) {
  batch.emplace_back(Put{keys::feed(id(), summary.feed_size++), encode(entry)});
}

void Job::flush(Batch& batch) {
  for (const auto& [key, results] : new_results_) {
    const auto [step, page] = key;
    batch.emplace_back(Put{keys::with(keys::results(id(), step, page), summary.feed_size), encode(results)});
    add_to_feed(stored::ResultsEntry{step, page}, batch);
    changed_pages_.emplace(step, page * Results::page_size / Outcomes::page_size);
  }
  new_results_.clear();
  for (const PageKey& key : std::exchange(changed_pages_, {})) {
    const Page& page = pages_.at(key);
    batch.emplace_back(Put{keys::outcomes(id(), key.first, key.second), encode(page.outcomes)});
    if (page.size == Outcomes::page_size) pages_.erase(key);
  }
  for (const StepIndex index : std::exchange(changed_steps_, {})) {
    Step& step = steps[index];
    write_spawned(step, batch);
    if (std::string digests = step.seen.take_new(); !digests.empty()) {
      const std::uint64_t serial = step.record.screened + step.record.spawned;
      batch.emplace_back(Put{keys::with(keys::with(keys::seen(id()), index), serial), std::move(digests)});
    }
    batch.emplace_back(Put{keys::step(id(), index), encode(step.record)});
  }
  batch.emplace_back(Put{keys::summary(id()), encode(summary)});
}

}  // namespace dorami::core
