#pragma once
#include <memory>
#include <vector>

#include "worker/tasks/collector.hpp"
#include "worker/tasks/runner.hpp"

namespace dorami::tasks {

/// The kinds of task that a worker knows, and what they have in common.
class Runners {
 public:
  Runners(Keepers& keepers, Emit emit) : collector_(keepers, std::move(emit)) {}

  /// Makes a runner from `arguments` and an Emit. Each step goes to the first one that takes it.
  template <class Kind, class... Arguments>
  Kind& add(Arguments&&... arguments) {
    const Emit emit = [this](exec::Event&& event) { collector_.pass(std::move(event)); };
    auto runner = std::make_unique<Kind>(std::forward<Arguments>(arguments)..., emit);
    Kind& added = *runner;
    all_.push_back(std::move(runner));
    return added;
  }

  [[nodiscard]] bool shares_folder(const StepSpec& step) const { return runner_for(step).shares_folder(step); }
  void start(exec::Start&& start, const std::string& folder);
  void stop(Fence fence, int signal);
  /// Calls a member of Runner on each.
  template <class Member, class... Arguments>
  void tell(Member member, const Arguments&... arguments) {
    for (const auto& runner : all_) (*runner.*member)(arguments...);
  }

 private:
  [[nodiscard]] Runner& runner_for(const StepSpec& step) const;

  Collector collector_;
  std::vector<std::unique_ptr<Runner>> all_;
};

}  // namespace dorami::tasks
