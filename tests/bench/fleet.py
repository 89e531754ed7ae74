"""A thousand worker processes, each on a TLS link of its own."""

import time

from measure import BUILD, cluster_on_disk, cpu_seconds, memory_mib, report, until
from stalls import watched


def fleet(size):
    """1,000 connected workers, idle and then under load."""
    count, idle_seconds = size.of(1000), 2 if size.is_quick else 10
    with cluster_on_disk() as cluster:
        for number in range(count):
            cluster.worker(f"w{number}", slots=1, wait=False)
        until(lambda: cluster.metric('dorami_workers{state="ready"}') == count, "the workers to join", every=0.5)
        # A link is pinged more often while it is new.
        time.sleep(3)
        before = cpu_seconds(cluster.coordinator)
        time.sleep(idle_seconds)
        idle = (cpu_seconds(cluster.coordinator) - before) / idle_seconds
        report(f"{count:,} idle workers, the coordinator's % of a core", 100 * idle, 5)

        for what, tasks, task in (
            ("commands of 1 s", 10 * count, ["--", "sh", "-c", "exec sleep 1", "sh"]),
            ("no-op tasks", 500 * count, ["--handler", "--", BUILD / "echo_handler"]),
        ):
            with watched(cluster, f"{count:,} workers, {tasks:,} {what}"):
                job = cluster.detach("map", "--range", f"1..{tasks}", *task)
                cluster.cli("wait", job)
            assert cluster.count(job, "succeeded") == tasks
        lost = cluster.metric("dorami_workers_expired_total") + cluster.metric("dorami_task_losses_total")
        report(f"{count:,} workers under load, workers and tasks given up as lost", lost, 0)
        report(f"{count:,} workers, the coordinator's peak MiB", memory_mib(cluster.coordinator.process.pid, "VmHWM"))
