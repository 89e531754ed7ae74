"""What a task can do, through each SDK's handlers on a real worker."""

import time

import pytest

import dorami
from harness import until
from sdks import PYTHON_PATH, probe_command


class Probe:
    def __init__(self, cluster, kind):
        self.client = dorami.Client(data=cluster.data)
        self.step = {"run": probe_command(kind), "handler": True, "env": PYTHON_PATH}

    def submit(self, *orders, **options):
        return self.client.submit(inputs=orders, **self.step, **options)

    def results(self, *orders, **options):
        return list(self.submit(*orders, **options).results())


@pytest.fixture(params=["cpp-plain", "cpp-several", "python-plain", "python-awaiting"])
def probe(request, cluster):
    return Probe(cluster, request.param)


def test_a_task_prints_fails_and_crashes_alone(probe):
    acts = ["print", "fail", "print", "crash", "print"]
    results = probe.results(*({"act": act, "text": f"text {n}"} for n, act in enumerate(acts)))
    assert [result.ok for result in results] == [act == "print" for act in acts]
    assert "text 1" in results[1].error
    for n in (0, 2, 4):
        assert results[n].output == f"text {n}"
        assert results[n].log.endswith(f"out text {n}\nerr text {n}\nunfinished text {n}\n")


def test_a_task_resumes_waits_spawns_and_gathers(probe):
    [counted] = probe.results({"act": "count", "number": 3}, retries=2, backoff="1ms")
    assert counted.get() == [1, 2, 3]

    began = time.monotonic()
    [later] = probe.results({"act": "later", "number": 0.3, "text": "at last"})
    assert later.get() == "at last"
    assert time.monotonic() - began >= 0.3

    tree = probe.step | {"inputs": [{"act": "split", "number": 2, "text": "t"}]}
    leaves = probe.step | {"needs": ["tree"], "inputs": [{"act": "gather", "text": "tree"}, {"act": "where"}]}
    job = probe.client.submit_job({"steps": {"tree": tree, "after": leaves}})
    *names, gathered, place = job.outputs()
    assert sorted(names) == ["t", "tl", "tll", "tlr", "tr", "trl", "trr"]
    assert gathered.split() == [f'"{name}"' for name in names]
    assert place == [job.id, "after", 1]


def test_a_task_reports_progress_and_is_stopped(probe):
    job = probe.submit({"act": "sleep", "number": 600})
    until(lambda: job.status()["progress"] == {"done": 1, "total": 3}, "progress")
    job.cancel()
    [slow] = probe.results({"act": "sleep", "number": 600}, timeout="200ms")
    assert slow.fields["ending"] == "timed_out"
    assert [result.state for result in job.results()] == ["cancelled"]
