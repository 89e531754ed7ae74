#include "tests/sim/harness/chaos.hpp"

/// Each mishap arranges its own end, within `longest`.
namespace dorami::sim {
namespace {

constexpr Duration longest = 12s;

/// Often near the timeouts, where races are.
Duration outage(SimCluster& cluster) {
  Random& random = cluster.world.random;
  return random.chance(0.5) ? random.between(1ms, longest) : 2s + random.up_to(7s);
}

WorkerHost& victim(SimCluster& cluster) { return cluster.world.random.pick(cluster.workers); }

Death any_death(SimCluster& cluster) { return cluster.world.random.chance(0.7) ? Death::noticed : Death::silent; }

void slow_link(SimCluster& cluster) {
  WorkerHost& worker = victim(cluster);
  const Duration span = outage(cluster);
  cluster.excuse(worker, span + 10s);
  cluster.auditor.excuse_rates();
  worker.route.rtt = cluster.world.random.between(50ms, 3s);
  worker.route.bytes_per_second = 200e3;
  cluster.world.after(span, [&worker] {
    worker.route.rtt = worker.plan.round_trip;
    worker.route.bytes_per_second = Route{}.bytes_per_second;
  });
}

void reset(SimCluster& cluster) {
  WorkerHost& worker = victim(cluster);
  cluster.excuse(worker, 3s);
  switch (cluster.world.random.below(4)) {
    case 0:
      return worker.reset_link({Way::up});
    case 1:
      return worker.reset_link({Way::down});
    default:
      return worker.reset_link();
  }
}

/// The worker gives up on a link and joins by the next, and only then does the first one's Hello arrive.
void late_hello(SimCluster& cluster) {
  WorkerHost& worker = victim(cluster);
  cluster.excuse(worker, longest);
  worker.next_hello_delay = 3s + cluster.world.random.up_to(3s);
  worker.reset_link();
  cluster.world.after(3s, [&worker] { worker.next_hello_delay = {}; });
}

void partition(SimCluster& cluster) {
  WorkerHost& worker = victim(cluster);
  cluster.cut_off(worker, outage(cluster));
}

void one_way_partition(SimCluster& cluster) {
  WorkerHost& worker = victim(cluster);
  const Way way = cluster.world.random.one_of({Way::up, Way::down});
  cluster.cut_off(worker, outage(cluster), {way});
}

/// The coordinator is told at once and the worker is not, so its attempts soon have rivals.
void reset_and_partition(SimCluster& cluster) {
  WorkerHost& worker = victim(cluster);
  worker.reset_link({Way::up});
  cluster.cut_off(worker, outage(cluster), {Way::down});
}

void freeze_worker(SimCluster& cluster) {
  WorkerHost& worker = victim(cluster);
  cluster.freeze(worker, outage(cluster));
}

void kill_worker(SimCluster& cluster) {
  WorkerHost& worker = victim(cluster);
  cluster.kill(worker, any_death(cluster));
  const DataFolder folder = cluster.world.random.chance(0.7) ? DataFolder::same : DataFolder::fresh;
  cluster.world.after(outage(cluster), [&worker, folder] {
    if (!worker.alive()) worker.start(folder);
  });
}

/// An operator takes a worker for dead and starts another of its name, perhaps from a copy of its data folder.
void replace_worker(SimCluster& cluster) {
  if (cluster.workers.size() >= 6) return;
  WorkerHost& worker = victim(cluster);
  cluster.auditor.excuse(worker.name(), never);
  cluster.cut_off(worker, outage(cluster));
  WorkerPlan plan = worker.plan;
  if (cluster.world.random.chance(0.5)) plan.self.identity.clear();
  cluster.add(std::move(plan));
}

void restart_soon(SimCluster& cluster, WorkerHost& worker) {
  cluster.world.after(outage(cluster), [&worker] {
    if (!worker.alive()) worker.start();
  });
}

void sigterm(SimCluster& cluster) {
  WorkerHost& worker = victim(cluster);
  worker.sigterm();
  restart_soon(cluster, worker);
}

void drain(SimCluster& cluster) {
  if (!cluster.coordinator.responsive()) return;
  WorkerHost& worker = victim(cluster);
  cluster.coordinator.drain(worker.name(), cluster.world.random.chance(0.5) ? std::optional(100ms) : std::nullopt);
  restart_soon(cluster, worker);
}

void break_worker(SimCluster& cluster) {
  WorkerPlan& plan = victim(cluster).plan;
  plan.broken = true;
  cluster.world.after(outage(cluster), [&plan] { plan.broken = false; });
}

void fill_workers_disk(SimCluster& cluster) {
  WorkerPlan& plan = victim(cluster).plan;
  plan.disk_faults = 0.5;
  cluster.world.after(outage(cluster), [&plan] { plan.disk_faults = 0; });
}

void kill_coordinator(SimCluster& cluster) {
  if (!cluster.coordinator.alive()) return;
  const Death death = any_death(cluster);
  cluster.crash_coordinator(cluster.world.random.between(1ms, longest), death);
}

/// By chance alone, few kills would find a commit under way.
void kill_coordinator_in_commit(SimCluster& cluster) {
  CoordinatorHost& coordinator = cluster.coordinator;
  for (std::uint32_t commits = cluster.world.random.from(1, 3); commits > 0; --commits) {
    cluster.world.run_until([&] { return !coordinator.alive() || coordinator.is_idle(); }, 500ms);
    cluster.world.run_until([&] { return !coordinator.alive() || !coordinator.is_idle(); }, 2s);
  }
  cluster.pass(cluster.world.random.up_to(coordinator.commit_time + coordinator.commit_spread));
  kill_coordinator(cluster);
}

/// A worker is given up, that commit is lost, and the worker is back in time for the restart.
void kill_coordinator_in_expiry(SimCluster& cluster) {
  Random& random = cluster.world.random;
  CoordinatorHost& coordinator = cluster.coordinator;
  if (!coordinator.responsive()) return;
  WorkerHost& worker = victim(cluster);
  cluster.cut_off(worker, 8s, {Way::up});
  if (!coordinator.disk_full()) cluster.submit(random_job(cluster));
  const std::uint64_t expired = cluster.auditor.ledger().workers_expired;
  cluster.world.run_until([&] { return cluster.auditor.ledger().workers_expired > expired; }, 7s);
  cluster.pass(random.up_to(2 * coordinator.commit_time));
  worker.route.unblock();
  if (coordinator.alive()) cluster.crash_coordinator(random.between(1ms, 1s));
}

void freeze_coordinator(SimCluster& cluster) { cluster.freeze_coordinator(outage(cluster)); }

void slow_commits(SimCluster& cluster) {
  CoordinatorHost& coordinator = cluster.coordinator;
  coordinator.commit_spread = cluster.world.random.between(50ms, 4s);
  cluster.world.after(outage(cluster), [&coordinator] { coordinator.commit_spread = coordinator.commit_time; });
}

void fill_disk(SimCluster& cluster) {
  CoordinatorHost& coordinator = cluster.coordinator;
  if (coordinator.disk_full()) return;
  coordinator.set_disk_full(true);
  cluster.world.after(outage(cluster), [&coordinator] { coordinator.set_disk_full(false); });
}

void jump_wall_clock(SimCluster& cluster) {
  Random& random = cluster.world.random;
  const Duration jump = random.between(1s, 1000h);
  cluster.coordinator.wall_origin += random.chance(0.5) ? jump : -jump;
}

}  // namespace

const std::vector<Move>& mishaps() {
  static const std::vector<Move> all{
      {"slow link", 1, slow_link},
      {"reset", 2, reset},
      {"late Hello", 1, late_hello},
      {"partition", 2, partition},
      {"one-way partition", 1, one_way_partition},
      {"reset and partition", 2, reset_and_partition},
      {"freeze a worker", 2, freeze_worker},
      {"kill a worker", 2, kill_worker},
      {"replace a worker", 1, replace_worker},
      {"SIGTERM a worker", 1, sigterm},
      {"drain a worker", 1, drain},
      {"break a worker", 1, break_worker},
      {"fill a worker's disk", 1, fill_workers_disk},
      {"kill the coordinator", 2, kill_coordinator},
      {"kill the coordinator in a commit", 2, kill_coordinator_in_commit},
      {"kill the coordinator in an expiry", 1, kill_coordinator_in_expiry},
      {"freeze the coordinator", 1, freeze_coordinator},
      {"slow commits", 2, slow_commits},
      {"fill the coordinator's disk", 1, fill_disk},
      {"jump the wall clock", 1, jump_wall_clock},
  };
  return all;
}

}  // namespace dorami::sim
