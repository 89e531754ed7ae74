"""A thousand worker processes, each on a TLS link of its own."""

import os
import time
from concurrent.futures import ThreadPoolExecutor

from measure import BUILD, cluster_on_disk, cpu_seconds, memory_mib, report, until
from stalls import watched


def fleet(size):
    """1,000 connected workers, idle and then under load."""
    count, idle_seconds = size.of(1000), 2 if size.is_quick else 10
    with cluster_on_disk() as cluster:
        # They stand for other machines, so they yield to the coordinator. Children inherit a thread's niceness.
        with ThreadPoolExecutor(1, initializer=os.nice, initargs=[19]) as starter:
            list(starter.map(lambda number: cluster.worker(f"w{number}", slots=1, wait=False), range(count)))
        until(lambda: cluster.metric('dorami_workers{state="ready"}') == count, "the workers to join", every=0.5)
        # A link is pinged more often while it is new.
        time.sleep(3)
        before = cpu_seconds(cluster.coordinator)
        time.sleep(idle_seconds)
        idle = (cpu_seconds(cluster.coordinator) - before) / idle_seconds
        report(f"{count:,} idle workers, the coordinator's % of a core", 100 * idle, 5)

        for what, tasks, task in (
            ("commands of 3 s", 4 * count, ["--", "sleep", "3", "0.0000{}"]),
            ("no-op tasks", 500 * count, ["--handler", "--", BUILD / "echo_handler"]),
        ):
            with watched(cluster, f"{count:,} workers, {tasks:,} {what}"):
                cluster.cli("map", "--range", f"1..{tasks}", *task)
            assert cluster.api("GET", "/v1/jobs?limit=1")["items"][0]["tasks"]["succeeded"] == tasks
        lost = cluster.metric("dorami_workers_expired_total") + cluster.metric("dorami_task_losses_total")
        report(f"{count:,} workers under load, workers and tasks given up as lost", lost, 0)
        report(f"{count:,} workers, the coordinator's peak MiB", memory_mib(cluster.coordinator.process.pid, "VmHWM"))
