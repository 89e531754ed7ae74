#include "worker/tasks/handler_runner.hpp"

#include <algorithm>
#include <ranges>

#include "common/command_line.hpp"

namespace dorami::tasks {
namespace {

constexpr Duration first_pause_after_death = 10ms;
constexpr Duration longest_pause_after_death = 200ms;
constexpr Duration first_pause_after_failed_start = 1s;
constexpr Duration longest_pause_after_failed_start = 30s;

}  // namespace

void HandlerRunner::start(exec::Start&& start, const std::string& folder) {
  if (const auto busy = busy_.find(start.slot); busy != busy_.end()) {
    return busy->second->handler->give(std::move(start));
  }
  Process* process = process_for(start, folder);
  if (process == nullptr) return;
  process->job = start.task.job;
  process->slot = start.slot;
  busy_.emplace(start.slot, process);
  process->handler->give(std::move(start));
}

HandlerRunner::Process* HandlerRunner::process_for(const exec::Start& start, const std::string& folder) {
  const StepSpec& step = *start.step;
  const auto family =
      family_of({start.folder, command_line(step, start.task.index, {}), without_trace_context(step.env), step.cwd});
  const auto latest_first = idle_ | std::views::reverse;
  if (const auto idle = std::ranges::find(latest_first, family, &Process::family); idle != latest_first.end()) {
    Process* warm = *idle;
    if (!start.needs_new_process) {
      std::erase(idle_, warm);
      return warm;
    }
    if (family->second.size >= slots_) warm->handler->retire();
  }
  Family& facts = family->second;
  if (facts.failure && facts.failed_job != start.task.job) {
    // Someone may have mended it since.
    facts.failure.reset();
    facts.pause = {};
    facts.next_start = std::min(facts.next_start, net::now() + longest_pause_after_death);
  }
  if (facts.failure && net::now() < facts.next_start && !has_launched(family)) {
    common_.emit(exec::Ended{start.fence, *facts.failure});
    return nullptr;
  }
  return &plan(family, start, folder);
}

HandlerRunner::Families::iterator HandlerRunner::family_of(Identity identity) {
  if (const auto known = families_.find(identity); known != families_.end()) return known;
  const TimePoint long_ago = net::now() - longest_pause_after_failed_start;
  std::erase_if(families_,
                [&](const auto& entry) { return entry.second.size == 0 && entry.second.next_start < long_ago; });
  return families_.try_emplace(std::move(identity)).first;
}

bool HandlerRunner::has_launched(Families::iterator family) const {
  return std::ranges::any_of(
      processes_, [&](const Process& process) { return process.family == family && process.handler->is_launched(); });
}

HandlerRunner::Process& HandlerRunner::plan(Families::iterator family, const exec::Start& start,
                                            const std::string& folder) {
  Run order = surroundings_.process_for(start, folder);
  order.environment = without_trace_context(std::move(order.environment));
  const auto process = processes_.emplace(processes_.end(), family, shares_folder(*start.step));
  ++family->second.size;
  if (process->keeps_folder) common_.emit(exec::FolderKept{start.folder});
  process->handler.emplace(
      common_, std::move(order),
      Handler::Events{.idle = [this, process] { rest(*process); },
                      .closing = [this, process] { std::erase(idle_, &*process); },
                      .gone = [this, process](const Handler::Fate& fate) { bury(process, fate); }});
  process->handler->launch_at(family->second.next_start);
  return *process;
}

void HandlerRunner::leave_slot(Process& process) {
  if (process.slot) busy_.erase(*std::exchange(process.slot, std::nullopt));
}

void HandlerRunner::rest(Process& process) {
  leave_slot(process);
  process.family->second.failure.reset();
  idle_.push_back(&process);
  process.handler->retire_at(net::now() + longest_idle);
  if (idle_.size() > most_idle(slots_)) idle_.front()->handler->retire();
}

void HandlerRunner::bury(Processes::iterator process, const Handler::Fate& fate) {
  const Families::iterator family = process->family;
  Family& facts = family->second;
  const TimePoint now = net::now();
  if (fate.failed_start) {
    facts.failure = fate.failed_start;
    facts.failed_job = process->job;
  }
  // Those that fail together count once.
  if (fate.died_young && now >= facts.next_start) {
    facts.pause = fate.failed_start
                      ? std::clamp(2 * facts.pause, first_pause_after_failed_start, longest_pause_after_failed_start)
                      : std::clamp(2 * facts.pause, first_pause_after_death, longest_pause_after_death);
    facts.next_start = now + facts.pause;
  } else if (!fate.died_young && process->handler->is_launched()) {
    facts.pause = {};
  }
  leave_slot(*process);
  if (process->keeps_folder) common_.emit(exec::FolderLeft{std::get<exec::FolderId>(family->first)});
  --facts.size;
  processes_.erase(process);
  if (!fate.failed_start || has_launched(family)) return;
  for (auto next = processes_.begin(); next != processes_.end();) {
    if (Process& planned = *next++; planned.family == family) planned.handler->call_off(*fate.failed_start);
  }
}

void HandlerRunner::stop(Fence fence, int signal) {
  for (const auto& [slot, process] : busy_) {
    if (process->handler->stop(fence, signal)) return;
  }
}

void HandlerRunner::recall(Fence fence) {
  for (const auto& [slot, process] : busy_) {
    if (process->handler->recall(fence)) return;
  }
}

void HandlerRunner::answer(const exec::Answer& answer) {
  for (Process& process : processes_) {
    if (process.handler->answer(answer)) return;
  }
}

void HandlerRunner::leave_folder(exec::FolderId folder) {
  for (Process* process : std::vector(idle_)) {
    if (std::get<exec::FolderId>(process->family->first) == folder) process->handler->retire();
  }
}

void HandlerRunner::flush() {
  for (const auto& [slot, process] : busy_) process->handler->flush();
}

}  // namespace dorami::tasks
