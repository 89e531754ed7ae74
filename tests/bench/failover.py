#!/usr/bin/python3
"""Failover, and PostgreSQL's speed beside SQLite's. Name the parts to run: failover, silence, handover, throughput."""

import asyncio
import contextlib
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from measure import BUILD, Submitter, cluster_on_disk, lines, report, until

from harness import Proxy  # isort: skip
from postgres import Postgres  # isort: skip
from standbys import SharedCluster, ask  # isort: skip

ROUNDS = 20
TASKS = 1_000_000
HANDLER = {"run": [str(BUILD / "echo_handler")], "handler": True}
# Every start leaves its input, its coordinator's epoch and its time. The first four tasks run until they are let go.
NOTED = """echo $1 $((DORAMI_FENCE >> 32)) $(date +%s.%N) >> "$SCRATCH/starts"; sleep 0.02
while [ $1 -le 4 ] && [ ! -e "$SCRATCH/go" ]; do sleep 0.05; done; echo $1"""


@contextlib.contextmanager
def cluster_on_postgres(server, rtt_ms=None):
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder, SharedCluster(folder) as cluster:
        port = server.port
        if rtt_ms:
            link = Proxy(port, rtt_ms)
            cluster.others.append(link.process)
            port = link.port
        yield cluster.start(server.url(server.new_database(), ports=[port]))


def replace_leader(cluster, stop):
    """Returns the seconds until a task starts that the next leader sent."""
    log, go, inputs = cluster.folder / "starts", cluster.folder / "go", list(range(1, 601))
    client = cluster.spawn("map", "--range", f"1..{len(inputs)}", "--", "sh", "-c", NOTED, "sh", "{}")
    until(lambda: len(lines(log)) > 60, "the load")
    leader, stopped_at = cluster.leader(), time.time()
    stop(leader)
    epoch = lines(log)[0].split()[1]
    first = until(lambda: next((one for one in map(str.split, lines(log)) if one[1] != epoch), None), "a new leader")
    go.touch()
    out, err = client.communicate()
    assert client.returncode == 0, err
    assert sorted(map(int, out.split())) == inputs, "a result was lost or doubled"
    assert sorted(int(line.split()[0]) for line in lines(log)) == inputs, "a task was started twice"
    log.unlink()
    go.unlink()
    leader.kill()
    leader.start()
    until(lambda: "standby" in ask(leader, "/readyz")[1], "a standby")
    return float(first[2]) - stopped_at


def measure_gaps(server, what, stop, rounds, target=None):
    with cluster_on_postgres(server) as cluster:
        for name in ("one", "two"):
            cluster.worker(name, slots=8)
        gaps = [replace_leader(cluster, lambda leader: stop(cluster, leader)) for _ in range(rounds)]
    report(f"seconds from {what} to the next leader's first task, median of {rounds}", statistics.median(gaps))
    report("  longest", max(gaps), target)


def failover(server):
    measure_gaps(server, "SIGKILL", SharedCluster.destroy, ROUNDS, 5)


def silence(server):
    measure_gaps(server, "SIGSTOP", lambda _, leader: leader.freeze(), 5)


def handover(server):
    measure_gaps(server, "SIGTERM", lambda _, leader: leader.process.terminate(), 5)


def cpu_seconds(process):
    """With that of its live children."""
    fields = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
    children = Path(f"/proc/{process}/task/{process}/children").read_text().split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK") + sum(map(cpu_seconds, children))


def measure_store(what, cluster, server):
    cluster.worker("one", slots=2)
    alone = asyncio.run(Submitter(cluster).one_at_a_time(HANDLER | {"inputs": ["x"]}, 100))
    processes = [one.process.pid for one in cluster.servers if one.args[1] == "coordinator"] + [server.process.pid]
    before = sum(map(cpu_seconds, processes))
    runs = asyncio.run(Submitter(cluster).one_at_a_time(HANDLER | {"range": {"from": 1, "to": TASKS}}, 3))
    rate = TASKS / statistics.median(took for took, _ in runs)
    report(f"{what}: handler tasks a second", rate)
    report(
        "  µs of CPU a task, in coordinators and database",
        (sum(map(cpu_seconds, processes)) - before) / 3 / TASKS * 1e6,
    )
    report("  ms for a lone task, median", statistics.median(took for took, _ in alone) * 1000)
    return rate


def throughput(server):
    with cluster_on_disk() as cluster:
        on_sqlite = measure_store("SQLite", cluster, server)
    with cluster_on_postgres(server) as cluster:
        report("  over SQLite's rate", measure_store("PostgreSQL", cluster, server) / on_sqlite, 0.5, at_least=True)
    with cluster_on_postgres(server, rtt_ms=20) as cluster:
        measure_store("PostgreSQL 20 ms away", cluster, server)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (failover, silence, handover, throughput)}
    with Postgres(parent="/var/tmp") as postgres:
        for name in sys.argv[1:] or parts:
            parts[name](postgres)
