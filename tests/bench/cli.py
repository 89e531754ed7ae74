"""What the client's side costs: a long CSV, and job files of many steps."""

import contextlib
import resource
import time

from measure import cluster_on_disk, cpu_seconds, report

ROWS = 1_000_000


@contextlib.contextmanager
def measured(cluster, what):
    def now():
        client = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.perf_counter(), client.ru_utime + client.ru_stime, cpu_seconds(cluster.coordinator)

    before = now()
    yield
    for name, start, end in zip(("seconds", "the client's CPU", "the coordinator's CPU"), before, now(), strict=True):
        report(f"{what}, {name}", end - start)


def long_csv(cluster):
    (cluster.folder / "rows.csv").write_text("id,name\n" + "".join(f'{n},"name {n}"\n' for n in range(ROWS)))
    with measured(cluster, f"submitting {ROWS:,} rows of CSV"):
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
        for part in (long_csv, many_steps):
            part(one_worker)
