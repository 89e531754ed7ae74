#include "coordinator/core/dispatch.hpp"

#include <algorithm>
#include <cmath>
#include <queue>

#include "coordinator/core/attempts.hpp"
#include "coordinator/core/key_limits.hpp"
#include "coordinator/core/placement.hpp"
#include "coordinator/core/queues.hpp"

namespace dorami::core {
namespace {

/// A pass ends after this many decisions and tasks, so that heartbeats never wait.
constexpr std::uint64_t pass_budget = 8192;
/// Lanes that one pass may leave waiting in one pool before it stops weighing them one by one.
constexpr std::uint64_t most_skipped = 64;
constexpr std::uint64_t longest_run = 1024;
/// With a large backlog a worker is filled this much further ahead, which lets both ends batch.
constexpr Duration batching_depth = 2 * limits::report_delay;

/// How far one pass has got through one pool's queue.
struct Cursor {
  Turn next;
  Pool* pool = nullptr;
  std::optional<Turn> last_skipped;
  std::uint64_t skipped = 0;
  /// Tasks ahead that wait for nearer workers, and will take those workers' next slots.
  std::uint64_t held = 0;

  bool operator<(const Cursor& other) const { return other.next < next; }
  [[nodiscard]] Lane* lane() const {
    const auto found = last_skipped ? pool->queue.upper_bound(*last_skipped) : pool->queue.begin();
    return found == pool->queue.end() ? nullptr : found->second;
  }
};

void introduce(State& state, Worker& worker, Step& step) {
  Job& job = *step.job;
  const JobSpec& spec = job.definition.spec;
  const auto [order, is_new] = worker.orders.try_emplace(job.id());
  if (is_new) {
    job.workers.insert(worker.id);
    state.send(worker, wire::JobOrder{job.id(), spec.files});
  }
  if (order->second.insert(step.index).second) {
    state.send(worker, wire::StepOrder{job.id(), step.index, *step.spec, spec.max_fails || step.spec->max_fails});
  }
}

/// The most tasks to send in one message. A run covers little time and a small part of the backlog, so that it neither
/// jumps ahead of other jobs nor starves other workers.
std::uint64_t run_limit(const State& state, const Worker& worker, const Need& need, Duration duration) {
  const Pool& pool = *need.step.lane->pool;
  const Step& step = need.step;
  if (need.task != nullptr || step.has_key() || need.wants_free_place() || !step.spec->resources.empty()) return 1;
  const Interval run = step.stored_together(step.fresh.front());
  const std::uint64_t room = limits::attempts_per_worker - std::min(limits::attempts_per_worker, worker.flights());
  return std::min({longest_run, room, run.count, room_under_limits(state, need.step),
                   1 + static_cast<std::uint64_t>(batching_depth * worker.places() / duration),
                   1 + need.backlog / (2 * pool.members.size()), 1 + MiB / (step.input_bytes() + 1)});
}

/// How far beyond its forecast to fill a worker. We learn of a run of short tasks a round trip late, and over that time
/// the forecast is off by about deviation x sqrt(rtt / (duration x slots)); with no cover for that, uneven tasks leave
/// far slots idle. It shrinks with the backlog, so that a batch's tail is still placed task by task, if there
/// is a choice.
Duration depth_for(const Worker& worker, const Need& need, Duration duration) {
  const double error =
      need.step.profile->unevenness() * std::sqrt(seconds(duration) * seconds(worker.rtt) / worker.places());
  const Pool& pool = *need.step.lane->pool;
  const double backlog = static_cast<double>(need.backlog) * seconds(duration) /
                         static_cast<double>(pool.slots * need.step.profile->sharing());
  return scaled(1s, std::min(pool.members.size() == 1 ? backlog : backlog / 8, seconds(batching_depth) + 8 * error));
}

/// Returns how many it sent.
std::uint64_t send_run(State& state, Step& step, TaskIndex first, const Need& need, const Choice& choice) {
  Worker& worker = *choice.worker;
  Job& job = *step.job;
  const Pool& pool = *step.lane->pool;
  const Duration duration = step.profile->duration_at(worker.pace);
  const bool sure = worker.can_send_behind(*step.profile, duration);
  worker.depth = sure ? depth_for(worker, need, duration) : Duration{};

  const std::uint64_t most = std::min(choice.most, run_limit(state, worker, need, duration));
  const std::int32_t boost = need.level - step.priority();
  const std::uint32_t attempt = need.task != nullptr ? need.task->history.attempts + 1 : 1;
  Send send{worker.link, wire::Assign{step.id_of(first), state.next_fence, 0, attempt, step.priority(), boost}};
  auto& assign = std::get<wire::Assign>(send.message);
  assign.path = step.path;
  const std::uint32_t places = worker.places();
  const auto input_bytes = static_cast<std::uint32_t>(step.input_bytes());
  if (need.task != nullptr && need.task->history.has_checkpoint) {
    assign.checkpoint.emplace();
    assign.kept_output = size_of(need.task->history.kept);
  }
  do {
    worker.add({.fence = state.take_fences(1),
                .task = step.id_of(first + assign.count),
                .step = &step,
                .attempt = attempt,
                .boost = boost,
                .level = need.level,
                .sent_at = state.now,
                .started_at = worker.forecast.add(state.now, duration, sure),
                .estimate = duration,
                .input_bytes = input_bytes,
                .sharing = step.profile->sharing(),
                .resumes = assign.checkpoint.has_value()});
  } while (++assign.count < most && worker.forecast.ready_at() <= state.now + worker.margin() + worker.depth);

  const std::uint64_t count = assign.count;
  // A lost attempt is superseded from now on. A restart need not know: it has forgotten that worker.
  if (need.task != nullptr) step.find(first)->history.holder.reset();
  if (need.queue != nullptr) {
    Key& key = *need.queue->key;
    assign.key = *key.name;
    // The worker only evens out delays on the way. A longer wait there would hold a slot.
    if (key.is_paced()) assign.key_interval = std::min<Duration>(key.interval, 2s);
    remove_from_queue(*need.queue, first);
    Flight& flight = *worker.find(assign.fence);
    flight.key = &key;
    occupy_key(state, worker, flight);
  } else if (need.task != nullptr) {
    step.again.erase(first);
  } else {
    step.fresh.remove({first, count});
  }
  step.last_fence = assign.fence + (count - 1);
  send.payload = inputs_of(*step.spec, {first, count});
  introduce(state, worker, step);
  if (pool.requirement->at_most_once) {
    claim_task(state, worker, *worker.find(assign.fence));
    write_history(state, step, first);
    state.after_next_commit.emplace_back(std::move(send));
  } else {
    state.effects.sends.push_back(std::move(send));
  }
  job.served_at = state.last_send_at = state.now;
  worker.link_estimate.count_bytes(count * input_bytes);
  worker.doubts.note_send(*step.profile, state.now);
  if (worker.places() != places) worker.forecast.rebuild(worker, state.now);
  state.fleet.update_openness(worker, state.now);
  requeue(state, step);
  return count;
}

/// A task that needs a truly free slot, or much of a resource, would starve behind tasks that are sent ahead or need
/// little. So while it is blocked, those behind it leave one worker alone.
void claim_a_worker(const State& state, const Need& need) {
  const Pool& pool = *need.step.lane->pool;
  Worker& worker = **pool.members.begin();
  if (!worker.has_free(pool.requirement->resources)) {
    worker.resources_claimed_in = state.pass;
  } else if (need.wants_free_place()) {
    worker.slot_claimed_in = state.pass;
  }
}

class Pass {
 public:
  explicit Pass(State& state) : state_(state) {}

  TimePoint run() {
    for (auto& [requirement, pool] : state_.fleet.pools()) {
      if (!pool.members.empty()) push({.pool = &pool});
    }
    if (cursors_.empty()) return never;
    while (!cursors_.empty()) {
      if (spent_ >= pass_budget) return state_.now;
      Cursor cursor = cursors_.top();
      cursors_.pop();
      if (Lane* lane = cursor.lane(); lane != nullptr && serve(cursor, *lane)) push(cursor);
    }
    return any_left_ ? std::min(ask_again_at_, state_.fleet.next_review()) : never;
  }

 private:
  void push(Cursor cursor) {
    if (const Lane* lane = cursor.lane()) {
      cursor.next = *lane->turn;
      cursors_.push(cursor);
    }
  }

  /// Returns false once nothing more of this pool can be sent.
  bool serve(Cursor& cursor, Lane& lane) {
    Step& step = lane.job->steps[lane.ready.begin()->step];
    const bool weighing = cursor.skipped < most_skipped;
    Need need{.step = step,
              .level = step.priority() + boost_of(state_, *lane.job),
              .backlog = weighing ? cursor.held + backlog_for(step) : cursor.pool->backlog,
              .pass = state_.pass,
              .now = state_.now};
    Verdict verdict = Verdict::doubted;
    if (!step.offers.empty()) {
      const auto [index, queue] = *step.offers.begin();
      need.task = step.find(index);
      need.queue = queue;
      verdict = offer(step, index, need);
    } else if (!step.again.empty()) {
      need.task = step.find(*step.again.begin());
      verdict = offer(step, *step.again.begin(), need);
    }
    // A retry that shuns a worker does not keep fresh tasks from it.
    if (verdict != Verdict::send && verdict != Verdict::no_room && !step.fresh.empty()) {
      need.backlog -= need.task != nullptr ? 1 : 0;
      need.task = nullptr;
      verdict = offer(step, step.fresh.front().first, need);
    }
    if (verdict == Verdict::send) return true;
    any_left_ = true;
    if (verdict == Verdict::no_room) {
      claim_a_worker(state_, need);
      return false;
    }
    if (verdict == Verdict::nearer_soon) cursor.held += lane.backlog;
    cursor.last_skipped = lane.turn;
    ++cursor.skipped;
    return weighing;
  }

  Verdict offer(Step& step, TaskIndex index, const Need& need) {
    const Choice choice = choose(need);
    if (choice.verdict == Verdict::send && need.queue != nullptr) {
      // The offer was timed for whichever worker was nearest then.
      if (const TimePoint at = earliest_send(*need.queue->key, *choice.worker); at > state_.now) {
        ask_again_at_ = std::min(ask_again_at_, at);
        return Verdict::nearer_soon;
      }
    }
    if (choice.verdict == Verdict::send) {
      Decision& decision = state_.decisions.add(need, *choice.worker);
      decision.first = step.id_of(index);
      decision.at = state_.wall;
      decision.count = send_run(state_, step, index, need, choice);
      spent_ += 1 + decision.count;
    }
    ask_again_at_ = std::min(ask_again_at_, choice.ask_again_at);
    return choice.verdict;
  }

  State& state_;
  std::priority_queue<Cursor> cursors_;
  std::uint64_t spent_ = 0;
  bool any_left_ = false;
  TimePoint ask_again_at_ = never;
};

}  // namespace

TimePoint dispatch(State& state) {
  ++state.pass;
  return Pass(state).run();
}

}  // namespace dorami::core
