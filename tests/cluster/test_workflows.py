"""Needs, spawning, keys and near, on real processes."""

import itertools
import json
import socket

import pytest

from harness import BUILD, IS_SANITIZED, lines, until


def submit(cluster, steps, code=0):
    (cluster.folder / "job.json").write_text(json.dumps({"steps": steps}))
    return cluster.cli("submit", "-k", "job.json", code=code)


def sh(line, **keys):
    return {"run": line, "shell": True} | keys


def last(cluster):
    return json.loads(cluster.cli("status", "last", "--json").out)


def test_a_step_reads_what_its_needs_printed_in_order_and_whole(cluster):
    steps = {
        "make": sh("sleep 0.0$((4 - {})); echo {}", range={"from": 1, "to": 3}),
        "large": sh("seq 400000"),
        "sum": sh("dorami input make | tr -d '\\n'; dorami input large | wc -l", needs=["make", "large"]),
    }
    assert submit(cluster, steps).out.endswith("\n400000\n123400000\n")


def test_only_a_needed_step_can_be_read(cluster):
    done = submit(cluster, {"a": sh("true"), "b": sh("dorami input a")}, code=1)
    assert "step b does not need a" in done.err


def test_a_failure_skips_what_follows_and_retry_runs_only_that(cluster):
    note = 'echo $DORAMI_STEP >>"$SCRATCH/ran"'
    steps = {
        "extract": sh(note),
        "load": sh(f'{note}; test -e "$SCRATCH/fixed"', needs=["extract"]),
        "report": sh(note, needs=["load"]),
        "alert": sh(note, needs=["report"], when="failed"),
    }
    submit(cluster, steps, code=1)
    job = last(cluster)["id"]
    assert [result["state"] for result in cluster.results(job)] == ["succeeded", "failed", "skipped", "succeeded"]
    (cluster.folder / "fixed").touch()
    cluster.cli("retry", job)
    cluster.cli("wait", job)
    assert lines(cluster.folder / "ran") == ["extract", "load", "alert", "load", "report"]


def test_spawns_fan_out_into_a_later_step(cluster):
    steps = {
        "list": sh("dorami spawn --step each 'a b' '$(c)' 'a b'"),
        "each": {"run": ["echo"], "inputs": [], "needs": ["list"], "dedup": "{}"},
        "join": sh("dorami input each | wc -l", needs=["each"]),
    }
    assert submit(cluster, steps).out == "a b\n$(c)\n2\n"
    assert last(cluster)["tasks"]["duplicates"] == 1


def test_inputs_that_lack_the_field_of_dedup_are_not_taken_for_each_other(cluster):
    inputs = [{"url": "a"}, {"url": "b"}, {"url": "a"}, {"url": "c", "id": 1}, {"url": "d", "id": 1}]
    step = {"run": ["echo", "{url}"], "records": True, "inputs": inputs, "dedup": "{id}"}
    assert submit(cluster, {"main": step}).out == "a\nb\nc\n"


def test_a_failed_attempt_spawns_nothing_but_what_its_checkpoint_kept(cluster):
    line = """test {} != seed && exec echo {}
        test $DORAMI_ATTEMPT = 1 || exec dorami spawn last
        dorami spawn kept; dorami checkpoint save 1; dorami spawn dropped; exit 1"""
    assert submit(cluster, {"main": sh(line, inputs=["seed"], retries=1, backoff="1ms")}).out == "kept\nlast\n"


def test_a_spawn_that_has_nowhere_to_go_fails_its_task_and_says_why(cluster):
    assert "no step 'nope'" in submit(cluster, {"main": sh("dorami spawn --step nope x")}, code=1).err
    steps = {
        "list": sh("dorami spawn --step each x; dorami checkpoint save 1; sleep 600"),
        "each": {"run": ["echo"], "inputs": []},
        "join": sh("true", needs=["each"]),
    }
    assert "make each, or those steps, need list" in submit(cluster, steps, code=1).err
    until(lambda: cluster.workers()["one"]["running"] == 0, "the refused task to be stopped")


def test_a_key_limit_holds_across_workers_jobs_and_restarts(cluster):
    cluster.worker("two", rtt_ms=20)
    line = 'mkdir "$SCRATCH/{host}" && sleep 0.02 && rmdir "$SCRATCH/{host}"'
    urls = "".join(f"https://host{n % 3}.example/{n}\n" for n in range(45)).encode()
    jobs = [cluster.detach("map", "--key", "{host}", "--key-limit", 1, "--shell", "--", line, stdin=urls) for _ in "ab"]
    for done in (5, 15, 25):
        until(lambda done=done: cluster.count(jobs[0], "succeeded") >= done, "progress")
        cluster.restart()
    for job in jobs:
        cluster.cli("wait", job)


def test_asking_to_wait_holds_the_key_and_spends_no_retry(cluster):
    line = 'date +%s.%N >>"$SCRATCH/starts"; test {}$DORAMI_ATTEMPT != 11 || { dorami retry-after 1s; exit 1; }'
    cluster.cli("map", "--range", "1..3", "--key-limit", 1, "--shell", "--", line)
    starts = [float(start) for start in lines(cluster.folder / "starts")]
    assert len(starts) == 4
    assert starts[1] - starts[0] >= 1


def test_a_rate_spaces_starts_and_can_be_lifted(cluster):
    job = cluster.detach("map", "--range", "1..50", "--key-rate", "1/h", "--", "true")
    until(lambda: cluster.count(job, "succeeded") == 1, "the first task")
    cluster.cli("run", "--", "sleep", "0.3")
    assert cluster.count(job, "waiting") == 49
    cluster.cli("set", job, "--key-rate", "0")
    cluster.cli("wait", job)


@pytest.mark.skipif(IS_SANITIZED, reason="too many tasks")
def test_a_step_reads_on_once_its_many_keys_have_come_to_rest(cluster):
    step = {"run": [str(BUILD / "echo_handler")], "handler": True, "range": {"from": 1, "to": 210_000}}
    job = cluster.api("POST", "/v1/jobs", {"steps": {"main": step | {"key": "{}", "key_rate": "1/20s"}}}, 201)["id"]
    cluster.cli("wait", job)


def test_near_needs_a_worker_that_reaches_the_target(cluster):
    with socket.socket() as target:
        target.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{target.getsockname()[1]}"
        job = cluster.detach("run", "--near", address, "--", "true")
        until(lambda: f"no worker can reach {address}" in (cluster.status(job)["reason"] or ""), "the reason")
        target.listen()
        cluster.cli("wait", job)


def test_a_long_chain_runs_in_order(cluster):
    names = [f"s{n}" for n in range(200)]
    steps = {names[0]: sh('echo $DORAMI_STEP >>"$SCRATCH/ran"')}
    steps |= {name: steps[names[0]] | {"needs": [before]} for before, name in itertools.pairwise(names)}
    submit(cluster, dict(reversed(steps.items())))
    assert lines(cluster.folder / "ran") == names
