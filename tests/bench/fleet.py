"""A thousand worker processes, each on a TLS link of its own."""

import time

from measure import cluster_on_disk, cpu_seconds, memory_mib, report, until
from peers.dorami_cluster import ECHO
from stalls import watched


def occupy(cluster, count):
    """A job that keeps every slot busy. It widens by steps, since here the starts share the coordinator's cores."""
    job = cluster.detach(
        "map", "--range", f"1..{3 * count}", "-j", 1, "--region", "fleet", "--", "sleep", 5, "0.0000{}"
    )
    for limit in range(25, count + 1, 25):
        cluster.api("PATCH", f"/v1/jobs/{job}", {"limit": limit})
        time.sleep(0.1)
    return job


def fleet(size):
    """1,000 connected workers, idle and then under load."""
    count, idle_seconds, flood = size.of(1000), 2 if size.is_quick else 10, size.of(1_000_000)
    with cluster_on_disk() as cluster:
        for number in range(count):
            cluster.worker(f"w{number}", "--region", "fleet", slots=1, wait=False)
        until(lambda: cluster.metric('dorami_workers{state="ready"}') == count, "the workers to join", every=0.5)
        # A link is pinged more often while it is new.
        time.sleep(3)
        before = cpu_seconds(cluster.coordinator)
        time.sleep(idle_seconds)
        idle = (cpu_seconds(cluster.coordinator) - before) / idle_seconds
        report(f"{count:,} idle workers, the coordinator's % of a core", 100 * idle, 5)

        cluster.worker("flooded", "--region", "flood", wait=False)
        with watched(cluster, f"{count:,} busy workers, and {flood:,} no-op tasks on another"):
            job = occupy(cluster, count)
            echoed = cluster.cli("map", "--range", f"1..{flood}", "--region", "flood", "--handler", "--", *ECHO)
            cluster.cli("wait", job)
        assert echoed.stdout.count(b"\n") == flood and cluster.count(job, "succeeded") == 3 * count
        lost = cluster.metric("dorami_workers_expired_total") + cluster.metric("dorami_task_losses_total")
        report(f"{count:,} workers under load, workers and tasks given up as lost", lost, 0)
        report(f"{count:,} workers, the coordinator's peak MiB", memory_mib(cluster.coordinator.process.pid, "VmHWM"))
