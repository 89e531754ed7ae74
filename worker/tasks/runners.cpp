#include "worker/tasks/runners.hpp"

#include <algorithm>

namespace dorami::tasks {

void Runners::start(exec::Start&& start, const std::string& folder) {
  if (!start.step->collect.empty()) collector_.expect(start, folder);
  Runner& runner = runner_for(*start.step);
  runner.start(std::move(start), folder);
}

void Runners::stop(Fence fence, int signal) {
  collector_.forget(fence);
  tell(&Runner::stop, fence, signal);
}

Runner& Runners::runner_for(const StepSpec& step) const {
  const auto found = std::ranges::find_if(all_, [&](const auto& runner) { return runner->takes(step); });
  invariant(found != all_.end(), "each step has a runner");
  return **found;
}

}  // namespace dorami::tasks
