#include "tests/sim/harness/auditor.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "common/overloaded.hpp"
#include "coordinator/store/recovery.hpp"
#include "serialization/keys.hpp"
#include "tests/sim/harness/show.hpp"

namespace dorami::sim {

void expect(bool holds, const char* promise, const AttemptRecord& attempt) {
  if (holds) return;
  throw Violation(fmt::format("{} (attempt {} of task {} on {})", promise, show(attempt.fence), show(attempt.task),
                              attempt.worker));
}

void Auditor::submitted(JobId job, JobPlan plan) {
  // An id may come again only if its first job was never stored.
  expect(!ledger_.jobs[job].status, "a job's id is its own");
  const auto limit = plan.spec.limit;
  ledger_.jobs[job] = {std::move(plan), world_.now(), limit};
  count_own_tasks(ledger_.jobs[job]);
}

void Auditor::changed(JobId id, const JobChange& change) {
  JobRecord& job = ledger_.jobs.at(id);
  job.keys_changed = job.keys_changed || change.key_limit || change.key_interval;
  if (!change.limit) return;
  auto& loosest = job.loosest_limit;
  loosest = loosest && *change.limit > 0 ? std::optional(std::max(*loosest, *change.limit)) : std::nullopt;
}

void Auditor::excuse(const std::string& worker, TimePoint until) {
  excused_until_[worker] = std::max(excused_until_[worker], until);
}

void Auditor::expired(const std::string& worker) {
  expect(world_.now() <= excused_until_[worker], "a healthy worker is never given up");
  ++ledger_.workers_expired;
  for (auto& [fence, attempt] : ledger_.attempts) attempt.cut_off = attempt.cut_off || attempt.worker == worker;
}

void Auditor::greeted(const std::string& worker, const std::string& boot) {
  for (auto& [fence, attempt] : ledger_.attempts) {
    attempt.cut_off = attempt.cut_off || (attempt.worker == worker && attempt.boot != boot);
  }
}

void Auditor::coordinator_started() {
  if (!ledger_.attempts.empty()) old_fences_ = ledger_.attempts.rbegin()->first;
}

void Auditor::assigned(const std::string& worker, const std::string& boot, const wire::Assign& assign) {
  const JobRecord& job = ledger_.jobs.at(assign.first.job);
  for (std::uint32_t i = 0; i < assign.count; ++i) {
    const TaskId id{assign.first.job, assign.first.step, assign.first.index + i};
    const Fence fence = assign.fence + i;
    const auto [entry, is_new] = ledger_.attempts.try_emplace(
        fence, AttemptRecord{fence, id, assign.attempt, worker, boot, job.run, world_.now()});
    AttemptRecord& attempt = entry->second;
    TaskRecord& task = ledger_.task(id);
    expect(is_new && fence > old_fences_ && (task.attempts.empty() || task.attempts.back()->fence < fence),
           "fences only rise", attempt);
    expect(job.status.has_value(), "nothing of a job is sent before the job is stored", attempt);
    expect(!task.result, "a task that has its outcome is not sent again", attempt);
    expect(assign.checkpoint == task.checkpoint, "an attempt gets its task's stored checkpoint", attempt);
    check_needs(attempt);
    for (const AttemptRecord* earlier : task.attempts) check_may_follow(*earlier, attempt);
    if (ledger_.spec_of(id).on_lost == OnLost::fail) {
      const auto stored = read_record<stored::History>(store_, keys::history(id));
      expect(stored && stored->holder == fence, "with on_lost fail, a dispatch is stored before it is sent", attempt);
    } else {
      expect(attempt.number <= 1 + std::ranges::count_if(task.attempts, &AttemptRecord::began),
             "only attempts that started are counted", attempt);
    }
    task.attempts.push_back(&attempt);
  }
}

void Auditor::check_may_follow(const AttemptRecord& earlier, const AttemptRecord& later) {
  if (!earlier.began() || earlier.cut_off) return;
  if (earlier.run == later.run) {
    expect(earlier.settled, "a task runs again only after its attempt has ended or its worker is lost", later);
  } else {
    expect(!ledger_.jobs.at(later.task.job).running.contains(earlier.fence),
           "after a retry, a task waits for its cancelled attempt to die", later);
  }
}

void Auditor::worker_sent(WorkerRecord& worker, const wire::FromWorker& message) {
  if (std::holds_alternative<wire::Hello>(message)) worker.unacknowledged.clear();
  if (const auto* mark = std::get_if<wire::Mark>(&message)) {
    for (auto report = worker.unacknowledged.rbegin(); report != worker.unacknowledged.rend() && report->second == 0;
         ++report) {
      report->second = mark->serial;
    }
  }
  if (const auto* finished = std::get_if<wire::Finished>(&message)) {
    AttemptRecord& attempt = ledger_.attempts.at(finished->fence);
    expect(!worker.running.contains(attempt.fence), "an attempt is reported over only once its process is", attempt);
    expect(!finished->succeeded() || (attempt.exited_zero && !attempt.signalled), "interrupted work is never a success",
           attempt);
    worker.unacknowledged.emplace_back(attempt.fence, 0);
    if (attempt.ending) return;
    attempt.ending = finished->ending;
    attempt.succeeded = finished->succeeded();
    attempt.asked_to_wait = finished->retry_after.has_value();
    attempt.took = finished->took;
  }
}

void Auditor::worker_received(WorkerRecord& worker, const wire::ToWorker& message) {
  const auto drop = [&](const std::vector<Fence>& fences) {
    for (const Fence fence : fences) ledger_.attempts.at(fence).dropped = true;
  };
  std::visit(Overloaded{
                 [&](const wire::Welcome& welcome) { drop(welcome.dropped); },
                 [&](const wire::Drop& order) { drop(order.fences); },
                 [&](const wire::Ack& ack) {
                   for (auto& reports = worker.unacknowledged; !reports.empty() && reports.front().second <= ack.serial;
                        reports.pop_front()) {
                     const AttemptRecord& attempt = ledger_.attempts.at(reports.front().first);
                     expect(attempt.settled || attempt.dropped, "an acknowledged result is stored", attempt);
                   }
                 },
                 [](const auto&) {},
             },
             message);
}

void Auditor::started(WorkerRecord& worker, const exec::Start& start) {
  AttemptRecord& attempt = ledger_.attempts.at(start.fence);
  JobRecord& job = ledger_.jobs.at(start.task.job);
  const StepSpec& spec = ledger_.spec_of(start.task);
  expect(!attempt.began() && attempt.task == start.task, "an attempt starts once, for the task that was sent", attempt);
  check_input(attempt, start);
  expect((spec.region.empty() || spec.region == worker.self.region) &&
             std::ranges::includes(worker.self.labels, spec.labels),
         "a task runs only where it may", attempt);
  expect(job.ends.size() <= attempt.run || worker.heard_as_of <= job.ends[attempt.run],
         "nothing of a job that has ended starts once its worker has heard", attempt);
  for (const AttemptRecord* other : ledger_.task(start.task).attempts) {
    if (other->run != attempt.run || other->started_at == never) continue;
    expect(spec.on_lost == OnLost::resume || other->failed() || other->asked_to_wait,
           "with on_lost fail, only a failure is run again", attempt);
    expect(other->settled || other->cut_off || attempt.cut_off, "two attempts overlap only across a loss", attempt);
  }
  attempt.started_at = world_.now();
  worker.running.insert(start.fence);
  job.running.insert(start.fence);
  check_room(worker, attempt);
  check_key(attempt);
}

void Auditor::check_room(const WorkerRecord& worker, const AttemptRecord& attempt) {
  expect(worker.running.size() <= worker.self.slots, "a worker runs no more than its slots", attempt);
  const StepSpec& spec = ledger_.spec_of(attempt.task);
  for (const auto& [name, amount] : spec.resources) {
    std::uint32_t used = 0;
    for (const Fence fence : worker.running) {
      const Resources& needs = ledger_.spec_of(ledger_.attempts.at(fence).task).resources;
      used += needs.contains(name) ? needs.at(name) : 0;
    }
    expect(worker.self.resources.contains(name) && used <= worker.self.resources.at(name),
           "a worker lends no more of a resource than it has", attempt);
  }
  const JobRecord& job = ledger_.jobs.at(attempt.task.job);
  if (attempt.cut_off || (!job.loosest_limit && !spec.limit)) return;
  std::uint64_t of_job = 0;
  std::uint64_t of_step = 0;
  for (const Fence fence : job.running) {
    const AttemptRecord& other = ledger_.attempts.at(fence);
    of_job += other.cut_off ? 0 : 1;
    of_step += other.cut_off || other.task.step != attempt.task.step ? 0 : 1;
  }
  expect(of_job <= job.loosest_limit.value_or(of_job) && of_step <= spec.limit.value_or(of_step),
         "no more run at once than -j allows", attempt);
}

void Auditor::loaded(Fence fence, const std::string& checkpoint) {
  if (checkpoint.empty()) return;
  AttemptRecord& attempt = ledger_.attempts.at(fence);
  const CheckpointRecord& record = ledger_.checkpoints.at(checkpoint);
  expect(record.stored && record.attempt->task == attempt.task, "a task resumes from its own checkpoint", attempt);
  attempt.output = record.output();
}

void Auditor::printed(Fence fence, Stream stream, const std::string& bytes) {
  AttemptRecord& attempt = ledger_.attempts.at(fence);
  (stream == Stream::output ? attempt.output : attempt.log) += bytes;
}

void Auditor::saving(Fence fence, const std::string& checkpoint) {
  const AttemptRecord& attempt = ledger_.attempts.at(fence);
  const std::uint64_t serial = ledger_.checkpoints.size() + 1;
  ledger_.checkpoints[checkpoint] = {&attempt, attempt.output.size(), serial, attempt.spawns.size()};
}

void Auditor::saved(const std::string& checkpoint) {
  const CheckpointRecord& record = ledger_.checkpoints.at(checkpoint);
  expect(record.stored, "an acknowledged checkpoint is stored", *record.attempt);
  std::uint64_t& acknowledged = ledger_.task(record.attempt->task).acknowledged_checkpoint;
  acknowledged = std::max(acknowledged, record.serial);
}

void Auditor::signalled(Fence fence) { ledger_.attempts.at(fence).signalled = true; }

void Auditor::exited(WorkerRecord& worker, Fence fence, bool with_zero) {
  AttemptRecord& attempt = ledger_.attempts.at(fence);
  attempt.ended_at = world_.now();
  attempt.exited_zero = with_zero;
  worker.running.erase(fence);
  ledger_.jobs.at(attempt.task.job).running.erase(fence);
}

}  // namespace dorami::sim
