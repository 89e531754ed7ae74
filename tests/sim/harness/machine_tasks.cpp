#include <fmt/core.h>

#include <utility>

#include "tests/sim/harness/machine.hpp"
#include "tests/sim/harness/show.hpp"

namespace dorami::sim {

void Machine::later(Fence fence, Duration delay, std::function<void(Running&)> action) {
  host_.after(delay, [this, fence, action = std::move(action)] {
    if (const auto task = tasks_.find(fence); task != tasks_.end()) action(task->second);
  });
}

void Machine::perform(const exec::Start& start) {
  if (world_.tracing) world_.trace(plan_.self.name, "starts " + show(start.fence) + " of " + show(start.task));
  auditor_.started(record_, start);
  const auto folder = folders_.find(start.folder);
  expect(folder != folders_.end() && folder->second.missing == 0 && !folder->second.failed,
         "a task starts in a folder that has its files");
  Running& task = tasks_[start.fence];
  task = {start.fence, start.attempt, start.folder, auditor_.ledger().program_of(start.task), 0, start.task};
  if (plan_.broken) {
    later(task.fence, 500us,
          [this](Running& same) { exit(same.fence, {Ending::not_started, 127, "no such program"}); });
  } else if (task.program.reads_input) {
    later(task.fence, {}, [this](Running& same) { read_input(same, {}); });
  } else if (task.program.checkpoints) {
    later(task.fence, {}, [this](Running& same) { load(same); });
  } else {
    work(task);
  }
}

exec::CallId Machine::expect_answer(Call call) {
  return calls_.emplace(exec::CallId{++last_call_}, std::move(call)).first->first;
}

void Machine::perform(const exec::Answer& answer) {
  auto call = calls_.extract(answer.call);
  expect(!call.empty(), "a call gets one answer");
  later(call.mapped().fence, {}, [this, answer, then = std::move(call.mapped().then)](Running& task) {
    answer.error ? exit(task.fence, {Ending::exited, 1}) : then(task, answer);
  });
}

void Machine::read_input(Running& task, wire::OutputCursor from) {
  const auto go_on = [this](Running& same, const exec::Answer& answer) {
    same.input += answer.bytes;
    if (answer.next) return read_input(same, *answer.next);
    auditor_.read_input(same.fence, same.input);
    same.program.checkpoints ? load(same) : work(same);
  };
  const Ledger& ledger = auditor_.ledger();
  const std::string& step = ledger.spec_of({task.id.job, ledger.spec_of(task.id).needs.front()}).name;
  tell_(exec::ReadOutputs{expect_answer({task.fence, go_on}), task.fence, step, from});
}

/// No two inputs are the same, but their {host} is one of three and their {/} one of twenty.
void Machine::spawn(const Running& task) {
  const std::optional<StepIndex> into = task.program.spawns_into;
  exec::Spawned spawned{exec::no_call, task.fence, into ? auditor_.ledger().spec_of({task.id.job, *into}).name : ""};
  for (std::uint32_t count = 0; count < task.program.spawns; ++count) {
    const std::uint64_t page = world_.random.below(20);
    spawned.inputs.push_back(fmt::format("h{}/{}.{}.{}/p{}", page % 3, show(task.fence), task.rounds, count, page));
    auditor_.spawned(task.fence, {into.value_or(task.id.step), spawned.inputs.back()});
  }
  tell_(std::move(spawned));
}

void Machine::load(Running& task) {
  const auto resume = [this](Running& same, const exec::Answer& answer) {
    auditor_.loaded(same.fence, answer.bytes);
    if (!answer.bytes.empty()) same.rounds = static_cast<std::uint32_t>(std::stoul(answer.bytes));
    work(same);
  };
  tell_(exec::LoadCheckpoint{expect_answer({task.fence, resume}), task.fence});
}

void Machine::work(Running& task) {
  const Program& program = task.program;
  const Duration whole = scaled(program.lasts + world_.random.up_to(program.spread), plan_.slowness);
  later(task.fence, whole / program.rounds, [this](Running& same) { end_round(same); });
}

void Machine::end_round(Running& task) {
  const Program& program = task.program;
  ++task.rounds;
  print(task, Stream::output, program.prints);
  if (program.logs > 0) print(task, Stream::log, program.logs);
  if (program.spawns > 0) spawn(task);
  if (world_.random.chance(program.hangs)) return;
  if (task.attempt <= program.failing_attempts || world_.random.chance(program.fails)) {
    if (program.retry_after) tell_(exec::RetryAfter{exec::no_call, task.fence, *program.retry_after});
    return exit(task.fence, {Ending::exited, 3});
  }
  if (task.rounds == program.rounds) return exit(task.fence, {});
  const exec::CallId call = expect_answer({task.fence, [](Running&, const exec::Answer&) {}});
  tell_(exec::ReportProgress{call, {task.fence, task.rounds, program.rounds}});
  program.checkpoints ? save(task) : work(task);
}

void Machine::print(const Running& task, Stream stream, std::uint32_t padding) {
  std::string bytes = "round " + std::to_string(task.rounds) + " by " + show(task.fence) + '\n';
  bytes.append(padding, static_cast<char>('a' + (number(task.fence) + task.rounds) % 26));
  auditor_.printed(task.fence, stream, bytes);
  tell_(exec::Wrote{task.fence, stream, std::move(bytes)});
}

void Machine::save(Running& task) {
  const std::string bytes = std::to_string(task.rounds) + " rounds, saved by " + show(task.fence);
  auditor_.saving(task.fence, bytes);
  const auto go_on = [this, bytes](Running& same, const exec::Answer&) {
    auditor_.saved(bytes);
    work(same);
  };
  tell_(exec::SaveCheckpoint{expect_answer({task.fence, go_on}), task.fence, bytes});
}

void Machine::perform(const exec::Terminate& order) {
  const auto task = tasks_.find(order.fence);
  // It may have ended since the executor decided.
  if (task == tasks_.end()) return;
  auditor_.signalled(order.fence);
  const OnSigterm reaction = task->second.program.on_sigterm;
  if (reaction == OnSigterm::ignores) return;
  later(order.fence, 1ms, [this, reaction](Running& same) {
    exit(same.fence, reaction == OnSigterm::dies ? exec::Exit{Ending::signalled, 143} : exec::Exit{});
  });
}

void Machine::perform(const exec::Kill& order) {
  later(order.fence, 1ms, [this](Running& task) { exit(task.fence, {Ending::signalled, 137}); });
}

void Machine::perform(const exec::Probe& probe) {
  host_.after(plan_.distance.value_or(3s),
              [this, probe] { tell_(wire::Probed{probe.target, plan_.distance, plan_.distance ? "" : "timed out"}); });
}

void Machine::exit(Fence fence, const exec::Exit& how) {
  if (world_.tracing) world_.trace(plan_.self.name, show(fence) + " exits with " + std::to_string(how.code));
  tasks_.erase(fence);
  auditor_.exited(record_, fence, how.code == 0);
  tell_(exec::Ended{fence, how});
}

void Machine::halt() {
  for (const auto& [fence, task] : std::exchange(tasks_, {})) auditor_.exited(record_, fence, false);
}

}  // namespace dorami::sim
