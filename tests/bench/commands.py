"""The cost of a command task on one worker of 4 slots, beside `xargs -P4`, and of the CLI as a whole process."""

import subprocess
import time
from statistics import median

from measure import cluster_on_disk, report

TASKS = 10_000


def timed(action):
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def main(cluster):
    cluster.worker("w")
    inputs = "".join(f"{n}\n" for n in range(TASKS)).encode()
    xargs, dorami = [], []
    for _ in range(3):
        xargs.append(timed(lambda: subprocess.run(["xargs", "-P4", "-n1", "/bin/true"], input=inputs, check=True)))
        dorami.append(timed(lambda: cluster.cli("map", "--", "/bin/true", stdin=inputs)))
    report("xargs -P4, tasks a second", TASKS / median(xargs))
    report("dorami map, tasks a second", TASKS / median(dorami), TASKS / median(xargs), True)
    report(
        "dorami run -- true, median ms",
        1000 * median(timed(lambda: cluster.cli("run", "--", "true")) for _ in range(100)),
        10,
    )
    loop = "for i in $(seq 500); do dorami checkpoint save $i; done"
    report("dorami checkpoint save, mean ms", timed(lambda: cluster.cli("run", "--", "sh", "-c", loop)) * 2, 5)


if __name__ == "__main__":
    with cluster_on_disk() as one_worker:
        main(one_worker)
