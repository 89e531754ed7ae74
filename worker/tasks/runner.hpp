#pragma once
#include <string>

#include "worker/tasks/emit.hpp"

namespace dorami::tasks {

/// Runs one kind of task, and tells the executor about it through an Emit, also from inside these calls. A new kind is
/// a new Runner, added to the worker's Runners. Each runner hears every order, and passes over those that are not its
/// own.
class Runner {
 public:
  virtual ~Runner() = default;

  [[nodiscard]] virtual bool takes(const StepSpec& step) const = 0;
  /// See Executor::SharesFolder.
  [[nodiscard]] virtual bool shares_folder(const StepSpec& /*step*/) const { return false; }

  virtual void start(exec::Start&& start, const std::string& folder) = 0;
  /// SIGTERM asks the attempt to stop, and SIGKILL makes it.
  virtual void stop(Fence fence, int signal) = 0;
  virtual void recall(Fence /*fence*/) {}
  virtual void answer(const exec::Answer& /*answer*/) {}
  virtual void leave_folder(exec::FolderId /*folder*/) {}
  /// No more orders come for now.
  virtual void flush() {}
};

}  // namespace dorami::tasks
