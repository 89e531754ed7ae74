#include "worker/tasks/surroundings.hpp"

#include <fmt/core.h>

#include <cstdlib>

#include "common/command_line.hpp"

namespace dorami::tasks {

Run Surroundings::process_for(const exec::Start& start, const std::string& folder) const {
  const StepSpec& step = *start.step;
  Run order{command_line(step, start.task.index, start.input), folder, step.cwd, step.env};
  const char* inherited = std::getenv("PATH");
  std::string& search_path =
      order.environment.try_emplace("PATH", inherited != nullptr ? inherited : "/usr/local/bin:/usr/bin:/bin")
          .first->second;
  search_path = fmt::format("{}:{}", programs.native(), search_path);
  order.environment["DORAMI_WORKER"] = worker;
  order.environment["DORAMI_REGION"] = region;
  order.environment[socket_variable] = socket.native();
  return order;
}

Run Surroundings::command_for(const exec::Start& start, const std::string& folder, const std::string& secret) const {
  Run order = process_for(start, folder);
  StringMap& environment = order.environment;
  environment["DORAMI_JOB"] = to_string(start.task.job);
  environment["DORAMI_STEP"] = start.step->name;
  environment["DORAMI_TASK"] = std::to_string(start.task.index);
  environment["DORAMI_ATTEMPT"] = std::to_string(start.attempt);
  environment[fence_variable] = std::to_string(number(start.fence));
  environment[secret_variable] = secret;
  return order;
}

}  // namespace dorami::tasks
