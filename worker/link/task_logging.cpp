#include "common/log.hpp"
#include "worker/link/watchers.hpp"

namespace dorami {
namespace {

class TaskLogging : public WorkerMiddleware {
 public:
  void before(const exec::Change& change) override { write(log::Level::debug, change); }
  void after(const exec::Change& change) override { write(log::Level::debug, change); }
  void on_error(const exec::Change& change) override {
    const bool concerns_worker = change.ending == Ending::worker_fault || change.ending == Ending::lost;
    write(concerns_worker ? log::Level::error : log::Level::debug, change);
  }

 private:
  static void write(log::Level level, const exec::Change& change) {
    if (!log::shows(level)) return;
    const std::string text = fmt::format("job {} task {}/{} attempt {} {}{}{}", to_string(change.task.job),
                                         change.order->spec.name, change.task.index, change.attempt,
                                         name_of(change.stage), change.error.empty() ? "" : ": ", change.error);
    log::write(level, "{}", fmt::make_format_args(text));
  }
};

}  // namespace

std::shared_ptr<WorkerMiddleware> task_logging() { return std::make_shared<TaskLogging>(); }

}  // namespace dorami
