#include <algorithm>

#include "common/command_line.hpp"
#include "tests/sim/harness/auditor.hpp"

namespace dorami::sim {
namespace {

enum class Fate : std::uint8_t { blocked, open, succeeded, failed, skipped_after_failure, skipped };

/// Of the steps up to `last`. In a simulation a step needs only earlier ones.
std::vector<Fate> fates_of(const JobRecord& job, StepIndex last) {
  std::vector<Fate> fates;
  for (StepIndex index = 0; index <= last; ++index) {
    const StepSpec& spec = job.plan.spec.steps[index];
    const StepRecord& step = job.steps[index];
    const auto count = [&](std::initializer_list<Fate> wanted) {
      return static_cast<std::size_t>(std::ranges::count_if(
          spec.needs, [&](StepIndex need) { return std::ranges::find(wanted, fates.at(need)) != wanted.end(); }));
    };
    const bool after_failure = count({Fate::failed, Fate::skipped_after_failure}) > 0;
    const bool runs = spec.when == When::always ||
                      (spec.when == When::failed ? after_failure : count({Fate::succeeded}) == spec.needs.size());
    if (count({Fate::blocked, Fate::open}) > 0) {
      fates.push_back(Fate::blocked);
    } else if (!runs) {
      fates.push_back(after_failure ? Fate::skipped_after_failure : Fate::skipped);
    } else if (step.succeeded + step.failed < step.tasks) {
      fates.push_back(Fate::open);
    } else {
      fates.push_back(step.failed > 0 ? Fate::failed : Fate::succeeded);
    }
  }
  return fates;
}

std::string own_input(const StepSpec& spec, TaskIndex index) {
  return spec.inputs ? input_at(spec.inputs->first + index) : "";
}

}  // namespace

void Auditor::count_own_tasks(JobRecord& job) {
  for (const StepSpec& spec : job.plan.spec.steps) {
    StepRecord& step = job.steps.emplace_back(StepRecord{spec.task_count()});
    if (spec.dedup.empty()) continue;
    for (TaskIndex index = 0; index < step.tasks; ++index) {
      step.values.insert(fill_template(spec, spec.dedup, index, own_input(spec, index)));
    }
    step.tasks = step.values.size();
  }
}

void Auditor::check_counts(const JobRecord& job, const stored::Summary& summary) {
  const std::vector<Fate> fates = fates_of(job, static_cast<StepIndex>(job.steps.size() - 1));
  std::uint64_t tasks = 0;
  std::uint64_t skipped = 0;
  // The coordinator finds duplicates as it goes, and never looks at those of a step that it has skipped.
  bool all_screened = summary.unended() == 0;
  for (std::size_t index = 0; index < fates.size(); ++index) {
    const StepRecord& step = job.steps[index];
    tasks += step.tasks;
    if (fates[index] < Fate::skipped_after_failure) continue;
    skipped += step.tasks - step.succeeded - step.failed;
    all_screened = all_screened && job.plan.spec.steps[index].dedup.empty();
  }
  expect(summary.total >= tasks, "no spawned task is lost");
  expect(!all_screened || (summary.total == tasks && summary.skipped == skipped),
         "a job has just the tasks that were spawned, and skips just those that it should");
  expect(summary.state != JobState::succeeded || job.succeeded + skipped == tasks,
         "a job succeeds only if all tasks do that are not skipped");
}

void Auditor::check_needs(const AttemptRecord& attempt) {
  if (ledger_.spec_of(attempt.task).needs.empty()) return;
  expect(fates_of(ledger_.jobs.at(attempt.task.job), attempt.task.step).back() == Fate::open,
         "a step is sent only once what it needs has ended as its `when` asks", attempt);
}

void Auditor::check_input(AttemptRecord& attempt, const exec::Start& start) {
  const StepSpec& spec = ledger_.spec_of(start.task);
  StepRecord& step = ledger_.jobs.at(start.task.job).steps[start.task.step];
  const TaskIndex index = start.task.index;
  if (index < spec.task_count()) {
    expect(start.input == own_input(spec, index) && start.depth == 0, "a task gets its own input", attempt);
  } else {
    const auto spawn = step.spawned.find(start.input);
    expect(spawn != step.spawned.end() && spawn->second == start.depth,
           "a spawned task comes from a stored checkpoint or success", attempt);
  }
  attempt.depth = start.depth;
  if (!spec.key.empty()) attempt.key = fill_template(spec, spec.key, index, start.input);
  if (spec.dedup.empty() && index < spec.task_count()) return;
  const std::string value = spec.dedup.empty() ? start.input : fill_template(spec, spec.dedup, index, start.input);
  expect(step.ran.try_emplace(value, index).first->second == index, "a value, or a spawn, becomes one task", attempt);
}

void Auditor::check_key(const AttemptRecord& attempt) {
  if (!attempt.key) return;
  const StepSpec& spec = ledger_.spec_of(attempt.task);
  const JobRecord& job = ledger_.jobs.at(attempt.task.job);
  std::vector<const AttemptRecord*>& starts = ledger_.starts_by_key[*attempt.key];
  // A job's limits end with it, and its last attempts may start before their worker has heard.
  if (!attempt.cut_off && !job.keys_changed && !has_ended(job.status->state) && attempt.run == job.run) {
    std::uint64_t running = 1;
    for (const AttemptRecord* other : starts) {
      if (other->cut_off) continue;
      running += other->ended_at == never ? 1 : 0;
      const bool same_rate = other->task.job == attempt.task.job && other->task.step == attempt.task.step &&
                             other->run == attempt.run && spec.key_interval && !rates_excused_;
      expect(!same_rate || attempt.started_at - other->started_at >= scaled(*spec.key_interval, 0.98),
             "a key's tasks start no closer together than its rate allows", attempt);
    }
    expect(running <= spec.key_limit.value_or(running), "no more run at once than a key's limit allows", attempt);
  }
  starts.push_back(&attempt);
}

void Auditor::spawned(Fence fence, SpawnRecord spawn) { ledger_.attempts.at(fence).spawns.push_back(std::move(spawn)); }

void Auditor::accept_spawns(Fence fence, std::size_t count) {
  AttemptRecord& attempt = ledger_.attempts.at(fence);
  JobRecord& job = ledger_.jobs.at(attempt.task.job);
  for (; attempt.spawns_accepted < count; ++attempt.spawns_accepted) {
    const auto& [index, input] = attempt.spawns[attempt.spawns_accepted];
    const StepSpec& spec = job.plan.spec.steps[index];
    StepRecord& step = job.steps[index];
    const std::uint32_t depth = attempt.depth + 1;
    if (depth > spec.max_depth.value_or(depth)) continue;
    step.spawned[input] = depth;
    if (!spec.dedup.empty() && !step.values.insert(fill_template(spec, spec.dedup, spec.task_count(), input)).second) {
      continue;
    }
    if (!spec.max_tasks || step.tasks < *spec.max_tasks) ++step.tasks;
  }
}

void Auditor::read_input(Fence fence, const std::string& bytes) {
  const AttemptRecord& attempt = ledger_.attempts.at(fence);
  const JobRecord& job = ledger_.jobs.at(attempt.task.job);
  if (attempt.run != job.run) return;
  std::string outputs;
  for (const auto& [id, task] : job.tasks) {
    if (id.step != ledger_.spec_of(attempt.task).needs.front() || !task.result) continue;
    if (task.result->state == TaskState::succeeded) outputs += read_stream(id, Stream::output, task.result->output);
  }
  expect(bytes == outputs, "a task reads all outputs of the step that it needs, in order", attempt);
}

}  // namespace dorami::sim
