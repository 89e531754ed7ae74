#pragma once
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "common/spec.hpp"
#include "serialization/wire.hpp"

/// The jobs and the machines of a simulation, before it runs.
namespace dorami::sim {

enum class OnSigterm : std::uint8_t { dies, exits_zero, ignores };

/// What a step's tasks do: work, print and perhaps checkpoint, round after round.
struct Program {
  /// For all rounds together, plus up to `spread`.
  Duration lasts = 20ms;
  Duration spread{};
  std::uint32_t rounds = 1;
  /// Padding for each round's output and log.
  std::uint32_t prints = 0;
  std::uint32_t logs = 0;
  bool checkpoints = false;
  /// Chances for each round, after it has printed.
  double fails = 0;
  double hangs = 0;
  /// Attempts up to this number fail in their first round.
  std::uint32_t failing_attempts = 0;
  OnSigterm on_sigterm = OnSigterm::dies;
  /// Set if a failure asks for this wait.
  std::optional<Duration> retry_after;
  /// Tasks that each round spawns, into that step or else its own.
  std::uint32_t spawns = 0;
  std::optional<StepIndex> spawns_into;
  /// It first reads the outputs of the first step that it needs.
  bool reads_input = false;
};

struct JobPlan {
  JobSpec spec;
  /// One for each step.
  std::vector<Program> programs;
};

/// Inputs and files follow from where they are, so that any reader can check them.
/// As in a URL, {host} of an input is one of three, and {/} one of eleven.
inline std::string input_at(std::uint64_t position) {
  return 'h' + std::to_string(position % 3) + '/' + std::to_string(position) + "/p" + std::to_string(position % 11);
}
inline std::string bundle_at(std::uint64_t offset, std::uint64_t size) {
  std::string bytes(size, '\0');
  for (char& byte : bytes) byte = static_cast<char>(offset++ % 251);
  return bytes;
}

/// Builds a job of one step.
struct StepPlan {
  JobSpec job;
  StepSpec spec{.name = "main"};
  Program program;

  StepPlan& lasting(Duration span, Duration spread = {}) {
    return set(program.lasts, span).set(program.spread, spread);
  }
  StepPlan& checkpointing(std::uint32_t rounds) { return set(program.rounds, rounds).set(program.checkpoints, true); }
  StepPlan& printing(std::uint32_t bytes) { return set(program.prints, bytes); }
  StepPlan& failing(std::uint32_t attempts) { return set(program.failing_attempts, attempts); }
  StepPlan& on_sigterm(OnSigterm reaction) { return set(program.on_sigterm, reaction); }
  StepPlan& tasks(std::int64_t count) { return set(spec.range, Range{1, count}); }
  StepPlan& inputs(std::uint64_t count) { return set(spec.inputs, InputSlice{0, count}); }
  StepPlan& named(const std::string& name) { return set(spec.name, name); }
  StepPlan& needs(const std::vector<StepIndex>& steps, When when = When::succeeded) {
    return set(spec.needs, steps).set(spec.when, when);
  }
  StepPlan& estimate(Duration span) { return set(spec.estimate, span); }
  StepPlan& delay(Duration span) { return set(spec.delay, span); }
  StepPlan& spawning(std::uint32_t each, std::uint32_t max_depth) {
    return set(program.spawns, each).set(spec.max_depth, max_depth);
  }
  StepPlan& dedup(const std::string& pattern) { return set(spec.dedup, pattern); }
  StepPlan& key_limit(const std::string& pattern, std::uint64_t most) {
    return set(spec.key, pattern).set(spec.key_limit, most);
  }
  StepPlan& key_interval(const std::string& pattern, Duration span) {
    return set(spec.key, pattern).set(spec.key_interval, span);
  }
  StepPlan& asking_to_wait(Duration span) { return set(program.retry_after, span); }
  StepPlan& near_target() { return set(spec.near, "target:1"); }
  StepPlan& retries(std::uint32_t count) { return set(spec.retries, count); }
  StepPlan& timeout(Duration span) { return set(spec.timeout, span); }
  StepPlan& at_most_once() { return set(spec.on_lost, OnLost::fail); }
  StepPlan& region(const std::string& name) { return set(spec.region, name); }
  StepPlan& label(const std::string& key, const std::string& value) { return set(spec.labels[key], value); }
  StepPlan& resource(const std::string& name, std::uint32_t amount) { return set(spec.resources[name], amount); }
  StepPlan& priority(std::int32_t level) { return set(job.priority, level); }
  StepPlan& limit(std::uint64_t most) { return set(job.limit, most); }
  StepPlan& max_fails(std::uint64_t most) { return set(job.max_fails, most); }
  StepPlan& file(std::uint64_t size) { return set(job.files, std::vector<FileSpec>{{"data", size, "digest"}}); }

  /// Steps of equal duration run the same command, so what is learnt of one holds for the next.
  operator JobPlan() const {
    JobPlan plan{job, {program}};
    plan.spec.steps.emplace_back(spec).run = {"sleep", format_duration(program.lasts)};
    return plan;
  }

 private:
  template <class Field, class Value>
  StepPlan& set(Field& field, const Value& value) {
    field = value;
    return *this;
  }
};

/// A job of several steps. Those that have no name of their own are numbered.
inline JobPlan workflow(const std::vector<StepPlan>& steps) {
  JobPlan plan;
  for (const StepPlan& step : steps) {
    StepSpec& spec = plan.spec.steps.emplace_back(JobPlan(step).spec.steps.front());
    if (spec.name == "main") spec.name = 's' + std::to_string(plan.programs.size());
    plan.programs.push_back(step.program);
  }
  return plan;
}

struct WorkerPlan {
  wire::Hello self;
  Duration round_trip = 2ms;
  Duration grace = 30s;
  /// Multiplies its tasks' durations.
  double slowness = 1;
  /// It fails every task at once.
  bool broken = false;
  /// The chance that a write to its disk fails.
  double disk_faults = 0;
  /// To any target of `near`; empty if it can't reach one.
  std::optional<Duration> distance = 1ms;

  WorkerPlan& rtt(Duration span) { return set(round_trip, span); }
  WorkerPlan& slots(std::uint32_t count) { return set(self.slots, count); }
  WorkerPlan& region(const std::string& name) { return set(self.region, name); }
  WorkerPlan& label(const std::string& key, const std::string& value) { return set(self.labels[key], value); }
  WorkerPlan& resource(const std::string& name, std::uint32_t amount) { return set(self.resources[name], amount); }
  WorkerPlan& from_target(std::optional<Duration> span) { return set(distance, span); }
  WorkerPlan& slower_by(double factor) { return set(slowness, factor); }

 private:
  template <class Field>
  WorkerPlan& set(Field& field, const Field& value) {
    field = value;
    return *this;
  }
};

inline StepPlan step() { return {}; }
inline WorkerPlan worker(std::string name) { return {.self = {.name = std::move(name)}}; }

}  // namespace dorami::sim
