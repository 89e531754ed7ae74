"""Killed, frozen and cut-off processes."""

import os
import signal
import time

import pytest

from harness import PATIENCE, is_alive, lines, until

NOTE_START = 'echo "$DORAMI_WORKER $DORAMI_TASK" >> "$SCRATCH/starts"'
AWAIT_GO = 'until [ -e "$SCRATCH/go" ]; do sleep 0.02; done'
# Counts to 6. Its first attempt prints 4 with no checkpoint after it, and hangs.
COUNTER = """n=$(dorami checkpoint load)
while [ "${n:=0}" -lt 6 ]; do
  n=$((n + 1)); echo $n
  [ $n$DORAMI_ATTEMPT != 41 ] || { touch "$SCRATCH/hung"; sleep 600; }
  dorami checkpoint save $n
done"""
COUNTED = "1\n2\n3\n4\n5\n6\n"


def shell(cluster, script, *options, tasks=1):
    return cluster.detach("map", "--range", f"1..{tasks}", *options, "--", "sh", "-c", script, "sh")


def starts(cluster):
    return lines(cluster.folder / "starts")


def test_an_acknowledged_job_survives_the_coordinator_twice(cluster):
    job = shell(cluster, f"{NOTE_START}; sleep 0.01; echo $1", tasks=600)
    cluster.restart()
    until(lambda: cluster.count(job, "succeeded") >= 100)
    cluster.restart()
    cluster.cli("wait", job)
    assert cluster.cli("results", job).out.split() == [str(n) for n in range(1, 601)]
    assert sorted(item["result"]["index"] for item in cluster.pages(f"/v1/jobs/{job}/feed")) == list(range(600))
    assert len(starts(cluster)) == 600


@pytest.mark.parametrize("order", [[], ["-k"]])
def test_a_waiting_client_rides_out_restarts(cluster, order):
    client = cluster.spawn("map", "--range", "1..400", *order, "--", "sh", "-c", "sleep 0.02; echo $1", "sh")
    seen = []
    for _ in range(3):
        seen += [client.stdout.readline() for _ in range(40)]
        cluster.restart()
    seen += client.stdout.readlines()
    assert client.wait(PATIENCE) == 0
    assert (list if order else sorted)(map(int, seen)) == list(range(1, 401))


def test_a_long_outage_restarts_no_task_and_loses_no_result_or_checkpoint(quick):
    quick.worker("w")
    script = f'{NOTE_START}; {AWAIT_GO}; [ $1 != 2 ] || dorami checkpoint save x; touch "$SCRATCH/done$1"; echo $1'
    job = shell(quick, script, tasks=6)
    until(lambda: len(starts(quick)) == 4)
    quick.coordinator.kill()
    (quick.folder / "go").touch()
    time.sleep(7)
    assert sorted(path.name for path in quick.folder.glob("done*")) == ["done1", "done3", "done4"]
    assert len(starts(quick)) == 4
    quick.restart()
    quick.cli("wait", job)
    assert [r["attempts"] for r in quick.results(job)] == [1] * 6 and len(starts(quick)) == 6


def test_a_frozen_coordinator_expires_no_healthy_worker(quick):
    for name in "ab":
        quick.worker(name, slots=1)
    job = shell(quick, f"{NOTE_START}; {AWAIT_GO}", tasks=2)
    until(lambda: len(starts(quick)) == 2)
    quick.coordinator.freeze()
    time.sleep(7)
    quick.coordinator.thaw()
    time.sleep(4)
    (quick.folder / "go").touch()
    quick.cli("wait", job)
    assert (len(starts(quick)), quick.metric("dorami_workers_expired_total")) == (2, 0)


@pytest.mark.parametrize("fault", ["kill", "freeze", "cut"])
def test_a_lost_workers_task_resumes_elsewhere_with_no_output_doubled(quick, fault):
    first = quick.worker("first", rtt_ms=2)
    client = quick.spawn("run", "--", "sh", "-c", COUNTER)
    until((quick.folder / "hung").exists)
    quick.worker("second")
    {"kill": first.kill, "freeze": first.freeze, "cut": lambda: first.link.order("cut")}[fault]()
    assert client.communicate(timeout=PATIENCE)[0].decode() == COUNTED and client.returncode == 0
    (result,) = quick.results(quick.api("GET", "/v1/jobs")["items"][0]["id"])
    assert (result["output"], result["worker"], result["attempts"]) == (COUNTED, "second", 2)


def test_a_retry_resumes_too(cluster):
    failing = COUNTER.replace("sleep 600", "exit 1")
    assert cluster.cli("run", "--retries", 1, "--backoff", "10ms", "--", "sh", "-c", failing).out == COUNTED
    job = shell(cluster, failing)
    cluster.cli("wait", job, code=1)
    cluster.restart()
    cluster.cli("retry", job)
    cluster.cli("wait", job)
    assert cluster.cli("results", job).out == COUNTED


def test_an_oversized_checkpoint_fails_and_keeps_the_last(cluster):
    script = (
        "dorami checkpoint save kept; head -c 2000000 /dev/zero | dorami checkpoint save - || dorami checkpoint load"
    )
    done = cluster.cli("run", "--", "sh", "-c", script)
    assert done.out.strip() == "kept" and "1 MiB" in done.err.replace("1.0", "1")


def test_a_superseded_attempts_result_and_checkpoint_are_refused(quick):
    first = quick.worker("first")
    script = f"""{NOTE_START}; [ $DORAMI_WORKER = first ] || {{ echo $DORAMI_WORKER; exit; }}
    {AWAIT_GO}; echo stale; [ $1 = 1 ] || {{ dorami checkpoint save stale && touch "$SCRATCH/saved"; }}"""
    job = shell(quick, script, tasks=2)
    until(lambda: quick.count(job, "running") == 2)
    quick.worker("second")
    first.freeze()
    quick.cli("wait", job)
    (quick.folder / "go").touch()
    first.thaw()
    until(lambda: quick.workers()["first"]["state"] == "ready" and quick.workers()["first"]["running"] == 0)
    assert [result["output"] for result in quick.results(job)] == ["second\n"] * 2
    assert not (quick.folder / "saved").exists()


def test_a_task_that_outlasts_the_worker_timeout_starts_once(quick):
    worker = quick.worker("w", slots=1, rtt_ms=20)
    job = shell(quick, f"{NOTE_START}; sleep 8", tasks=2)
    for _ in range(3):
        time.sleep(2)
        worker.link.order("reset")
    quick.cli("wait", job)
    assert starts(quick) == ["w 0", "w 1"]


def test_a_worker_that_comes_back_keeps_a_task_that_went_nowhere_else(quick):
    worker = quick.worker("w", rtt_ms=2)
    job = shell(quick, f"{NOTE_START}; {AWAIT_GO}")
    until(lambda: quick.count(job, "running"))
    worker.link.order("cut")
    until(lambda: quick.workers()["w"]["state"] == "lost")
    worker.link.order("heal")
    until(lambda: quick.count(job, "running"))
    (quick.folder / "go").touch()
    quick.cli("wait", job)
    assert len(starts(quick)) == 1


def test_a_removed_job_never_runs_again(quick):
    old = quick.worker("old", slots=1, rtt_ms=2)
    job = shell(quick, f"{NOTE_START}; [ $DORAMI_WORKER = new ] || sleep 600", tasks=3)
    until(lambda: starts(quick))
    old.link.order("cut")
    quick.worker("new")
    quick.cli("wait", job)
    quick.cli("rm", job)
    quick.restart()
    old.link.order("heal")
    until(lambda: quick.workers().get("old", {}).get("rtt_ms") and quick.workers()["old"]["running"] == 0)
    assert len(starts(quick)) == 4 and quick.api("GET", "/v1/jobs")["items"] == []


def test_a_limit_of_one_holds_through_restarts(empty):
    for name in "ab":
        empty.worker(name)
    job = shell(empty, 'mkdir "$SCRATCH/lock" || exit 1; sleep 0.05; rmdir "$SCRATCH/lock"', "-j", 1, tasks=60)
    for done in range(4, 44, 5):
        until(lambda done=done: empty.count(job, "succeeded") >= done or empty.count(job, "failed"))
        empty.restart()
    empty.cli("wait", job)


def test_a_cancel_is_not_forgotten(quick):
    worker = quick.worker("w", rtt_ms=2)
    worker.link.order("cut")
    job = shell(quick, NOTE_START)
    quick.cli("cancel", job)
    worker.kill()
    quick.restart()
    worker.link.order("heal")
    worker.start()
    quick.cli("run", "--", "true")
    assert (quick.status(job)["state"], starts(quick)) == ("cancelled", [])


def test_tasks_sent_ahead_are_not_blamed_for_their_workers_death(empty):
    worker = empty.worker("w", slots=1, rtt_ms=100)
    job = shell(empty, f"[ $1$DORAMI_ATTEMPT != 301 ] || {{ {NOTE_START}; sleep 600; }}", tasks=200)
    until(lambda: starts(empty) and empty.workers()["w"]["running"] and empty.count(job, "succeeded") == 29)
    assert empty.workers()["w"]["queued"] > 0
    worker.kill()
    worker.start()
    empty.cli("wait", job)
    assert [result["index"] for result in empty.results(job) if result["attempts"] != 1] == [29]


def test_on_lost_fail_runs_at_most_once(cluster):
    job = shell(cluster, f"{NOTE_START}; sleep 600", "--on-lost", "fail", "--retries", 3)
    until(lambda: starts(cluster))
    cluster.coordinator.kill()
    cluster.one.kill()
    cluster.restart()
    cluster.one.start()
    cluster.cli("wait", job, code=1)
    assert (cluster.results(job)[0]["ending"], len(starts(cluster))) == ("lost", 1)


def test_a_task_that_keeps_losing_its_worker_fails(cluster):
    job = shell(cluster, "sleep 600")
    for attempt in range(1, 6):
        until(lambda attempt=attempt: [task["attempt"] for task in cluster.status(job)["active"]] == [attempt])
        cluster.one.kill()
        cluster.one.start()
    cluster.cli("wait", job, code=1)
    assert "5 times" in cluster.results(job)[0]["error"]


def test_a_worker_that_fails_everything_is_set_aside(empty):
    empty.worker("broken")
    empty.worker("sound", rtt_ms=60)
    job = shell(empty, "[ $DORAMI_WORKER = sound ] && sleep 0.01", "--retries", 1, "--backoff", "10ms", tasks=400)
    empty.cli("wait", job)
    assert sum(result["attempts"] - 1 for result in empty.results(job)) < 40
    assert empty.workers()["broken"]["state"] == "suspect"


@pytest.mark.parametrize("ending", ["exit", "timeout", "cancel", "kill the worker", "kill the guardian"])
def test_no_process_outlives_its_attempt(cluster, ending):
    script = f"""(setsid env -i sh -c 'echo $$ > "$0/orphan"; exec sleep 600' "$SCRATCH" >/dev/null 2>&1 &)
    until [ -s "$SCRATCH/orphan" ]; do sleep 0.01; done; {AWAIT_GO}"""
    job = shell(cluster, script, *(["--timeout", "2s"] if ending == "timeout" else []))
    orphan = int(until(lambda: lines(cluster.folder / "orphan"))[0])
    assert ending == "timeout" or is_alive(orphan)
    pid = cluster.one.process.pid
    if ending == "exit":
        (cluster.folder / "go").touch()
    elif ending == "cancel":
        cluster.cli("cancel", job)
    elif ending == "kill the worker":
        cluster.one.kill()
    elif ending == "kill the guardian":
        with open(f"/proc/{pid}/task/{pid}/children") as children:
            os.kill(int(children.read().split()[0]), signal.SIGKILL)
    until(lambda: not is_alive(orphan), "the orphan to be killed")
