#include "worker/tasks/command_runner.hpp"

#include <fmt/core.h>

#include <cstdlib>

#include "common/command_line.hpp"
#include "common/digest.hpp"
#include "common/overloaded.hpp"

namespace dorami::tasks {

CommandRunner::CommandRunner(net::Loop& loop, Guardian& guardian, Surroundings surroundings, Emit emit)
    : loop_(loop), guardian_(guardian), surroundings_(std::move(surroundings)), emit_(std::move(emit)) {
  const char* inherited = std::getenv("PATH");
  search_path_ = inherited != nullptr ? inherited : "/usr/local/bin:/usr/bin:/bin";
}

void CommandRunner::start(const exec::Start& start, const std::string& folder) {
  // A command that can't be made is the task's fault; any later failure is the worker's.
  Ending blame = Ending::not_started;
  try {
    Run order = order_for(start, folder);
    blame = Ending::worker_fault;
    std::string secret = random_hex(16);
    order.environment[secret_variable] = secret;
    Keeper& keeper = *idle_keeper();
    keeper.fence = start.fence;
    keeper.secret = std::move(secret);
    busy_.emplace(start.fence, &keeper);
    send_message(keeper.socket.get(), ToKeeper(std::move(order)));
  } catch (const Error& error) {
    emit_(exec::Ended{start.fence, {blame, cannot_run, error.what()}});
  }
}

void CommandRunner::stop(Fence fence, int signal) {
  const auto keeper = busy_.find(fence);
  if (keeper != busy_.end()) send_message(keeper->second->socket.get(), ToKeeper(Stop{signal}));
}

bool CommandRunner::vouches_for(Fence fence, std::string_view secret) const {
  const auto keeper = busy_.find(fence);
  return keeper != busy_.end() && same_secret(keeper->second->secret, secret);
}

void CommandRunner::emit_after_output(Fence fence, exec::Event event) {
  const auto keeper = busy_.find(fence);
  if (keeper == busy_.end()) return emit_(std::move(event));
  keeper->second->after_flush.push_back(std::move(event));
  send_message(keeper->second->socket.get(), ToKeeper(Flush{}));
}

Run CommandRunner::order_for(const exec::Start& start, const std::string& folder) const {
  const StepSpec& step = *start.step;
  Run order{command_line(step, start.task.index, start.input), folder, step.cwd, step.env};
  StringMap& environment = order.environment;
  std::string& search_path = environment.try_emplace("PATH", search_path_).first->second;
  search_path = fmt::format("{}:{}", surroundings_.programs.native(), search_path);
  environment["DORAMI_JOB"] = to_string(start.task.job);
  environment["DORAMI_STEP"] = step.name;
  environment["DORAMI_TASK"] = std::to_string(start.task.index);
  environment["DORAMI_ATTEMPT"] = std::to_string(start.attempt);
  environment["DORAMI_WORKER"] = surroundings_.worker;
  environment["DORAMI_REGION"] = surroundings_.region;
  environment[fence_variable] = std::to_string(number(start.fence));
  environment[socket_variable] = surroundings_.socket.native();
  return order;
}

CommandRunner::Keepers::iterator CommandRunner::idle_keeper() {
  if (!idle_.empty()) {
    const auto keeper = idle_.back();
    idle_.pop_back();
    return keeper;
  }
  Keepers made(1);
  const auto keeper = made.begin();
  keeper->socket = guardian_.new_keeper();
  keeper->watch.emplace(loop_, keeper->socket.get(), [this, keeper] { read(keeper); });
  keepers_.splice(keepers_.end(), made);
  return keeper;
}

void CommandRunner::read(Keepers::iterator keeper) {
  if (!keeper->inbox.fill(keeper->socket.get())) {
    if (keeper->fence) {
      end(*keeper,
          {Ending::worker_fault, cannot_run, "the process that kept this task was killed, or could not start"});
    }
    std::erase(idle_, keeper);
    keepers_.erase(keeper);
    return;
  }
  while (auto message = keeper->inbox.next<FromKeeper>()) {
    std::visit(Overloaded{
                   [&](Output output) { emit_(exec::Wrote{*keeper->fence, output.stream, std::move(output.bytes)}); },
                   [&](Flushed) {
                     emit_(std::move(keeper->after_flush.front()));
                     keeper->after_flush.pop_front();
                   },
                   [&](Done done) {
                     end(*keeper, std::move(done));
                     idle_.push_back(keeper);
                   },
               },
               std::move(*message));
  }
}

void CommandRunner::end(Keeper& keeper, Done done) {
  const Fence fence = *std::exchange(keeper.fence, std::nullopt);
  busy_.erase(fence);
  emit_(exec::Ended{fence, {done.ending, done.code, std::move(done.error)}});
  for (exec::Event& event : keeper.after_flush) emit_(std::move(event));
  keeper.after_flush.clear();
}

}  // namespace dorami::tasks
