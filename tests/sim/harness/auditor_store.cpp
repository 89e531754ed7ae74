#include <algorithm>
#include <ranges>

#include "coordinator/store/recovery.hpp"
#include "tests/sim/harness/auditor.hpp"

namespace dorami::sim {
namespace {

TaskId id_of(JobId id, const JobRecord& job, const std::string& step, TaskIndex index) {
  const auto& steps = job.plan.spec.steps;
  return {id, static_cast<StepIndex>(std::ranges::find(steps, step, &StepSpec::name) - steps.begin()), index};
}

/// Users never see a result's fence, so this goes by what they do see.
template <class Matches>
AttemptRecord* latest_attempt(const TaskRecord& task, std::uint32_t number, const std::string& worker,
                              Matches matches) {
  for (AttemptRecord* attempt : task.attempts | std::views::reverse) {
    if (attempt->number == number && attempt->worker == worker && matches(*attempt)) return attempt;
  }
  return nullptr;
}

}  // namespace

void Auditor::committed(const core::Commit& commit) {
  for (const auto& change : commit.batch) {
    const auto* put = std::get_if<Put>(&change);
    if (put == nullptr) continue;
    const auto checkpoint = ledger_.checkpoints.find(put->value);
    if (checkpoint != ledger_.checkpoints.end()) accept_checkpoint(checkpoint->first, checkpoint->second);
  }
  for (const JobId id : commit.jobs) follow_job(id, ledger_.jobs.at(id));
}

void Auditor::removed(JobId job) { ledger_.jobs.at(job).removed = true; }

void Auditor::check_not_superseded(const AttemptRecord& attempt) {
  const JobRecord& job = ledger_.jobs.at(attempt.task.job);
  const TaskRecord& task = ledger_.task(attempt.task);
  expect(!task.result, "a task has one outcome, and nothing is accepted after it", attempt);
  expect(task.attempts.back() == &attempt, "nothing is accepted from a superseded attempt", attempt);
  expect(attempt.run == job.run && !job.has_ended() && !attempt.dropped, "nothing is accepted from a cancelled attempt",
         attempt);
}

void Auditor::accept_checkpoint(const std::string& bytes, CheckpointRecord& checkpoint) {
  check_not_superseded(*checkpoint.attempt);
  TaskRecord& task = ledger_.task(checkpoint.attempt->task);
  expect(checkpoint.serial >= task.acknowledged_checkpoint, "an acknowledged checkpoint is never undone",
         *checkpoint.attempt);
  checkpoint.stored = true;
  accept_spawns(checkpoint.attempt->fence, checkpoint.spawns);
  task.checkpoint = bytes;
}

void Auditor::follow_job(JobId id, JobRecord& job) {
  expect(!job.removed, "a removed job stays removed");
  const stored::Summary summary = read_summary(store_, id);
  if (job.has_ended()) {
    // Only a user's retry touches a job that has ended.
    ++job.run;
    job.failed = 0;
    for (StepRecord& step : job.steps) step.failed = 0;
    for (auto& [task_id, task] : job.tasks) {
      if (task.result && task.result->state == TaskState::failed) task.result.reset();
    }
  }
  for (const std::string end = std::to_string(summary.feed_size) + ".0"; job.feed_cursor != end;) {
    FeedPage page = history_.feed(id, {job.feed_cursor, {Stream::output, Stream::log}});
    for (FeedItem& item : page.items) {
      if (item.piece) accept_piece(*item.piece);
      if (item.setback) accept_setback(id_of(id, job, item.setback->step, item.setback->index), *item.setback);
      if (!item.result) continue;
      const TaskId task = id_of(id, job, item.result->step, item.result->index);
      accept_result(task, std::move(*item.result));
    }
    job.feed_cursor = page.next.value_or(end);
  }
  job.status = status_of(summary);
  expect(summary.succeeded == job.succeeded && summary.failed == job.failed, "a job's counts are those of its results");
  check_counts(job, summary);
  if (!has_ended(summary.state)) return;
  job.ends.push_back(world_.now());
  check_listing(id, job);
}

void Auditor::accept_piece(const StreamPiece& piece) {
  const AttemptRecord& attempt = ledger_.attempts.at(Fence{std::stoull(piece.fence)});
  const std::string& written = piece.stream == Stream::output ? attempt.output : attempt.log;
  expect(
      piece.offset <= written.size() && written.compare(piece.offset, piece.data.value.size(), piece.data.value) == 0,
      "a live piece is what its task wrote there", attempt);
}

void Auditor::accept_setback(TaskId task, const Setback& setback) {
  if (setback.error.find("was lost") != std::string::npos) return;
  AttemptRecord* attempt = latest_attempt(ledger_.task(task), setback.attempt, setback.worker,
                                          [](const AttemptRecord& any) { return any.ending.has_value(); });
  expect(attempt != nullptr, "a setback is that of an attempt that ended");
  check_not_superseded(*attempt);
  expect(!attempt->settled, "an attempt counts once", *attempt);
  attempt->settled = true;
  const auto failures = std::ranges::count_if(ledger_.task(task).attempts, [&](const AttemptRecord* any) {
    return any->run == attempt->run && any->settled && any->failed();
  });
  expect(failures <= ledger_.spec_of(task).retries, "a task gets no more than its retries", *attempt);
}

void Auditor::accept_result(TaskId task, TaskResult result) {
  if (result.ending == Ending::lost) {
    check_loss(task, result);
  } else {
    AttemptRecord* attempt =
        latest_attempt(ledger_.task(task), result.attempts, result.worker.value(), [&](const AttemptRecord& any) {
          return any.ending == result.ending && static_cast<double>(any.took.count()) / 1000 == result.duration_ms;
        });
    expect(attempt != nullptr, "a result is that of an attempt that ended so");
    check_not_superseded(*attempt);
    expect(!attempt->settled, "an attempt counts once", *attempt);
    expect(attempt->succeeded == (result.state == TaskState::succeeded), "a result is its attempt's", *attempt);
    attempt->settled = true;
    check_retries(*attempt);
    if (attempt->succeeded) accept_spawns(attempt->fence, attempt->spawns.size());
    const std::string output = read_stream(task, Stream::output, result.output);
    const std::string log = read_stream(task, Stream::log, result.log);
    if (result.ending == Ending::exited) {
      expect(output == attempt->output && log == attempt->log, "output is neither lost nor doubled", *attempt);
    }
  }
  JobRecord& job = ledger_.jobs.at(task.job);
  ++(result.state == TaskState::succeeded ? job.succeeded : job.failed);
  ++(result.state == TaskState::succeeded ? job.steps[task.step].succeeded : job.steps[task.step].failed);
  ledger_.task(task).result = std::move(result);
}

void Auditor::check_retries(const AttemptRecord& attempt) {
  const StepSpec& spec = ledger_.spec_of(attempt.task);
  if (attempt.succeeded) return;
  if (!attempt.failed()) {
    return expect(spec.on_lost == OnLost::fail, "a drain or a worker's fault fails no task", attempt);
  }
  const auto failures = std::ranges::count_if(ledger_.task(attempt.task).attempts, [&](const AttemptRecord* any) {
    return any->run == attempt.run && any->settled && any->failed();
  });
  expect(failures == std::int64_t{spec.retries} + 1, "only a task's own failures spend its retries", attempt);
}

void Auditor::check_loss(TaskId id, const TaskResult& result) {
  const TaskRecord& task = ledger_.task(id);
  expect(!task.result, "a task has one outcome, and nothing is accepted after it");
  const std::string kept = task.checkpoint ? ledger_.checkpoints.at(*task.checkpoint).output() : "";
  expect(read_stream(id, Stream::output, result.output) == kept, "a lost task's output ends at its checkpoint");
  if (ledger_.spec_of(id).on_lost == OnLost::fail) return;
  const Fence since = task.checkpoint ? ledger_.checkpoints.at(*task.checkpoint).attempt->fence : Fence{};
  const auto losses = std::ranges::count_if(task.attempts, [&](const AttemptRecord* any) {
    return any->run == ledger_.jobs.at(id.job).run && any->fence >= since && any->began() && any->cut_off;
  });
  expect(losses >= limits::losses, "only losses after a start, with no new checkpoint between, fail a task");
}

std::string Auditor::read_stream(TaskId task, Stream stream, const std::optional<Bytes>& inlined) {
  if (inlined) return inlined->value;
  const std::string name = ledger_.spec_of(task).name + '/' + std::to_string(task.index);
  const stored::Content content = history_.stream(task.job, name, stream).content;
  return read_content(store_, task, stream, content, 0, content.size());
}

void Auditor::check_listing(JobId id, const JobRecord& job) {
  ResultQuery query{.states = {TaskState::succeeded, TaskState::failed}};
  std::uint64_t listed = 0;
  for (bool more = true; more;) {
    const ResultPage page = history_.results(id, query);
    for (const TaskResult& item : page.items) {
      const auto& accepted = ledger_.task(id_of(id, job, item.step, item.index)).result;
      expect(accepted && accepted->state == item.state && accepted->output_size == item.output_size &&
                 accepted->attempts == item.attempts,
             "a job lists the results that its feed announced");
    }
    listed += page.items.size();
    more = page.next.has_value();
    query.from = page.next.value_or("");
  }
  expect(listed == job.succeeded + job.failed, "a job lists each result once");
}

}  // namespace dorami::sim
