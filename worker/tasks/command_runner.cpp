#include "worker/tasks/command_runner.hpp"

#include "common/digest.hpp"

namespace dorami::tasks {

void CommandRunner::start(exec::Start&& start, const std::string& folder) {
  const Fence fence = start.fence;
  std::string secret = random_hex(16);
  try {
    const Keepers::Hire keeper = keepers_.hire(
        surroundings_.command_for(start, folder, secret),
        {.output = [this, fence](Output output) { emit_(exec::Wrote{fence, output.stream, std::move(output.bytes)}); },
         .flushed = [this, fence] { flushed(fence); },
         .done = [this, fence](Done done) { end(fence, std::move(done)); }});
    running_.emplace(fence, Command{keeper, std::move(secret)});
  } catch (const Error& error) {
    emit_(exec::Ended{fence, {Ending::not_started, cannot_run, error.what()}});
  }
}

void CommandRunner::stop(Fence fence, int signal) {
  if (const auto command = running_.find(fence); command != running_.end()) command->second.keeper.tell(Stop{signal});
}

bool CommandRunner::relay(Fence fence, std::string_view secret, exec::Event request) {
  const auto command = running_.find(fence);
  if (command == running_.end() || !same_secret(command->second.secret, secret)) return false;
  if (std::holds_alternative<exec::SaveCheckpoint>(request)) {
    command->second.after_flush.push_back(std::move(request));
    command->second.keeper.tell(Flush{});
  } else {
    emit_(std::move(request));
  }
  return true;
}

void CommandRunner::flushed(Fence fence) {
  std::deque<exec::Event>& waiting = running_.at(fence).after_flush;
  emit_(std::move(waiting.front()));
  waiting.pop_front();
}

void CommandRunner::end(Fence fence, Done done) {
  auto command = running_.extract(fence);
  emit_(exec::Ended{fence, {done.ending, done.code, std::move(done.error)}});
  for (exec::Event& event : command.mapped().after_flush) emit_(std::move(event));
}

}  // namespace dorami::tasks
