#include "coordinator/core/spawning.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "common/command_line.hpp"
#include "common/inputs.hpp"
#include "common/json_text.hpp"
#include "coordinator/core/intake.hpp"
#include "coordinator/core/workflow.hpp"

namespace dorami::core {
namespace {

Step* target_of(const wire::Spawn& spawn, Step& own) {
  return spawn.step.empty() ? &own : own.job->step_named(spawn.step);
}

/// Leaves out what an earlier checkpoint of this attempt committed, and a new link has brought again.
void drop_repeats(std::vector<wire::Spawn>& spawns, std::uint64_t committed) {
  std::erase_if(spawns, [&](const wire::Spawn& spawn) { return spawn.offset + spawn.inputs.size() <= committed; });
}

/// Turns a tagged input into the form that this step stores.
void convert_for(const StepSpec& step, std::string& input) {
  if (!has_tagged_inputs(step)) {
    if (input.starts_with(json_tag)) input = untag(input);
  } else if (step.records && input.starts_with('{') && json::is_json_line(input)) {
    input = tag_json(input);
  }
}

std::optional<std::string> prepare(wire::Spawn& spawn, Step& own) {
  const Step* step = target_of(spawn, own);
  if (step == nullptr) return fmt::format("the job has no step '{}'", spawn.step.substr(0, limits::name));
  const std::string& name = step->spec->name;
  if (step->record.sealed) {
    return fmt::format("step {0} has ended and what needs it has begun; make {0}, or those steps, need {1}", name,
                       own.spec->name);
  }
  if (!step->spec->max_tasks && step->record.spawned + spawn.inputs.size() > limits::spawned_tasks) {
    return fmt::format("step {} would pass {} spawned tasks; set max_tasks to allow more", name, limits::spawned_tasks);
  }
  for (std::string& input : spawn.inputs) {
    convert_for(*step->spec, input);
    if (input.find('\0') != std::string::npos) return fmt::format("an input for step {} has a NUL byte", name);
  }
  return std::nullopt;
}

void add_tasks(State& state, Step& step, const wire::Spawn& spawn) {
  Job& job = *step.job;
  const StepSpec& spec = *step.spec;
  const std::uint32_t depth = spawn.depth + 1;
  const TaskIndex first = step.size();
  for (const std::string& input : spawn.inputs) {
    std::optional<SeenValues::Digest> digest;
    if (!spec.dedup.empty()) digest = SeenValues::digest_of(dedup_value(spec, step.size(), input));
    if (digest && step.seen.contains(*digest)) {
      ++job.summary.duplicates;
    } else if (depth > spec.max_depth.value_or(depth) ||
               step.size() - step.record.duplicates >= spec.max_tasks.value_or(unlimited)) {
      // It stays unseen, since a shorter way may lead to it yet.
      ++job.summary.capped;
    } else {
      if (digest) step.seen.add(*digest);
      reopen(step);
      job.add_spawned(step, input, depth, state.batch);
    }
  }
  state.unflushed.insert(job.id());
  const std::uint64_t added = step.size() - first;
  if (added == 0) return;
  job.mark_changed(step);
  if (step.record.skipped) {
    job.summary.skipped += added;
    state.effects.tally.skipped += added;
  }
  admit_after_commit(state, step, {first, added});
}

}  // namespace

std::optional<std::string> commit_spawns(State& state, Worker& worker, const Flight& flight) {
  auto pending = worker.spawns.extract(flight.fence);
  if (!pending) return std::nullopt;
  std::vector<wire::Spawn>& spawns = pending.mapped().items;
  Step& own = *flight.step;
  Task* task = own.find(flight.task.index);
  if (task != nullptr && task->history.spawner == flight.fence) drop_repeats(spawns, task->history.spawned);
  for (wire::Spawn& spawn : spawns) {
    if (const auto refusal = prepare(spawn, own)) return "what it spawned was refused: " + *refusal;
  }
  for (const wire::Spawn& spawn : spawns) {
    add_tasks(state, *target_of(spawn, own), spawn);
    if (task == nullptr) continue;
    task->history.spawner = flight.fence;
    task->history.spawned = spawn.offset + spawn.inputs.size();
  }
  return std::nullopt;
}

}  // namespace dorami::core
