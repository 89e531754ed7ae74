"""Three workers of 4 slots at 2, 80 and 200 ms run `sleep 0.02`, with TLS and fsync on."""

import asyncio
import time
from statistics import mean, median

from measure import Submitter, makespan_bound, percentile, report, three_regions

SLEEP = {"run": ["sleep", "0.02"]}


def worker_of(job):
    return job["results"][0]["worker"]


async def batch(cluster, submitter, count):
    """The makespan over its bound. The command is learnt by then, and takes no input."""
    step = {"run": ["sleep", "0.02", "0.0000{}"], "range": {"from": 1, "to": count}}
    took, job = await submitter.run(step)
    work = sum(result["duration_ms"] for result in cluster.results(job["id"])) / 1000
    return took / makespan_bound([worker["rtt_ms"] / 1000 for worker in cluster.workers().values()], 4, work)


async def seconds_until_work_is_on(submitter, name):
    """Until the submission of the first of five tasks in a row that run there."""
    began = time.perf_counter()
    streak = []
    while len(streak) < 5:
        submitted = time.perf_counter()
        streak = [*streak, submitted] if worker_of((await submitter.run(SLEEP))[1]) == name else []
    return streak[0] - began


async def main(cluster):
    submitter = Submitter(cluster)
    runs = await submitter.one_at_a_time(SLEEP, 300)
    alone = median(took for took, _ in runs) * 1000
    floor = cluster.workers()["near"]["rtt_ms"] + median(job["results"][0]["duration_ms"] for _, job in runs)
    report("one at a time, % on the near worker", 100 * mean(worker_of(job) == "near" for _, job in runs), 99, True)
    report("one at a time, median ms", alone, floor + 5)

    for rate, seconds in [(100, 15), (300, 8), (500, 8)]:
        latencies = [took * 1000 for took, _ in await submitter.poisson(SLEEP, rate, seconds)]
        report(f"Poisson {rate}/s, mean ms", mean(latencies), 1.25 * alone if rate == 100 else None)
        report(f"Poisson {rate}/s, p99 ms", percentile(latencies, 0.99), 4 * alone if rate == 100 else None)

    await asyncio.sleep(3)
    report("3,000 at once, makespan over its bound", await batch(cluster, submitter, 3000), 1.08)
    ratios = [await batch(cluster, submitter, 40) for _ in range(9)]
    report("40 at once, median makespan over its bound", median(ratios), 1.3)

    cluster.regions["near"].link.order("rtt 300")
    report("seconds until work leaves a link that turned slow", await seconds_until_work_is_on(submitter, "mid"), 3)
    cluster.regions["near"].link.order("rtt 2")
    report("seconds until it is back", await seconds_until_work_is_on(submitter, "near"), 3)


if __name__ == "__main__":
    with three_regions() as regions:
        asyncio.run(main(regions))
