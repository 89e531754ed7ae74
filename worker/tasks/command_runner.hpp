#pragma once
#include <deque>
#include <string>
#include <unordered_map>

#include "worker/tasks/keepers.hpp"
#include "worker/tasks/runner.hpp"
#include "worker/tasks/surroundings.hpp"

namespace dorami::tasks {

/// Runs each attempt as a process of its own, under a keeper.
class CommandRunner : public Runner {
 public:
  CommandRunner(Keepers& keepers, Surroundings surroundings, Emit emit)
      : keepers_(keepers), surroundings_(std::move(surroundings)), emit_(std::move(emit)) {}

  [[nodiscard]] bool takes(const StepSpec& /*step*/) const override { return true; }
  void start(exec::Start&& start, const std::string& folder) override;
  /// The signal goes to all of its processes.
  void stop(Fence fence, int signal) override;

  /// Emits what a task has asked through its socket; a checkpoint only after all the output that it has written so far.
  /// False unless the attempt runs and this is its secret.
  bool relay(Fence fence, std::string_view secret, exec::Event request);

 private:
  struct Command {
    Keepers::Hire keeper;
    std::string secret;
    /// One for each Flush that is not answered.
    std::deque<exec::Event> after_flush;
  };

  void flushed(Fence fence);
  void end(Fence fence, Done done);

  Keepers& keepers_;
  Surroundings surroundings_;
  Emit emit_;
  std::unordered_map<Fence, Command> running_;
};

}  // namespace dorami::tasks
