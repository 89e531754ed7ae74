#include <fcntl.h>
#include <fmt/format.h>

#include "common/json_text.hpp"
#include "common/log.hpp"
#include "serialization/json_writer.hpp"
#include "worker/link/watchers.hpp"

namespace dorami {
namespace {

class TaskTrace : public WorkerMiddleware {
 public:
  TaskTrace(Path path, std::string worker)
      : path_(std::move(path)), file_(open_file(path_, O_WRONLY | O_CREAT | O_APPEND)), worker_(std::move(worker)) {}

  void before(const exec::Change& change) override { add(change, 0, {}); }
  void after(const exec::Change& change) override { add_end(change); }
  void on_error(const exec::Change& change) override { add_end(change); }
  void on_queue(const exec::Change& change) override {
    for (std::uint32_t place = 0; place < change.count; ++place) add(change, place, {});
  }

  void flush() override {
    try {
      write_all(file_.get(), lines_, path_);
      failing_ = false;
    } catch (const Error& error) {
      if (!std::exchange(failing_, true)) log::warn("the trace is losing lines: {}", error.what());
    }
    lines_.clear();
    calendar_.reset();
  }

 private:
  void add_end(const exec::Change& change) {
    std::string outcome = fmt::format(R"(,"took_ms":{:.3f},"ending":"{}","exit_code":{})", 1000 * seconds(change.took),
                                      name_of(change.ending), change.code);
    if (!change.error.empty()) json::write_entry(outcome, "error", change.error);
    add(change, 0, outcome);
  }

  void add(const exec::Change& change, std::uint32_t place, std::string_view outcome) {
    if (!calendar_) calendar_ = net::wall_now().time_since_epoch() - net::now().time_since_epoch();
    const std::int64_t micros = (change.at.time_since_epoch() + *calendar_).count();
    fmt::format_to(std::back_inserter(lines_), R"({{"time":{}.{:06},"state":"{}","job":"{}","step":)",
                   micros / 1'000'000, micros % 1'000'000, name_of(change.stage), to_string(change.task.job));
    json::append_quoted(lines_, change.order->spec.name);
    fmt::format_to(std::back_inserter(lines_), R"(,"index":{},"attempt":{},"fence":"{}","worker":)",
                   change.task.index + place, change.attempt, number(change.fence + place));
    json::append_quoted(lines_, worker_);
    lines_.append(outcome).append("}\n");
  }

  Path path_;
  Fd file_;
  std::string worker_;
  std::string lines_;
  /// From the executor's clock to the calendar.
  std::optional<Duration> calendar_;
  bool failing_ = false;
};

}  // namespace

std::shared_ptr<WorkerMiddleware> task_trace(Path file, std::string worker) {
  return std::make_shared<TaskTrace>(std::move(file), std::move(worker));
}

}  // namespace dorami
