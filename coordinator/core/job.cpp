#include "coordinator/core/job.hpp"

#include "serialization/codec.hpp"
#include "serialization/keys.hpp"

namespace dorami::core {

using stored::Outcomes;
using stored::Results;

TaskId Step::id_of(TaskIndex task) const { return {job->id(), index, task}; }

std::int32_t Step::priority() const { return job->summary.priority + spec->priority; }

Task* Step::find(TaskIndex task) {
  const auto found = tasks.find(task);
  return found == tasks.end() ? nullptr : &found->second;
}

void Step::add_waiting(TaskIndex task) {
  if (tasks.contains(task)) {
    invariant(again.insert(task).second, "a task waits once");
  } else {
    fresh.add({task, 1});
  }
}

void Step::remove_waiting(TaskIndex task) {
  if (again.erase(task) == 0) fresh.remove({task, 1});
}

Job::Job(stored::Job stored) : definition(std::move(stored.definition)), summary(std::move(stored.summary)) {
  steps.reserve(definition.spec.steps.size());
  for (const StepSpec& spec : definition.spec.steps) {
    steps.push_back({.job = this, .index = static_cast<StepIndex>(steps.size()), .spec = &spec});
    steps.back().fresh.add({0, spec.task_count()});
  }
  for (const auto& [key, outcomes] : stored.outcomes) load_page(key, outcomes);
  for (auto& [key, history] : stored.histories) {
    Step& step = steps.at(key.first);
    if (!step.fresh.contains(key.second)) continue;
    if (history.floor < summary.floor) {
      // `retry` gives a task its retries back, and leaves it its checkpoint.
      history = {.attempts = history.attempts, .has_checkpoint = history.has_checkpoint, .kept = history.kept};
    }
    step.remove_waiting(key.second);
    step.tasks[key.second].history = std::move(history);
    step.add_waiting(key.second);
  }
}

void Job::load_page(PageKey key, const Outcomes& outcomes) {
  Step& step = steps.at(key.first);
  Page page;
  for (const Interval span : outcomes.succeeded) {
    page.succeeded.add(span);
    step.fresh.remove(span);
  }
  for (const Interval span : outcomes.failed) {
    page.failed.add(span);
    step.fresh.remove(span);
  }
  step.failed += page.failed.size();
  if (page.succeeded.size() + page.failed.size() < Outcomes::page_size) pages_[key] = std::move(page);
}

void Job::add_result(Step& step, stored::Result result) {
  Page& page = pages_[{step.index, result.index / Outcomes::page_size}];
  if (result.succeeded()) {
    page.succeeded.add({result.index, 1});
    ++summary.succeeded;
  } else {
    page.failed.add({result.index, 1});
    ++summary.failed;
    ++step.failed;
  }
  new_results_[{step.index, result.index / Results::page_size}].items.push_back(std::move(result));
}

void Job::add_to_feed(const stored::FeedEntry& entry, Batch& batch) {
  batch.emplace_back(Put{keys::feed(id(), summary.feed_size++), encode(entry)});
}

void Job::flush(Batch& batch) {
  std::set<PageKey> changed;
  for (const auto& [key, results] : new_results_) {
    const auto [step, page] = key;
    batch.emplace_back(Put{keys::with(keys::results(id(), step, page), summary.feed_size), encode(results)});
    add_to_feed(stored::ResultsEntry{step, page}, batch);
    changed.emplace(step, page * Results::page_size / Outcomes::page_size);
  }
  new_results_.clear();
  for (const PageKey& key : changed) {
    const Page& page = pages_.at(key);
    batch.emplace_back(Put{keys::outcomes(id(), key.first, key.second),
                           encode(Outcomes{page.succeeded.intervals(), page.failed.intervals()})});
    if (page.succeeded.size() + page.failed.size() == Outcomes::page_size) pages_.erase(key);
  }
  batch.emplace_back(Put{keys::summary(id()), encode(summary)});
}

}  // namespace dorami::core
