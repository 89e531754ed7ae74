"""How soon a lost worker's task runs elsewhere, and what a long outage of the coordinator costs, with defaults."""

import time

from measure import cluster_on_disk, lines, report, until

TASK = """echo "$DORAMI_WORKER $(dorami checkpoint load)" >> "$SCRATCH/starts"; dorami checkpoint save half
touch "$SCRATCH/saved"; until [ -e "$SCRATCH/go" ]; do sleep 0.1; done"""


def seconds_to_resume(fault):
    with cluster_on_disk() as cluster:
        first = cluster.worker("first", rtt_ms=20)
        cluster.detach("run", "--", "sh", "-c", TASK)
        until((cluster.folder / "saved").exists)
        cluster.worker("second", rtt_ms=80)
        getattr(first, fault)()
        began = time.perf_counter()
        until(lambda: "second half" in lines(cluster.folder / "starts"), every=0.005)
        return time.perf_counter() - began


def outage(fault, cure):
    """Returns how many tasks started again, and how many workers were given up."""
    with cluster_on_disk() as cluster:
        for name, rtt_ms in [("near", 2), ("far", 200)]:
            cluster.worker(name, rtt_ms=rtt_ms)
        job = cluster.detach("map", "--range", "1..8", "--", "sh", "-c", TASK)
        until(lambda: len(lines(cluster.folder / "starts")) == 8)
        getattr(cluster.coordinator, fault)()
        time.sleep(30)
        getattr(cluster.coordinator, cure)()
        time.sleep(8)
        code = cluster.coordinator.process.poll()
        assert code is None, f"the coordinator ended with {code}:\n{cluster.coordinator.log.read_text()}"
        (cluster.folder / "go").touch()
        cluster.cli("wait", job)
        return len(lines(cluster.folder / "starts")) - 8, cluster.metric("dorami_workers_expired_total")


if __name__ == "__main__":
    report("a killed worker's task resumes, worst of 5, s", max(seconds_to_resume("kill") for _ in range(5)), 2)
    report("a frozen worker's task resumes, worst of 3, s", max(seconds_to_resume("freeze") for _ in range(3)), 7)
    for name, fault, cure in [("killed", "kill", "start"), ("frozen", "freeze", "thaw")]:
        restarted, expired = outage(fault, cure)
        report(f"coordinator {name} for 30 s, tasks started again", restarted, 0)
        report(f"coordinator {name} for 30 s, workers given up", expired, 0)
