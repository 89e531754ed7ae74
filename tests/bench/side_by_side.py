"""Dorami and its peers on the same work. In each round every contender starts afresh, warms up and is timed."""

import asyncio
import gc
import importlib
import random
import subprocess
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from statistics import mean, median

import works
from figures import OURS, compare, ratios, report
from measure import BUILD, REGIONS, makespan_bound, percentile, timed
from peers import redis_list

PYTHON_SDK = "Dorami, Python SDK"
# A module of peers/, its function that starts a cluster, and that function's options.
SCHEDULERS = {
    OURS: ("dorami_cluster", "start", {}),
    PYTHON_SDK: ("dorami_cluster", "start_with_python_sdk", {}),
    "HyperQueue": ("hyperqueue_cluster", "start", {}),
    "Celery": ("celery_cluster", "start", {}),
    "Celery, durable": ("celery_cluster", "start", {"durable": True}),
    "Dask": ("dask_cluster", "start", {}),
}
RIVALS = ["HyperQueue", "Celery", "Celery, durable", "Dask"]
FAR_RIVALS = ["HyperQueue", "Celery", "Dask"]
ONE_WORKER = [None]
THREE_REGIONS = list(REGIONS.values())
# Tasks a second, and the mean latency in ms that a model of ideal placement gives, with no cost for any step.
MODEL_MEANS = {100: 24, 300: 56, 500: 107}
PATIENCE = 300


async def run_trial(name, rtts, for_batches, measure):
    module, function, options = SCHEDULERS[name]
    start = getattr(importlib.import_module(f"peers.{module}"), function)
    async with asyncio.timeout(PATIENCE), start(rtts, for_batches, **options) as scheduler:
        # The client's collector would show up as the scheduler's tail.
        gc.disable()
        return await measure(scheduler)


def run_here(*args):
    return asyncio.run(run_trial(*args))


def trial(name, rtts, measure, for_batches=False):
    """In a process of its own, so that no contender's client leaves threads or a heap to the next."""
    with ProcessPoolExecutor(1) as child:
        return child.submit(run_here, name, rtts, for_batches, measure).result()


def interleave(rounds, trials):
    """Each contender's result in each round. Every other round goes backwards."""
    samples = {name: [] for name in trials}
    for number in range(rounds):
        for name in reversed(trials) if number % 2 else trials:
            samples[name].append(trials[name]())
    return samples


def each(samples, figure):
    return {name: [figure(result) for result in results] for name, results in samples.items()}


def lowest(samples, names):
    return min(names, key=lambda name: median(samples[name]))


async def batch_seconds(work, count, scheduler):
    await scheduler.batch(work, works.inputs(200))
    texts = works.inputs(count)
    began = time.perf_counter()
    await scheduler.batch(work, texts)
    return time.perf_counter() - began


def rate(name, work, count):
    return count / trial(name, ONE_WORKER, partial(batch_seconds, work, count), for_batches=True)


def handlers(size):
    """No-op tasks a second."""
    many, few = size.of(1_000_000), size.of(2000)
    trials = {name: partial(rate, name, works.echo, many) for name in (OURS, PYTHON_SDK)}
    trials["Redis list"] = partial(redis_list.tasks_a_second, many // 2)
    trials |= {name: partial(rate, name, works.echo, few) for name in RIVALS if name != "HyperQueue"}
    samples = interleave(size.rounds, trials)
    compare("No-op tasks a second", samples)
    report("No-op tasks a second, over the Redis list's", ratios(samples[OURS], samples["Redis list"]), 2, True)


def program_rate(count, *command):
    lines = "\n".join(works.inputs(count)).encode()
    return count / timed(lambda: subprocess.run(list(map(str, command)), input=lines, check=True))


def commands(size):
    """/bin/true tasks a second."""
    many, few = size.of(5000), size.of(1500)
    trials = {
        "posix_spawn alone": partial(program_rate, many, BUILD / "spawn_loop", many),
        OURS: partial(rate, OURS, works.true, many),
        "xargs": partial(program_rate, many, "xargs", f"-P{works.SLOTS}", "-n1", "/bin/true"),
        "GNU parallel": partial(program_rate, few // 2, "parallel", "--plain", "-u", f"-j{works.SLOTS}", "/bin/true"),
    }
    trials |= {name: partial(rate, name, works.true, many if name == "HyperQueue" else few) for name in RIVALS}
    samples = interleave(size.rounds, trials)
    compare("/bin/true tasks a second", samples)
    ours, bare = samples[OURS], samples["posix_spawn alone"]
    report("/bin/true a second, over xargs's", ratios(ours, samples["xargs"]), 1.2, True)
    for name in ["GNU parallel", *RIVALS]:
        if 2 * median(samples[name]) <= 0.85 * median(bare):
            report(f"/bin/true a second, over that of {name}", ratios(ours, samples[name]), 2, True)
        else:
            report(
                f"/bin/true a second, over posix_spawn's, as twice {name} is past that", ratios(ours, bare), 0.85, True
            )


async def ms_until_done(scheduler, work, text, since):
    await scheduler.one(work, text)
    return 1000 * (time.perf_counter() - since)


async def one_at_a_time(scheduler, most, seconds):
    took, deadline = [], time.perf_counter() + seconds
    for text in works.inputs(most):
        took.append(await ms_until_done(scheduler, works.echo, text, time.perf_counter()))
        if time.perf_counter() > deadline:
            break
    return took


async def warm_latencies(most, seconds, scheduler):
    await one_at_a_time(scheduler, most // 10, seconds / 5)
    return await one_at_a_time(scheduler, most, seconds)


def latency(size):
    """One task at a time, from submit to result."""
    measure = partial(warm_latencies, size.of(2000), 1 if size.is_quick else 3)
    runs = interleave(size.rounds, {name: partial(trial, name, ONE_WORKER, measure) for name in SCHEDULERS})
    for what, figure in (("median", median), ("p99", partial(percentile, share=0.99))):
        samples = each(runs, figure)
        compare(f"One task, {what} ms", samples)
        best = lowest(samples, RIVALS)
        report(f"One task, {what}, over that of {best}", ratios(samples[OURS], samples[best]), 0.5)


async def poisson(scheduler, per_second, count):
    """Latency counts from when a task was due, so a client that falls behind hides nothing."""
    draws, due, tasks = random.Random(1), time.perf_counter(), []
    for text in works.inputs(count):
        due += draws.expovariate(per_second)
        await asyncio.sleep(due - time.perf_counter())
        tasks.append(asyncio.create_task(ms_until_done(scheduler, works.nap, text, due)))
    return await asyncio.gather(*tasks)


async def at_each_rate(seconds, scheduler):
    # This opens the client's connections, and starts processes in every region.
    await asyncio.gather(*[scheduler.one(works.nap, text) for text in works.inputs(200)])
    await poisson(scheduler, 100, 100)
    return {rate: await poisson(scheduler, rate, int(rate * seconds)) for rate in MODEL_MEANS}


def least_p99(per_second):
    """A task's time and the round trip to the farthest worker that this rate can't do without."""
    needed = int(per_second * works.NAP_SECONDS / works.SLOTS)
    return 1000 * works.NAP_SECONDS + THREE_REGIONS[needed]


def arrivals(size):
    """Three regions, with tasks of 20 ms that arrive at random."""
    measure = partial(at_each_rate, 1 if size.is_quick else 3)
    trials = {name: partial(trial, name, THREE_REGIONS, measure) for name in [OURS, *FAR_RIVALS]}
    runs = interleave(size.long_rounds, trials)
    for rate, model in MODEL_MEANS.items():
        at_rate, title = each(runs, lambda by_rate, rate=rate: by_rate[rate]), f"Three regions at {rate} a second"
        is_bound_by_links = False
        for what, figure, least in (("mean", mean, model), ("p99", partial(percentile, share=0.99), least_p99(rate))):
            samples = each(at_rate, figure)
            compare(f"{title}, {what} ms", samples)
            best = lowest(samples, FAR_RIVALS)
            is_possible = median(samples[best]) / 2 >= least
            is_bound_by_links |= not is_possible
            why = "" if is_possible else f" (the links allow no less than {least:.0f} ms)"
            over_best = ratios(samples[OURS], samples[best])
            report(f"{title}, {what}, over that of {best}{why}", over_best, 0.5 if is_possible else None)
        over_model = [mean(took) / model for took in at_rate[OURS]]
        report(f"{title}, mean, over the model's", over_model, 1.15 if is_bound_by_links else None)


def batch(size):
    """Three regions, with 3,000 tasks of 20 ms at once."""
    count = size.of(3000)
    measure = partial(batch_seconds, works.nap, count)
    trials = {name: partial(trial, name, THREE_REGIONS, measure, for_batches=True) for name in [OURS, *FAR_RIVALS]}
    samples = interleave(size.long_rounds, trials)
    compare("Three regions, a batch, seconds", samples)
    bound = makespan_bound([rtt_ms / 1000 for rtt_ms in THREE_REGIONS], works.SLOTS, count * works.NAP_SECONDS)
    report(f"Three regions, {count:,} tasks, over the bound", [took / bound for took in samples[OURS]], 1.05)
