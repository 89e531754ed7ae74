#include "tests/sim/harness/chaos.hpp"

#include <algorithm>
#include <boost/container_hash/hash.hpp>
#include <set>

#include "serialization/keys.hpp"

namespace dorami::sim {
namespace {

/// Each seed leaves out about half of the moves. With all of them in every run, the harsh ones would hide what the
/// mild ones can reach.
std::vector<const Move*> draw_deck(Random& random, const std::vector<Move>& moves) {
  std::vector<const Move*> deck;
  for (const Move& move : moves) {
    if (random.chance(0.5)) deck.insert(deck.end(), move.weight, &move);
  }
  return deck;
}

void set_up(SimCluster& cluster) {
  Random& random = cluster.world.random;
  const double frame_splits = random.one_of({0.0, 0.3});
  cluster.world.burst = random.one_of<Duration>({0us, 100us, 3ms});
  cluster.coordinator.commit_time = cluster.coordinator.commit_spread = random.between(50us, 100ms);
  cluster.coordinator.frame_splits = frame_splits;
  cluster.coordinator.start();
  for (std::size_t index = 0, count = random.from(1, 4); index < count; ++index) {
    WorkerHost& worker = cluster.add(random_worker(random, index));
    worker.route.jitter = random.up_to(worker.route.rtt / 8);
    worker.frame_splits = frame_splits;
  }
  for (std::uint32_t jobs = random.from(1, 3); jobs > 0; --jobs) cluster.submit(random_job(cluster));
}

/// Races are narrow, so half of the moves come just after something has been sent or saved.
void wait_for_a_moment(SimCluster& cluster, Duration longest) {
  Random& random = cluster.world.random;
  if (random.chance(0.5)) return cluster.pass(random.between(longest / 200, longest));
  const Ledger& ledger = cluster.auditor.ledger();
  const auto happenings = [&] { return ledger.attempts.size() + ledger.checkpoints.size() + ledger.workers_expired; };
  cluster.world.run_until([&, before = happenings()] { return happenings() > before; }, longest);
  cluster.pass(random.between(10us, 200ms));
}

void storm(SimCluster& cluster) {
  Random& random = cluster.world.random;
  const std::vector<const Move*> faults = draw_deck(random, mishaps());
  const std::vector<const Move*> users = draw_deck(random, requests());
  const Duration longest_gap = random.one_of<Duration>({200ms, 2s, 5s});
  for (std::uint32_t moves = random.from(5, 40); moves > 0; --moves) {
    wait_for_a_moment(cluster, longest_gap);
    const bool by_user = random.chance(0.45);
    const std::vector<const Move*>& deck = by_user ? users : faults;
    if (deck.empty() || (by_user && !cluster.coordinator.responsive())) continue;
    const Move& move = *random.pick(deck);
    cluster.world.trace("***", move.name);
    move.make(cluster);
  }
}

/// Leaves one live process of each name.
void restaff(SimCluster& cluster) {
  std::set<std::string> staffed;
  for (WorkerHost& worker : cluster.workers) {
    if (worker.alive() && !staffed.insert(worker.name()).second) cluster.kill(worker);
  }
  for (WorkerHost& worker : cluster.workers) {
    if (staffed.insert(worker.name()).second) worker.start();
  }
}

bool all_ended(const Ledger& ledger) {
  return std::ranges::all_of(ledger.jobs, [](const auto& job) { return !job.second.status || job.second.has_ended(); });
}

bool at_rest(SimCluster& cluster) {
  return cluster.coordinator.is_idle() && all_ended(cluster.auditor.ledger()) &&
         std::ranges::all_of(cluster.workers, [](const WorkerHost& worker) {
           return !worker.alive() || (worker.joined() && !worker.draining() && worker.is_clean());
         });
}

void finish_jobs(SimCluster& cluster) {
  cluster.world.trace("***", "the faults are over");
  cluster.pass(12s);
  const TimePoint deadline = cluster.now() + 3h;
  do {
    expect(cluster.now() < deadline, "once the faults are over, every job ends and every worker is left clean");
    restaff(cluster);
    for (const auto& [id, job] : cluster.auditor.ledger().jobs) {
      if (job.status && job.status->state == JobState::paused) cluster.coordinator.resume(id);
    }
    cluster.pass(2s);
  } while (!at_rest(cluster));
}

void check_nothing_is_left(SimCluster& cluster) {
  CoordinatorHost& coordinator = cluster.coordinator;
  for (const auto& [id, job] : cluster.auditor.ledger().jobs) {
    expect(!coordinator.core().holds(id), "a job that has ended leaves memory");
    coordinator.remove(id);
  }
  cluster.wait_until([&] { return coordinator.is_idle(); });
  for (const auto& [key, value] : cluster.store.records()) {
    expect(key == keys::counters() || key.starts_with(keys::member()), "a removed job leaves nothing in the store");
  }

  // Keys are forgotten once their intervals are over.
  cluster.pass(2s);
  const std::uint64_t steps_before = coordinator.steps();
  cluster.pass(1s);
  expect(coordinator.steps() - steps_before <= 20 * cluster.workers.size(), "only heartbeats wake an idle coordinator");
  for (const WorkerStatus& worker : coordinator.core().workers()) {
    expect(worker.rtt_ms == std::nullopt || worker.running + worker.queued == 0, "every outcome frees its slot");
  }

  // What a worker remembers shows in its next Hello.
  cluster.wait_until([&] { return coordinator.is_idle(); });
  cluster.pass(500ms);
  for (WorkerHost& worker : cluster.workers) {
    if (!worker.joined()) continue;
    worker.reset_link();
    cluster.wait_until([&] { return !worker.joined(); });
    cluster.wait_until([&] { return worker.joined() || !worker.alive(); });
    expect(worker.last_hello().held.empty() && worker.last_hello().jobs.empty(), "a worker forgets what has ended");
  }
}

std::uint64_t digest_of(const Ledger& ledger) {
  std::size_t digest = 0;
  for (const auto& [fence, attempt] : ledger.attempts) {
    boost::hash_combine(digest, number(fence));
    boost::hash_combine(digest, attempt.worker);
    boost::hash_combine(digest, attempt.ended_at.time_since_epoch().count());
  }
  return digest;
}

}  // namespace

std::uint64_t run_seed(std::uint64_t seed, bool tracing) {
  SimCluster cluster(seed);
  cluster.world.tracing = tracing;
  set_up(cluster);
  storm(cluster);
  finish_jobs(cluster);
  check_nothing_is_left(cluster);
  return digest_of(cluster.auditor.ledger());
}

}  // namespace dorami::sim
