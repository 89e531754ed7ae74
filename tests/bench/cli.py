"""What the client's side costs: large output, reading many results, a long CSV, and job files of many steps."""

import contextlib
import os
import resource
import subprocess
import time
from pathlib import Path

from measure import cluster_on_disk, report

OUTPUT = 200_000_000
RESULTS = 1_000_000
ECHO_HANDLER = r"""echo '{"ready":4096}'; exec sed -u 's/^{"id":\([0-9]*\),.*/{"id":\1,"output":"0123456789abcdef"}/'"""


def cpu_seconds(server):
    fields = Path(f"/proc/{server.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@contextlib.contextmanager
def measured(cluster, what):
    def now():
        client = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.perf_counter(), client.ru_utime + client.ru_stime, cpu_seconds(cluster.coordinator)

    before = now()
    yield
    for name, start, end in zip(("seconds", "the client's CPU", "the coordinator's CPU"), before, now(), strict=True):
        report(f"{what}, {name}", end - start)


def count_output(cluster, *args):
    client = cluster.spawn(*args, stderr=None)
    size = int(subprocess.check_output(["wc", "-c"], stdin=client.stdout))
    assert client.wait() == 0
    return size


def large_output(cluster):
    (cluster.folder / "random").write_bytes(os.urandom(OUTPUT))
    with measured(cluster, f"run with {OUTPUT // 10**6} MB of output"):
        assert count_output(cluster, "run", "--", "cat", cluster.folder / "random") == OUTPUT


def many_results(cluster):
    job = cluster.detach("map", "--range", f"1..{RESULTS}", "--handler", "--shell", "--", ECHO_HANDLER)
    cluster.cli("wait", job)
    with measured(cluster, f"reading {RESULTS:,} results"):
        assert count_output(cluster, "results", job) == 19 * RESULTS


def long_csv(cluster):
    (cluster.folder / "rows.csv").write_text("id,name\n" + "".join(f'{n},"name {n}"\n' for n in range(RESULTS)))
    with measured(cluster, f"submitting {RESULTS:,} rows of CSV"):
        job = cluster.detach("map", "--csv", "rows.csv", "--region", "none", "--", "echo", "{name}")
    cluster.cli("cancel", job)


def many_steps(cluster):
    for count in (25_000, 100_000):
        chain = [f"[s{n - 1}]" if n else "[]" for n in range(count)]
        fan_in = ["[]"] * (count - 1) + [f"[{', '.join(f's{n}' for n in range(count - 1))}]"]
        for shape, needs in (("chain", chain), ("fan-in", fan_in)):
            steps = "".join(f"  s{n}:\n    run: [echo, {n}]\n    needs: {one}\n" for n, one in enumerate(needs))
            (cluster.folder / "job.yaml").write_text("steps:\n" + steps)
            with measured(cluster, f"submitting a {shape} of {count:,} steps"):
                job = cluster.detach("submit", "job.yaml", "--region", "none")
            cluster.cli("cancel", job)


if __name__ == "__main__":
    with cluster_on_disk() as one_worker:
        one_worker.worker("w", slots=1)
        for part in (large_output, many_results, long_csv, many_steps):
            part(one_worker)
