#include "coordinator/server/metrics.hpp"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include <algorithm>

#include "common/text.hpp"
#include "common/version.hpp"

namespace dorami::server {
namespace {

using prometheus::Counter;
using prometheus::Registry;

prometheus::Family<Counter>& counters(Registry& registry, const char* name, const char* help) {
  return prometheus::BuildCounter().Name(name).Help(help).Register(registry);
}

prometheus::Family<prometheus::Gauge>& gauges(Registry& registry, const char* name, const char* help) {
  return prometheus::BuildGauge().Name(name).Help(help).Register(registry);
}

template <class State>
prometheus::Labels in_state(State state) {
  return {{"state", std::string(name_of(state))}};
}

/// A histogram that takes its lock once for many samples.
class Timings {
 public:
  Timings(Registry& registry, const char* name, const char* help, std::vector<double> bounds)
      : bounds_(std::move(bounds)),
        histogram_(prometheus::BuildHistogram().Name(name).Help(help).Register(registry).Add({}, bounds_)) {}

  void add(const std::vector<Duration>& samples) {
    if (samples.empty()) return;
    std::vector<double> counts(bounds_.size() + 1);
    double sum = 0;
    for (const Duration sample : samples) {
      ++counts[static_cast<std::size_t>(std::ranges::lower_bound(bounds_, seconds(sample)) - bounds_.begin())];
      sum += seconds(sample);
    }
    histogram_.ObserveMultiple(counts, sum);
  }

 private:
  std::vector<double> bounds_;
  prometheus::Histogram& histogram_;
};

std::vector<double> task_bounds() {
  return {0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 900, 3600, 14400, 86400};
}

/// Built afresh for each scrape, so that a departed worker leaves no series behind.
void add_workers(Registry& registry, const std::vector<WorkerStatus>& workers) {
  auto& by_state = gauges(registry, "dorami_workers", "Workers by state. A lost one is counted for 15 minutes.");
  auto& rtt = gauges(registry, "dorami_worker_rtt_seconds", "The shortest of the recent round trips to a worker.");
  auto& slots = gauges(registry, "dorami_worker_slots", "A worker's slots.");
  auto& busy = gauges(registry, "dorami_worker_slots_busy", "A worker's slots that run a task.");
  auto& queued = gauges(registry, "dorami_worker_tasks_queued", "Tasks sent ahead to a worker that have not started.");
  for (const WorkerState state : {WorkerState::ready, WorkerState::draining, WorkerState::suspect, WorkerState::lost}) {
    by_state.Add(in_state(state));
  }
  for (const WorkerStatus& worker : workers) {
    by_state.Add(in_state(worker.state)).Increment();
    if (worker.state == WorkerState::lost) continue;
    const prometheus::Labels labels{{"worker", printable(worker.name)}, {"region", printable(worker.region)}};
    if (worker.rtt_ms) rtt.Add(labels).Set(*worker.rtt_ms / 1000);
    slots.Add(labels).Set(worker.slots);
    busy.Add(labels).Set(worker.running);
    queued.Add(labels).Set(worker.queued);
  }
}

}  // namespace

struct Metrics::Series {
  Registry registry;
  prometheus::Family<Counter>& tasks = counters(registry, "dorami_tasks_total", "Tasks that have ended, by outcome.");
  Counter& succeeded = tasks.Add(in_state(TaskState::succeeded));
  Counter& failed = tasks.Add(in_state(TaskState::failed));
  Counter& cancelled = tasks.Add(in_state(TaskState::cancelled));
  Counter& skipped = tasks.Add(in_state(TaskState::skipped));
  prometheus::Family<Counter>& jobs = counters(registry, "dorami_jobs_total", "Jobs that have ended, by outcome.");
  std::map<JobState, Counter*> jobs_by_state;
  Counter& retries = counters(registry, "dorami_task_retries_total", "Failed attempts that are tried again.").Add({});
  Counter& losses = counters(registry, "dorami_task_losses_total", "Attempts lost with their worker.").Add({});
  Counter& resumes =
      counters(registry, "dorami_task_resumes_total", "Attempts that started from a checkpoint.").Add({});
  Counter& checkpoints = counters(registry, "dorami_checkpoints_total", "Checkpoints saved.").Add({});
  Counter& expired =
      counters(registry, "dorami_workers_expired_total", "Workers that were lost without a drain.").Add({});
  Counter& failed_commits =
      counters(registry, "dorami_commit_failures_total", "Commits that the store refused.").Add({});
  Counter& terms =
      counters(registry, "dorami_leader_terms_total", "Times that this coordinator took a shared store's lease.")
          .Add({});
  Timings waits{registry, "dorami_task_wait_seconds", "From a job's submission to each task's first start.",
                task_bounds()};
  Timings durations{registry, "dorami_task_duration_seconds", "How long attempts held their slots.", task_bounds()};
  Timings commits{registry,
                  "dorami_commit_duration_seconds",
                  "How long commits took to reach stable storage.",
                  {0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10}};
};

Metrics::Metrics() : series_(std::make_unique<Series>()) {
  for (const JobState state : {JobState::succeeded, JobState::failed, JobState::cancelled}) {
    series_->jobs_by_state[state] = &series_->jobs.Add(in_state(state));
  }
}

Metrics::~Metrics() = default;

void Metrics::add(core::Tally& tally) {
  Series& series = *series_;
  const auto take = [](Counter& counter, std::uint64_t& count) {
    if (count > 0) counter.Increment(static_cast<double>(std::exchange(count, 0)));
  };
  take(series.succeeded, tally.succeeded);
  take(series.failed, tally.failed);
  take(series.cancelled, tally.cancelled);
  take(series.skipped, tally.skipped);
  take(series.retries, tally.retries);
  take(series.losses, tally.losses);
  take(series.resumes, tally.resumes);
  take(series.checkpoints, tally.checkpoints);
  take(series.expired, tally.workers_expired);
  for (const JobState state : tally.jobs_ended) series.jobs_by_state.at(state)->Increment();
  series.waits.add(tally.waits);
  series.durations.add(tally.durations);
  tally.jobs_ended.clear();
  tally.waits.clear();
  tally.durations.clear();
}

void Metrics::add_commit(Duration took) { series_->commits.add({took}); }

void Metrics::add_failed_commit() { series_->failed_commits.Increment(); }

void Metrics::add_term() { series_->terms.Increment(); }

std::string Metrics::render(const Readings& readings) const {
  Registry now;
  const auto set = [&](const char* name, const char* help, auto value) {
    gauges(now, name, help).Add({}).Set(static_cast<double>(value));
  };
  set("dorami_leader", "1 on the coordinator that leads, and 0 on a standby.", readings.is_leader);
  set("dorami_store_writable", "1 while the store takes new work.", readings.store_writable);
  gauges(now, "dorami_build_info", "The coordinator's version.").Add({{"version", std::string(version())}}).Set(1);
  // A standby does not know these, and must not seem to say that they are 0.
  if (readings.is_leader) {
    set("dorami_jobs_unfinished", "Jobs that are running or paused.", readings.backlog.jobs);
    set("dorami_tasks_waiting", "Tasks that have not started, those sent ahead too.", readings.backlog.waiting);
    set("dorami_tasks_running", "Tasks that are running.", readings.backlog.running);
    set("dorami_backlog_oldest_age_seconds", "The age of the oldest running job that has a waiting task.",
        seconds(readings.backlog.oldest));
    set("dorami_store_size_bytes", "The size of the store on disk.", readings.store_bytes);
    add_workers(now, readings.workers);
  }

  const prometheus::TextSerializer serializer;
  return serializer.Serialize(series_->registry.Collect()) + serializer.Serialize(now.Collect());
}

}  // namespace dorami::server
