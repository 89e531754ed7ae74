"""Handlers on the bare protocol, good and bad."""

import json
import sys
import time
from pathlib import Path

import pytest

from harness import is_alive, lines, until

PLAIN, AHEAD, WIDE = {"ready": 1}, {"ready": 1, "ahead": 1024}, {"ready": 8}
SHAPES = pytest.mark.parametrize("greeting", [PLAIN, AHEAD, WIDE], ids=["plain", "ahead", "wide"])


def moody(greeting):
    return [sys.executable, "-S", str(Path(__file__).with_name("moody_handler.py")), json.dumps(greeting)]


def submit(cluster, inputs, greeting=PLAIN, **options):
    step = {"handler": True, "run": moody(greeting), "inputs": inputs} | options
    return cluster.api("POST", "/v1/jobs", {"steps": {"main": step}}, status=201)["id"]


def finish(cluster, job):
    until(lambda: cluster.status(job)["state"] != "running", "the job to end")
    return cluster.results(job)


def run(cluster, inputs, greeting=PLAIN, **options):
    return finish(cluster, submit(cluster, inputs, greeting, **options))


def outputs(results):
    return [result["output"] for result in results]


def failures(results):
    return {result["input"]: result["error"] for result in results if result["state"] != "succeeded"}


def starts(cluster):
    return [int(pid) for pid in lines(cluster.folder / "starts")]


@pytest.fixture
def single(empty):
    """One worker of one slot, so that all tasks meet in one process."""
    empty.one = empty.worker("one", slots=1)
    return empty


@SHAPES
def test_each_task_runs_once_in_at_most_one_process_per_slot(cluster, greeting):
    inputs = [f'{number} "é\\' for number in range(2000)]
    assert outputs(run(cluster, inputs, greeting)) == inputs
    assert sorted(lines(cluster.folder / "runs")) == sorted(inputs)
    assert len(starts(cluster)) <= 4


def test_a_handler_stays_warm_for_jobs_with_the_same_files_and_environment(single):
    def pid_and_file(*options):
        done = single.cli(
            "map", "-k", "--handler", "--file", "note", *options, "--", *moody(PLAIN), stdin=b"pid\nfile note"
        )
        return tuple(map(json.loads, done.out.splitlines()))

    (single.folder / "note").write_text("one")
    first = pid_and_file()
    assert first[1] == "one"
    assert pid_and_file() == first
    assert pid_and_file("--env", "A=1")[0] != first[0]
    (single.folder / "note").write_text("two")
    assert pid_and_file()[1] == "two"
    assert len(starts(single)) == 3


def test_idle_handlers_are_evicted_with_what_they_started(single):
    strays = [run(single, ["stray"], env={"N": str(number)})[0]["output"] for number in range(5)]
    until(lambda: not is_alive(strays[0]) and not is_alive(starts(single)[0]), "the oldest to go")
    assert all(map(is_alive, strays[1:]))
    single.one.kill()
    until(lambda: not any(map(is_alive, strays + starts(single))), "all to end with their worker")


def test_a_task_has_its_input_details_log_and_error(single):
    job = submit(single, ["task", {"a": [1, None]}, "talk", "fail"], PLAIN | {"details": True})
    task, record, _, failed = finish(single, job)
    assert int(task["output"].pop("fence")) > 2**32
    assert task["output"] == {
        "id": 1,
        "input": "task",
        "attempt": 1,
        "job": job,
        "step": "main",
        "index": 0,
        "depth": 0,
    }
    assert record["output"] == {"a": [1, None]}
    assert (failed["state"], failed["error"]) == ("failed", "no good")
    assert single.cli("logs", job, 2).out == "on stderr\nin a line\n"
    assert single.cli("logs", job, 3).out == "Traceback:\n  here\n"


def test_large_inputs_and_outputs_pass_and_max_output_holds(single):
    wide = "y" * 900_000
    done = single.cli("map", "-k", "--handler", "--", *moody(AHEAD), stdin=f"{wide}\nlarge 5000000".encode())
    assert list(map(json.loads, done.out.splitlines())) == [wide, "x" * 5_000_000]
    assert list(failures(run(single, ["large 2000", "fine"], AHEAD, max_output=1000))) == ["large 2000"]
    assert len(starts(single)) == 1


@pytest.mark.parametrize("setback", ["resume error", "resume crash"])
def test_spawns_are_committed_with_a_checkpoint_or_a_success(single, setback):
    results = run(single, ['spawn ["child", {"n": 1}]', setback], retries=1, backoff="1ms")
    assert results[1]["output"] == {"at": 5}
    assert outputs(results[2:]) == ["child", {"n": 1}, "kept"]


def test_retry_after_spends_no_retry_and_a_handler_reads_an_earlier_step(single):
    steps = {
        "first": {"handler": True, "run": moody(PLAIN), "inputs": ["later", "b"]},
        "second": {"handler": True, "run": moody(PLAIN), "needs": ["first"], "inputs": ["outputs first", "outputs no"]},
    }
    later, _, read, refused = single.api("POST", "/v1/jobs?wait=true", {"steps": steps})["results"]
    assert (later["state"], later["attempts"]) == ("succeeded", 2)
    assert read["output"]["outputs"] == '"later"\n"b"\n'
    assert "no" in refused["output"]["error"]


@SHAPES
def test_a_handler_that_goes_wrong_fails_only_the_guilty_tasks(single, greeting):
    reasons = {"segfault": "SIGSEGV", "exit": "exited with code 0", "garbage": r"hello \x1b", "stranger": "never given"}
    inputs = [word for bad in [*reasons, "twice"] for word in [*(f"{bad}-{n}" for n in range(40)), bad]] + ["last"]
    results = run(single, inputs, greeting)
    errors = failures(results)
    assert errors.keys() == reasons.keys()
    for word, reason in reasons.items():
        assert reason in errors[word] and f"last words of {word}" in errors[word]
    assert results[-2]["output"] == "first"
    assert {result["attempts"] for result in results} == {1}


def test_with_on_lost_fail_nothing_runs_twice(single):
    run(single, ["warm"], WIDE)
    assert failures(run(single, ["sleep 30", "segfault"], WIDE, on_lost="fail")).keys() == {"sleep 30", "segfault"}
    runs = lines(single.folder / "runs")
    assert len(runs) == len(set(runs))


@pytest.mark.parametrize(
    ("script", "reason"),
    [("exit 7", "exited with code 7 before it was ready"), ("echo Welcome; sleep 600", "no JSON object: Welcome")],
)
def test_a_handler_that_cannot_start_is_not_started_for_each_task(cluster, script, reason):
    began = time.monotonic()
    script = f'echo $$ >> "$SCRATCH/starts"; echo no module >&2; {script}'
    errors = failures(run(cluster, list(map(str, range(300))), run=["sh", "-c", script]))
    assert len(errors) == 300
    assert all(reason in error and "no module" in error for error in errors.values())
    assert len(starts(cluster)) <= 4 * (1 + time.monotonic() - began)


def test_a_handler_that_cannot_start_leaves_its_key_open(single):
    results = run(single, ["a", "b"], run=["false"], key_rate="20/s", collect=["*.txt"])
    assert failures(results).keys() == {"a", "b"}


def test_a_handler_that_dies_on_every_task_is_started_ever_more_slowly(single):
    script = """date +%s%N >> "$SCRATCH/starts"; echo '{"ready": 1}'; read -r task; exit 1"""
    assert len(failures(run(single, list("abcdefg"), run=["sh", "-c", script]))) == 7
    assert starts(single)[-1] - starts(single)[-2] >= 0.2e9


def test_hanging_handlers_fail_only_the_guilty_tasks(cluster):
    """The cases share one wait."""
    cluster.worker("narrow", "--region", "narrow", slots=1)
    run(cluster, ["warm"], WIDE, region="narrow")
    frozen = submit(cluster, ["await go", "await go", "freeze"], WIDE, region="narrow", timeout="2s")
    mute = submit(cluster, ["a"], run=["sh", "-c", "echo loading >&2; sleep 600"], timeout="1s", region="default")
    many = [str(number) for number in range(300)]
    serial = submit(cluster, [*many, "deaf", *many], AHEAD, timeout="2s", region="default")
    cancelled = submit(cluster, ["deaf to a cancel"], WIDE, region="default")
    until(lambda: {"deaf to a cancel", "freeze"} <= set(lines(cluster.folder / "runs")))
    (cluster.folder / "go").touch()
    cluster.cli("cancel", cancelled)
    assert failures(finish(cluster, frozen)).keys() == {"freeze"}
    [error] = failures(finish(cluster, serial)).values()
    assert "timed out after 2s" in error and "last words of deaf" in error
    [error] = failures(finish(cluster, mute)).values()
    assert "ready" in error and "loading" in error
    until(lambda: cluster.workers()["one"]["running"] == 0, "every slot to be free")


def test_a_cancel_reaches_the_task_and_leaves_the_handler_warm(single):
    [timed_out] = run(single, ["listen 1"], timeout="100ms")
    assert (timed_out["error"], timed_out["output_size"]) == ("timed out after 100ms", 0)
    job = submit(single, ["listen 2"])
    until(lambda: "listen 2" in lines(single.folder / "runs"))
    single.cli("cancel", job)
    assert outputs(run(single, ["pid"])) == starts(single)
    assert lines(single.folder / "cancels") == ["listen 1", "listen 2"]


def test_tasks_ahead_do_not_wait_for_a_slow_one(cluster):
    job = submit(cluster, [*map(str, range(1000)), "await go", *map(str, range(1000, 2000))], AHEAD)
    until(lambda: cluster.count(job, "succeeded") == 2000, "all the others")
    (cluster.folder / "go").touch()
    assert not failures(finish(cluster, job))
    assert len(lines(cluster.folder / "runs")) == 2001


def test_one_slot_runs_as_many_tasks_as_its_handler_takes_across_a_restart(single):
    job = submit(single, ["await go"] * 9, WIDE)
    until(lambda: len(lines(single.folder / "runs")) == 8, "eight at once")
    single.restart()
    assert len(lines(single.folder / "runs")) == 8
    (single.folder / "go").touch()
    assert outputs(finish(single, job)) == ["await go"] * 9
    assert len(lines(single.folder / "runs")) == 9


def test_what_a_handler_collects_is_its_jobs_own(single):
    for name in ["a.txt", "b.txt"]:
        job = submit(single, [f"write {name}"], collect=["*.txt"])
        finish(single, job)
        single.cli("download", job, single.folder / job)
        assert [path.name for path in (single.folder / job).rglob("*.txt")] == [name]
    until(lambda: not any(map(is_alive, starts(single))), "the handlers to end with their jobs")


def test_the_trace_and_the_metrics_follow_each_attempt(empty):
    worker = empty.worker("one", "--trace", empty.folder / "trace")
    job = submit(empty, ["fine", "fail"])
    finish(empty, job)
    worker.process.terminate()
    assert worker.exit_code() == 0
    trace = list(map(json.loads, lines(empty.folder / "trace")))
    for index, end in enumerate(["succeeded", "failed"]):
        assert [line["state"] for line in trace if line["index"] == index] == ["waiting", "running", end]
    assert {(line["job"], line["step"], line["worker"]) for line in trace} == {(job, "main", "one")}
    assert [line["error"] for line in trace if "error" in line] == ["no good"]
    assert 'dorami_worker_attempts_total{outcome="failed"} 1' in (empty.folder / "worker-one/metrics.prom").read_text()


def test_a_handlers_task_is_replayed_from_its_checkpoint(single):
    job = submit(single, ["resume error", "fail", 'spawn ["child"]', "segfault"])
    before = finish(single, job)
    assert json.loads(single.cli("replay", job, 0).out) == {"at": 5}
    assert "Traceback" in single.cli("replay", job, 1, code=1).err
    assert "child" in single.cli("replay", job, 2, "--", "env", "A=1").err
    assert "SIGSEGV" in single.cli("replay", job, 3, code=139).err
    assert single.results(job) == before
