#include <fmt/core.h>

#include <algorithm>

#include "worker/executor/attempts.hpp"

namespace dorami::exec {
namespace {

std::string step_name_too_long() { return fmt::format("no step has a name of over {} bytes", limits::name); }

/// Empty if they may join the brood.
std::string why_refused(const Spawned& spawned, const Attempts::Brood& brood) {
  if (spawned.step.size() > limits::name) return step_name_too_long();
  std::uint64_t bytes = brood.bytes;
  for (const std::string& input : spawned.inputs) {
    if (input.size() > limits::input) return "an input may hold at most " + format_size(limits::input);
    if (input.find('\0') != std::string::npos) return "an input can't hold a NUL byte";
    bytes += input.size() + 1;
  }
  // Each change of step costs a message.
  if (bytes + brood.spawns.size() * sizeof(wire::Spawn) <= limits::spawn_bytes) return {};
  return fmt::format("a task may spawn at most {} between two checkpoints", format_size(limits::spawn_bytes));
}

}  // namespace

void Attempts::on(SaveCheckpoint save, TimePoint /*now*/) {
  Attempt* attempt = caller(save.call, save.fence);
  if (attempt == nullptr) return;
  const auto refuse = [&](Fault fault, const std::string& why) {
    answer({save.call, Error(fault, why + "; the previous checkpoint is kept")});
  };
  if (save.bytes.size() > limits::checkpoint) {
    refuse(Fault::too_large, "a checkpoint may hold at most " + format_size(limits::checkpoint));
  } else if (attempt->truncated) {
    refuse(Fault::conflict, "some of this attempt's output was not kept");
  } else if (attempt->saves.size() >= saves_at_once) {
    refuse(Fault::unavailable, fmt::format("this attempt already has {} checkpoints under way", saves_at_once));
  } else {
    attempt->saves.push_back({save.call, {save.fence, attempt->output.size(), std::move(save.bytes)}});
    if (Brood* brood = attempt->brood.get()) {
      attempt->saves.back().spawns = std::exchange(*brood, {.count = brood->count}).spawns;
    }
    attempt->output.flush();
    give_turn(*attempt);
  }
}

void Attempts::on(const LoadCheckpoint& load, TimePoint /*now*/) {
  if (const Attempt* attempt = caller(load.call, load.fence)) {
    answer({load.call, std::nullopt, attempt->last_checkpoint()});
  }
}

void Attempts::on(const ReportProgress& report, TimePoint now) {
  Attempt* attempt = caller(report.call, report.progress.fence);
  if (attempt == nullptr) return;
  attempt->progress = report.progress;
  attempt->progress_changed = true;
  note_activity(*attempt, now);
  answer({report.call});
}

void Attempts::on(Spawned spawned, TimePoint now) {
  Attempt* attempt = caller(spawned.call, spawned.fence);
  if (attempt == nullptr) return;
  if (!attempt->brood) attempt->brood = std::make_unique<Brood>();
  Brood& brood = *attempt->brood;
  if (const std::string why = why_refused(spawned, brood); !why.empty()) {
    answer({spawned.call, Error(Fault::too_large, why)});
    // Or a later checkpoint would be saved without them.
    attempt->truncated = true;
    return stop(*attempt, Ending::error, "what it spawned was refused: " + why, now);
  }
  for (std::string& input : spawned.inputs) {
    if (brood.spawns.empty() || brood.spawns.back().step != spawned.step || brood.bytes_in_last >= limits::piece) {
      brood.spawns.push_back({attempt->fence, spawned.step, attempt->run->depth, brood.count});
      brood.bytes_in_last = 0;
    }
    brood.bytes += input.size() + 1;
    brood.bytes_in_last += input.size() + sizeof(std::uint64_t);
    ++brood.count;
    brood.spawns.back().inputs.push_back(std::move(input));
  }
  attempt->last_active = now;
  answer({spawned.call});
}

void Attempts::on(const RetryAfter& request, TimePoint /*now*/) {
  Attempt* attempt = caller(request.call, request.fence);
  if (attempt == nullptr) return;
  attempt->retry_after = std::clamp(request.wait, Duration{}, limits::retry_after);
  answer({request.call});
}

void Attempts::on(ReadOutputs read, TimePoint /*now*/) {
  Attempt* attempt = caller(read.call, read.fence);
  if (attempt == nullptr) return;
  if (read.step.size() > limits::name) return answer({read.call, Error(Fault::bad_input, step_name_too_long())});
  ++attempt->reads;
  ++reads_made_;
  reads_.emplace(reads_made_, Read{read.call, {reads_made_, read.fence, std::move(read.step), read.from}});
  urgent_ = true;
}

void Attempts::on(wire::Outputs outputs, TimePoint now) {
  const auto read = reads_.extract(outputs.request);
  if (!read) return;
  Attempt& attempt = attempts_.at(read.mapped().request.fence);
  --attempt.reads;
  attempt.last_active = now;
  set_timer(attempt);
  if (!outputs.error.empty()) return answer({read.mapped().call, Error(Fault::bad_input, outputs.error)});
  answer({read.mapped().call, std::nullopt, std::move(outputs.bytes), outputs.next});
}

void Attempts::fail_reads(Attempt& attempt, const Error& why) {
  if (std::exchange(attempt.reads, 0) == 0) return;
  std::erase_if(reads_, [&](const auto& entry) {
    if (entry.second.request.fence != attempt.fence) return false;
    answer({entry.second.call, why});
    return true;
  });
}

Attempts::Attempt* Attempts::caller(CallId call, Fence fence) {
  Attempt* attempt = find(fence);
  if (attempt == nullptr || attempt->exit || attempt->dropped) {
    answer({call, superseded()});
    return nullptr;
  }
  attempt->known = true;
  return attempt;
}

void Attempts::answer(Answer answer) {
  if (answer.call != no_call) actions_.emplace_back(std::move(answer));
}

}  // namespace dorami::exec
