#include "coordinator/core/placement.hpp"

#include <algorithm>
#include <boost/container/static_vector.hpp>

namespace dorami::core {
namespace {

/// A decision weighs this many workers, nearest first, however large the fleet is.
constexpr std::size_t considered = 16;

struct Candidate {
  Worker* worker = nullptr;
  /// When the result would be back.
  TimePoint finish = never;
  bool bypasses_queue = false;
};

const Pool& pool_of(const Need& need) { return *need.step.lane->pool; }

/// Calls `visit` for the nearest workers until `considered` of them have counted.
template <class Visit>
void walk(const std::set<Worker*, Nearer>& workers, Visit visit) {
  std::size_t counted = 0;
  for (auto next = workers.begin(); next != workers.end() && counted < considered; ++next) {
    if (visit(**next)) ++counted;
  }
}

/// Differences below this are measuring noise.
Duration tolerance(const Worker& worker) { return 1ms + worker.rtt / 20; }

bool has_room(const Worker& worker, const Need& need) {
  const Requirement& requirement = *pool_of(need).requirement;
  if (worker.slot_claimed_in == need.pass || need.now < worker.doubts.rests_until()) return false;
  if (need.wants_free_place() && !worker.has_free_place()) return false;
  return requirement.resources.empty() ||
         (worker.resources_claimed_in != need.pass && worker.has_free(requirement.resources));
}

/// Failing fast frees slots fast, so without this a broken worker would attract the whole job.
bool is_trusted(const Worker& worker, const Need& need) {
  const Profile& profile = *need.step.profile;
  const Streak* streak = worker.doubts.streak_of(profile);
  if (streak == nullptr) return true;
  const bool failed_here = need.task != nullptr && need.task->failed_on == worker.id;
  const bool shunned = failed_here && need.now < need.task->shun_until;
  // Until the command succeeds elsewhere, doubt lasts only while others may be about to show that it can.
  const bool in_doubt = streak->is_confirmed() ||
                        (streak->is_unlikely() && (need.now < streak->unlikely_at + 2s || need.step.in_flight > 0));
  if (!shunned && !in_doubt) return true;
  if (!failed_here && need.now >= streak->probe_at) return true;
  // A command that fails everywhere says nothing about any worker.
  bool has_alternative = false;
  walk(pool_of(need).members, [&](const Worker& other) {
    const Streak* theirs = other.doubts.streak_of(profile);
    has_alternative = has_alternative || (&other != &worker && (theirs == nullptr || !theirs->is_unlikely()));
    return has_alternative;
  });
  return !has_alternative;
}

/// A task may go to a worker that is not due one, if it will pass lower priorities that wait there. Returns when it
/// would start, or `never`.
TimePoint start_by_bypass(const Worker& worker, const Need& need) {
  const auto& levels = worker.queued_at_level;
  if (levels.empty() || levels.begin()->first >= need.level) return never;
  if (worker.flights() >= limits::attempts_per_worker + worker.slots) return never;
  std::uint64_t ahead = 0;
  for (auto level = levels.lower_bound(need.level); level != levels.end(); ++level) ahead += level->second;
  const Duration duration = need.step.profile->duration_at(worker.pace);
  const Duration work_ahead = duration * static_cast<Duration::rep>(ahead / worker.places());
  if (work_ahead > worker.rtt + worker.margin() + worker.depth) return never;
  return std::max(need.now, worker.forecast.first_end()) + std::max(work_ahead - worker.rtt, Duration{});
}

/// Predicted finish is wait + rtt + bytes / bandwidth + duration / speed. Equal finishes go to the lower load. Ranking
/// by load first, or by a moving average of latency, either sends light load far away or leaves far workers idle.
Candidate soonest(const Need& need, bool& any_doubted) {
  Candidate best;
  const auto weigh = [&](Worker& worker, TimePoint start, bool bypasses_queue) {
    if (start == never || !has_room(worker, need)) return false;
    if (!is_trusted(worker, need)) {
      any_doubted = true;
      return false;
    }
    const TimePoint finish = std::max(start, need.now) + turnaround(worker, need.step);
    const bool tied = best.worker != nullptr && std::chrono::abs(finish - best.finish) <= tolerance(worker);
    if (tied ? worker.load() < best.worker->load() : finish < best.finish) best = {&worker, finish, bypasses_queue};
    return true;
  };
  walk(pool_of(need).open, [&](Worker& worker) { return weigh(worker, worker.forecast.ready_at(), false); });
  walk(pool_of(need).members, [&](Worker& worker) {
    if (!worker.open) weigh(worker, start_by_bypass(worker, need), true);
    return true;
  });
  return best;
}

struct Headroom {
  std::uint64_t tasks = 0;
  Duration widest_gap{};
};

/// How many tasks the workers with a shorter turnaround could take and still finish before `candidate` would.
///
/// Under steady arrivals the gap counts for less, by max(0.1, 1 - utilisation): a task that waits for a near slot also
/// delays all that arrive behind it, so near queues would otherwise grow until every task paid the far round trip.
Headroom nearer_headroom(const Need& need, const Candidate& candidate) {
  boost::container::static_vector<std::pair<const Worker*, Duration>, considered> nearer;
  double slots = 0;
  walk(pool_of(need).members, [&](const Worker& worker) {
    const Duration gap = candidate.finish - need.now - turnaround(worker, need.step);
    if (&worker != candidate.worker && gap > tolerance(*candidate.worker) && has_room(worker, need) &&
        is_trusted(worker, need)) {
      nearer.emplace_back(&worker, gap);
      slots += worker.places() / worker.pace.slowness();
    }
    return true;
  });
  Headroom headroom;
  if (nearer.empty()) return headroom;
  const double patience = std::max(0.1, 1 - pool_of(need).arrivals.busy_slots(need.now) / slots);
  for (const auto& [worker, gap] : nearer) {
    // A worker that is due a task now has been weighed already, and lost.
    if (worker->open && gap <= worker->margin() + worker->depth + tolerance(*candidate.worker)) continue;
    const Duration duration = need.step.profile->duration_at(worker->pace);
    headroom.tasks += worker->forecast.starts_by(need.now + scaled(gap, patience), duration, need.now);
    headroom.widest_gap = std::max(headroom.widest_gap, gap);
  }
  return headroom;
}

}  // namespace

Duration turnaround(const Worker& worker, const Step& step) {
  const Job& job = *step.job;
  const bool needs_files = job.bundle_size > 0 && !job.workers.contains(worker.id);
  const std::uint64_t bytes = step.input_bytes() + step.profile->output_bytes() + (needs_files ? job.bundle_size : 0);
  return worker.rtt * (needs_files ? 2 : 1) + worker.link_estimate.time_to_carry(bytes) +
         step.profile->duration_at(worker.pace);
}

Choice choose(const Need& need) {
  bool any_doubted = false;
  const Candidate best = soonest(need, any_doubted);
  if (best.worker == nullptr) {
    return any_doubted ? Choice{.verdict = Verdict::doubted, .ask_again_at = need.now + 100ms} : Choice{};
  }
  // Feed a far worker only while nearer ones could not clear the backlog before its result would return. This keeps
  // light load near, fills every region in a big batch, and keeps a batch's tail off far workers.
  const Headroom headroom = nearer_headroom(need, best);
  if (headroom.tasks >= need.backlog) {
    return {.verdict = Verdict::nearer_soon,
            .ask_again_at = need.now + std::max<Duration>(1ms, headroom.widest_gap / 8)};
  }
  const bool singly = best.bypasses_queue || best.worker->doubts.streak_of(*need.step.profile) != nullptr;
  return {Verdict::send, best.worker, singly ? 1 : need.backlog - headroom.tasks};
}

void predict(const Need& need, const Worker* chosen, std::vector<Prediction>& predictions) {
  predictions.clear();
  const auto add = [&](const Worker& worker) {
    const TimePoint due = worker.open ? worker.forecast.ready_at() : start_by_bypass(worker, need);
    TimePoint start = std::min(due, worker.forecast.ready_at());
    if (start == never) start = worker.forecast.first_end();
    const Standing standing = &worker == chosen           ? Standing::chosen
                              : !has_room(worker, need)   ? Standing::no_room
                              : !is_trusted(worker, need) ? Standing::doubted
                              : due == never              ? Standing::busy
                                                          : Standing::free;
    predictions.push_back({worker.id, standing, std::max(start, need.now) - need.now, turnaround(worker, need.step),
                           need.step.profile->duration_at(worker.pace)});
    return true;
  };
  if (chosen != nullptr) add(*chosen);
  walk(pool_of(need).open, [&](const Worker& worker) { return &worker == chosen || add(worker); });
  walk(pool_of(need).members, [&](const Worker& worker) { return &worker == chosen || worker.open || add(worker); });
}

}  // namespace dorami::core
