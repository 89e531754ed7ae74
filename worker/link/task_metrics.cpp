#include <prometheus/client_metric.h>
#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include "common/log.hpp"
#include "worker/link/watchers.hpp"

namespace dorami {
namespace {

constexpr Duration metrics_delay = 2s;

prometheus::ClientMetric sample(double value, std::vector<prometheus::ClientMetric::Label> labels = {}) {
  return {.label = std::move(labels), .counter = {value}, .gauge = {value}};
}

class TaskMetrics : public WorkerMiddleware {
 public:
  TaskMetrics(net::Loop& loop, Path file) : file_(std::move(file)), timer_(loop, [this] { write(); }) { write(); }
  ~TaskMetrics() override { write(); }

  void before(const exec::Change& /*change*/) override { ++running_; }
  void after(const exec::Change& change) override { count(succeeded_, change); }
  void on_error(const exec::Change& change) override {
    count(change.stage == exec::Stage::failed ? failed_ : interrupted_, change);
  }
  void flush() override {
    if (!std::exchange(stale_, true)) timer_.set(net::now() + metrics_delay);
  }

 private:
  void count(double& outcome, const exec::Change& change) {
    --running_;
    ++outcome;
    busy_ += change.took;
  }

  void write() {
    using prometheus::MetricType;
    stale_ = false;
    const std::vector<prometheus::MetricFamily> families{
        {"dorami_worker_attempts_total",
         "Attempts that have ended on this worker.",
         MetricType::Counter,
         {sample(succeeded_, {{"outcome", "succeeded"}}), sample(failed_, {{"outcome", "failed"}}),
          sample(interrupted_, {{"outcome", "interrupted"}})}},
        {"dorami_worker_attempt_seconds_total", "How long they ran.", MetricType::Counter, {sample(seconds(busy_))}},
        {"dorami_worker_attempts_running", "Attempts that run now.", MetricType::Gauge, {sample(running_)}}};
    try {
      replace_file(file_, prometheus::TextSerializer().Serialize(families), 0644);
    } catch (const Error& error) {
      log::debug("{}", error.what());
    }
  }

  Path file_;
  net::Timer timer_;
  bool stale_ = false;
  double running_ = 0;
  double succeeded_ = 0;
  double failed_ = 0;
  double interrupted_ = 0;
  Duration busy_{};
};

}  // namespace

std::shared_ptr<WorkerMiddleware> task_metrics(net::Loop& loop, Path file) {
  return std::make_shared<TaskMetrics>(loop, std::move(file));
}

}  // namespace dorami
