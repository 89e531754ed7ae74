#include <fmt/core.h>

#include <algorithm>

#include "coordinator/core/queues.hpp"
#include "coordinator/core/reasons.hpp"

/// Why a job or a task waits, and why a task ran where it did.
namespace dorami::core {
namespace {

constexpr std::size_t most_steps_explained = 20;
/// Of a step's keys, and of its tasks in backoff: how many are looked at, and how many are named.
constexpr std::size_t most_searched = 10'000;
constexpr std::size_t most_examples = 3;

class Explainer {
 public:
  Explainer(State& state, Explanation& out) : state_(state), out_(out) {}

  void explain_job(Job& job) {
    if (auto held = why_job_is_held(state_, job)) out_.reasons.push_back(std::move(*held));
    std::size_t explained = 0;
    // The steps that are open are what the others wait for, so they come first.
    for (const Phase phase : {Phase::open, Phase::blocked}) {
      for (Step& step : job.steps) {
        if (step.phase != phase || step.ended + step.in_flight >= step.size()) continue;
        if (++explained <= most_steps_explained) explain_step(step);
      }
    }
    out_.more_steps = explained - std::min(explained, most_steps_explained);
    if (out_.reasons.empty() && job.in_flight > job.running) {
      out_.reasons.push_back({.cause = Cause::sent, .text = "all that waits has been sent to workers"});
    }
  }

  void explain_task(Step& step, TaskIndex index) {
    if (explain_flight(step, index)) return;
    if (auto held = why_job_is_held(state_, *step.job)) out_.reasons.push_back(std::move(*held));
    if (add(step, why_not_released(state_, step))) return;
    const Task* task = step.find(index);
    if (task != nullptr && add(step, why_backing_off(state_, *task))) return;
    const auto queue =
        std::ranges::find_if(step.queues, [&](const auto& one) { return one.second.tasks.contains(index); });
    if (queue != step.queues.end()) {
      if (!add(step, why_key_holds(state_, queue->second))) explain_sendable(step, task, &queue->second);
      count_earlier(step, queue->second.tasks, index, " with this key");
    } else if (step.fresh.contains(index) || step.again.contains(index)) {
      explain_sendable(step, task, nullptr);
      count_earlier(step, step.fresh, index, " of this step");
    } else if (step.unread.contains(index) || step.retried.contains(index) ||
               (!step.spec->dedup.empty() && index >= step.record.screened)) {
      add(step, Reason{.cause = Cause::in_line, .text = "it is read from the store once fewer earlier tasks wait"});
    } else if (out_.reasons.empty()) {
      add(step, Reason{.cause = Cause::imminent, .text = "it joins the queue after the next commit"});
    }
  }

  void add_placement(const Decision& decision, std::string step) {
    PlacementView view{.step = std::move(step), .backlog = decision.backlog, .duration_known = decision.duration_known};
    if (decision.count > 0) {
      view.at = decision.at;
      view.attempt = decision.attempt;
    }
    for (const Prediction& one : decision.predictions) {
      const Worker* worker = state_.fleet.find(one.worker);
      view.candidates.push_back({worker != nullptr ? std::optional(worker->name()) : std::nullopt, one.standing,
                                 in_ms(one.wait), in_ms(one.turnaround - one.run), in_ms(one.run),
                                 in_ms(one.wait + one.turnaround)});
    }
    std::ranges::stable_sort(view.candidates, {}, &CandidateView::finish_ms);
    out_.placements.push_back(std::move(view));
  }

 private:
  bool add(const Step& step, std::optional<Reason> reason) {
    if (!reason) return false;
    reason->step = step.spec->name;
    out_.reasons.push_back(std::move(*reason));
    return true;
  }

  /// Adds the reasons that `why` finds for the first few of `entries`.
  template <class Entries, class Why>
  void add_examples(const Step& step, const Entries& entries, Why why) {
    std::size_t searched = 0;
    std::size_t named = 0;
    for (const auto& [name, entry] : entries) {
      if (++searched > most_searched || named == most_examples) return;
      if (add(step, why(name, entry))) ++named;
    }
  }

  void explain_step(Step& step) {
    if (add(step, why_not_released(state_, step))) return;
    if (!step.offers.empty()) {
      explain_sendable(step, step.find(step.offers.begin()->first), step.offers.begin()->second);
    } else if (step.sendable() > 0) {
      explain_sendable(step, step.again.empty() ? nullptr : step.find(*step.again.begin()), nullptr);
    }
    add_examples(step, step.queues, [&](const Key*, const KeyQueue& queue) {
      return queue.tasks.empty() ? std::nullopt : why_key_holds(state_, queue);
    });
    add_examples(step, step.tasks, [&](TaskIndex index, const Task& task) {
      auto why = why_backing_off(state_, task);
      if (why) why->text = fmt::format("task {}: {}", index, why->text);
      return why;
    });
  }

  /// For a task that no need, delay, backoff or key holds back.
  void explain_sendable(const Step& step, const Task* task, KeyQueue* queue) {
    const bool has_no_worker = add(step, why_no_worker(state_, *step.lane->pool));
    if (add(step, why_limited(state_, step)) || has_no_worker || !step.lane->turn) return;
    for (Reason& ahead : who_is_ahead(state_, step)) add(step, std::move(ahead));
    const Need need{.step = step,
                    .task = task,
                    .queue = queue,
                    .level = step.priority() + boost_of(state_, *step.job),
                    .backlog = step.lane->backlog,
                    .pass = state_.pass,
                    .now = state_.now};
    add(step, why_not_placed(need));
    if (std::exchange(has_forecast_, true)) return;
    Decision forecast;
    weigh(need, nullptr, forecast);
    add_placement(forecast, step.spec->name);
  }

  void count_earlier(const Step& step, const IntervalSet& line, TaskIndex index, std::string_view which) {
    if (!line.contains(index)) return;
    std::uint64_t earlier = 0;
    for (const Interval span : line.intervals()) earlier += std::min(span.end(), index) - std::min(span.first, index);
    if (earlier == 0) return;
    add(step, Reason{.cause = Cause::in_line, .text = fmt::format("behind {}{}", count_of(earlier, "task"), which)});
  }

  /// False unless a worker has the task.
  bool explain_flight(const Step& step, TaskIndex index) {
    for (const WorkerId id : step.job->workers) {
      const Worker* worker = state_.fleet.find(id);
      if (worker == nullptr) continue;
      for (const Flights* flights : {&worker->running, &worker->queued}) {
        for (const auto& [fence, flight] : *flights) {
          if (flight.step != &step || flight.task.index != index) continue;
          describe_flight(*worker, flight);
          return true;
        }
      }
    }
    return false;
  }

  void describe_flight(const Worker& worker, const Flight& flight) {
    const std::string where = worker.has_link() ? worker.name() : worker.name() + ", which is not connected";
    if (!flight.started) {
      add(*flight.step, Reason{.cause = Cause::sent,
                               .text = flight.recalled ? "it is being taken back from " + where
                                                       : fmt::format("it was sent {} ago, ahead of a free slot, to {}",
                                                                     roughly(state_.now - flight.sent_at), where)});
      return;
    }
    out_.state = TaskState::running;
    out_.summary = fmt::format("attempt {}{} has been running for {} on {}", flight.attempt,
                               flight.resumes ? ", resumed from a checkpoint," : "",
                               roughly(state_.now - flight.started_at - worker.rtt / 2), where);
  }

  State& state_;
  Explanation& out_;
  bool has_forecast_ = false;
};

}  // namespace

void Core::explain(Explanation& explanation) const {
  if (Job* job = state_->live_job(explanation.job)) Explainer(*state_, explanation).explain_job(*job);
}

void Core::explain(TaskId task, const std::string& step, Explanation& explanation) const {
  Explainer explainer(*state_, explanation);
  for (const Decision* decision : state_->decisions.about(task)) explainer.add_placement(*decision, step);
  Job* job = state_->live_job(task.job);
  if (job != nullptr && explanation.state == TaskState::waiting)
    explainer.explain_task(job->steps.at(task.step), task.index);
}

}  // namespace dorami::core
