#include "worker/tasks/collector.hpp"

#include "common/placeholders.hpp"
#include "common/task_values.hpp"

namespace dorami::tasks {
namespace {

/// Files are stamped by a clock that ticks, and lags by up to that much.
constexpr Duration stamp_lag = 20ms;

/// What an input brings in is never a wildcard.
Glob glob_for(std::string_view pattern, const TaskValues& task) {
  Glob glob;
  const char* copied = pattern.data();
  for_each_placeholder(pattern, Names::all, [&](std::string_view name) {
    glob.pattern.append(copied, name.data() - 1);
    for (const char letter : task.get(name).value_or("")) {
      if (std::string_view("*?[\\").find(letter) != std::string_view::npos) glob.pattern += '\\';
      glob.pattern += letter;
    }
    glob.is_tasks_own = glob.is_tasks_own || name != "date";
    copied = name.data() + name.size() + 1;
  });
  glob.pattern.append(copied, pattern.data() + pattern.size());
  return glob;
}

}  // namespace

void Collector::expect(const exec::Start& start, const std::string& folder) {
  const StepSpec& step = *start.step;
  Gather order{.folder = Path(folder) / step.cwd, .most_bytes = step.max_output};
  const TaskValues task(step, start.task.index, start.input);
  for (const std::string& pattern : step.collect) order.globs.push_back(glob_for(pattern, task));
  // Or each task of a step would bring back the files of all before it. Another `cwd` may be on another host's clock.
  if (start.task.index > 0 && start.attempt == 1 && start.checkpoint.empty() && step.cwd.empty()) {
    order.since_ns = std::chrono::nanoseconds((net::wall_now() - stamp_lag).time_since_epoch()).count();
  }
  expected_.insert_or_assign(start.fence, std::move(order));
}

void Collector::pass(exec::Event&& event) {
  if (expected_.empty()) return emit_(std::move(event));
  if (auto* ended = std::get_if<exec::Ended>(&event)) {
    auto order = expected_.extract(ended->fence);
    const Ending how = ended->exit.ending;
    if (order && (how == Ending::exited || how == Ending::signalled || how == Ending::error)) {
      return gather(std::move(order.mapped()), std::move(*ended));
    }
  } else if (const auto* withdrawn = std::get_if<exec::Withdrawn>(&event)) {
    forget(withdrawn->fence);
  } else if (const auto* restart = std::get_if<exec::Restart>(&event)) {
    forget(restart->start.fence);
  }
  emit_(std::move(event));
}

void Collector::gather(Gather order, exec::Ended ended) {
  const Fence fence = ended.fence;
  emit_(exec::Entered{fence, exec::Phase::wrapping_up});
  keepers_.hire(
      std::move(order),
      {.output = [this, fence](Output output) { emit_(exec::Wrote{fence, Stream::files, std::move(output.bytes)}); },
       .done =
           [this, ended = std::move(ended)](Done done) mutable {
             if (ended.exit.succeeded() && !done.error.empty()) {
               ended.exit = {done.ending, done.code, std::move(done.error)};
             }
             emit_(std::move(ended));
           }});
}

}  // namespace dorami::tasks
