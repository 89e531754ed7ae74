#include "coordinator/core/intake.hpp"

#include <algorithm>

#include "common/command_line.hpp"
#include "coordinator/core/jobs.hpp"
#include "coordinator/core/key_limits.hpp"
#include "coordinator/core/queues.hpp"

namespace dorami::core {
namespace {

using Purpose = InputRequest::Purpose;

// How far a step reads ahead: far enough that a long run of one slow key hides no other, in bounded memory.
constexpr std::uint64_t most_read_ahead = 1'000'000;
constexpr std::uint64_t most_keys_ahead = 200'000;
constexpr std::uint64_t inputs_per_pass = 4096;
constexpr std::uint64_t most_histories_ahead = 16'384;

bool wants_histories(const Step& step) {
  return !step.retried.empty() && step.released && step.again.size() < most_histories_ahead &&
         step.unread.size() + step.queued < most_read_ahead;
}

bool wants_screening(const Step& step) {
  return !step.spec->dedup.empty() && step.record.screened < step.own_tasks && !step.record.skipped &&
         step.arriving + step.fresh.size() + step.unread.size() + step.queued < most_read_ahead;
}

bool wants_keys(const Step& step) {
  return !step.unread.empty() && step.released && step.queued < most_read_ahead && step.queues.size() < most_keys_ahead;
}

void screen(State& state, Step& step, const std::vector<std::string>& inputs) {
  Job& job = *step.job;
  Interval run{step.record.screened, 0};
  for (const std::string& input : inputs) {
    const TaskIndex index = step.record.screened++;
    const auto digest = SeenValues::digest_of(dedup_value(*step.spec, index, input));
    if (step.seen.contains(digest)) {
      job.add_duplicate(step, index);
      admit_after_commit(state, step, std::exchange(run, {index + 1, 0}));
    } else {
      step.seen.add(digest);
      ++run.count;
    }
  }
  admit_after_commit(state, step, run);
  job.mark_changed(step);
  state.unflushed.insert(job.id());
  end_job_if_done(state, step);
}

void sort_by_key(State& state, Step& step, TaskIndex first, const std::vector<std::string>& inputs) {
  step.unread.remove({first, inputs.size()});
  std::set<Key*> keys;
  for (TaskIndex index = first; const std::string& input : inputs) {
    Key& key = key_named(state, fill_template(*step.spec, step.spec->key, index, input));
    add_to_queue(queue_of(state, step, key), {index++, 1});
    keys.insert(&key);
  }
  for (Key* key : keys) review_key(state, *key);
}

/// A key with no placeholder needs no inputs, and keeps a range a range.
void put_under_one_key(State& state, Step& step) {
  Key& key = key_named(state, step.spec->key);
  for (const Interval span : std::exchange(step.unread, {}).intervals()) add_to_queue(queue_of(state, step, key), span);
  review_key(state, key);
}

/// Returns how many it asked for.
std::uint64_t request(State& state, Step& step, Purpose purpose, Interval tasks) {
  tasks.count = std::min(step.stored_together(tasks).count, inputs_per_pass);
  const InputRequest wanted{purpose, step.id_of(tasks.first), inputs_of(*step.spec, tasks)};
  if (wanted.payload.span.count == 0) {
    take_inputs(state, wanted, std::vector<std::string>(tasks.count));
  } else {
    state.effects.input_requests.push_back(wanted);
  }
  return tasks.count;
}

std::uint64_t request_keys(State& state, Step& step) {
  if (step.spec->key.find('{') != std::string::npos) return request(state, step, Purpose::key, step.unread.front());
  put_under_one_key(state, step);
  return 1;
}

}  // namespace

bool wants_inputs(const Step& step) { return wants_keys(step) || wants_histories(step) || wants_screening(step); }

TimePoint request_inputs(State& state) {
  std::uint64_t asked = 0;
  for (auto next = state.hungry.begin(); next != state.hungry.end() && asked < inputs_per_pass;) {
    Job* job = state.live_job(next->first);
    Step* step = job != nullptr ? &job->steps[next->second] : nullptr;
    if (step == nullptr || !wants_inputs(*step)) {
      next = state.hungry.erase(next);
      continue;
    }
    ++next;
    // Until every worker has reported, any key may have attempts that we don't know of.
    if (!job->durable || (step->has_key() && state.recovering)) continue;
    if (wants_keys(*step)) {
      asked += request_keys(state, *step);
    } else if (wants_histories(*step)) {
      state.effects.history_requests.push_back(step->id_of(step->retried.front().first));
      asked += std::min(step->retried.size(), inputs_per_pass);
    } else {
      asked += request(state, *step, Purpose::dedup, {step->record.screened, step->own_tasks});
    }
  }
  return asked > 0 ? state.now : never;
}

void take_inputs(State& state, const InputRequest& request, const std::vector<std::string>& inputs) {
  Job* job = state.live_job(request.first.job);
  if (job == nullptr) return;
  Step& step = job->steps[request.first.step];
  if (request.purpose == Purpose::key) {
    sort_by_key(state, step, request.first.index, inputs);
  } else if (wants_screening(step)) {
    invariant(request.first.index == step.record.screened, "inputs are screened once, in order");
    screen(state, step, inputs);
  }
}

void take_histories(State& state, TaskId request, stored::Histories histories) {
  Job* job = state.live_job(request.job);
  if (job == nullptr) return;
  Step& step = job->steps[request.step];
  std::erase_if(histories.items, [&](const auto& item) { return !step.retried.contains(item.first); });
  const TaskIndex end = histories.next.value_or(step.size());
  while (!step.retried.empty() && step.retried.front().first < end) {
    Interval span = step.retried.front();
    span.count = std::min(span.count, end - span.first);
    step.retried.remove(span);
    step.add_fresh(span);
  }
  for (auto& [index, history] : histories.items) step.load_history(index, std::move(history));
  requeue(state, step);
}

void admit_after_commit(State& state, Step& step, Interval tasks) {
  if (tasks.count == 0) return;
  step.arriving += tasks.count;
  state.after_next_commit.emplace_back(AdmitTasks{step.id_of(tasks.first), tasks.count});
}

void admit(State& state, const AdmitTasks& admission) {
  Job* job = state.live_job(admission.first.job);
  if (job == nullptr) return;
  Step& step = job->steps[admission.first.step];
  step.arriving -= admission.count;
  if (step.record.skipped) return;
  step.add_fresh({admission.first.index, admission.count});
  requeue(state, step);
}

}  // namespace dorami::core
