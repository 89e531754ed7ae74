"""Cancelling, pausing, reprioritising, retrying and removing jobs, and draining workers."""

import signal
import time

from harness import PATIENCE, is_alive, lines, until

# Notes its start, and runs until the test lets it go.
GATED = ["sh", "-c", 'echo "$0$1" >> "$SCRATCH/starts"; until [ -e "$SCRATCH/go" ]; do sleep 0.02; done']


def test_ctrl_c_cancels_a_run_and_only_stops_a_wait(cluster):
    client = cluster.spawn("run", "--", "sh", "-c", "echo $$; exec sleep 600")
    pid = int(client.stdout.readline())
    client.send_signal(signal.SIGINT)
    assert client.wait(PATIENCE) == 130
    until(lambda: not is_alive(pid), "the task to end")
    assert cluster.api("GET", "/v1/jobs")["items"][0]["state"] == "cancelled"

    job = cluster.detach("run", "--", "sleep", 600)
    cluster.cli("wait", job, "--timeout", "200ms", code=124)
    assert cluster.status(job)["state"] == "running"


def test_a_high_priority_takes_the_next_free_slot(empty):
    empty.worker("w", slots=1)
    # Short tasks first, so that the worker is sent many ahead; the twentieth then holds the slot.
    script = 'echo "low$1" >> "$SCRATCH/starts"; [ $1 != 20 ] || until [ -e "$SCRATCH/go" ]; do sleep 0.02; done'
    empty.detach("map", "--range", "1..1000", "--", "sh", "-c", script, "sh")
    until(lambda: "low20" in lines(empty.folder / "starts"))
    high = empty.detach("run", "--priority", 5, "--", *GATED, "high")
    time.sleep(0.5)
    (empty.folder / "go").touch()
    empty.cli("wait", high)
    starts = lines(empty.folder / "starts")
    assert starts[starts.index("low20") + 1] == "high"


def test_set_changes_priority_and_limit(empty):
    first = empty.detach("map", "--range", "1..3", "--", *GATED, "a")
    second = empty.detach("map", "--range", "1..3", "-j", 1, "--", *GATED, "b")
    empty.cli("set", second, "--priority", 9, "-j", 2)
    empty.worker("w", slots=2)
    until(lambda: len(lines(empty.folder / "starts")) == 2)
    assert sorted(lines(empty.folder / "starts")) == ["b1", "b2"]
    (empty.folder / "go").touch()
    empty.cli("wait", first)


def test_pause_lets_running_tasks_end_and_survives_a_restart(cluster):
    job = cluster.detach("map", "--range", "1..12", "--", *GATED, "t")
    until(lambda: cluster.count(job, "running") == 4)
    cluster.cli("pause", job)
    (cluster.folder / "go").touch()
    until(lambda: cluster.count(job, "succeeded") == 4)
    cluster.restart()
    cluster.cli("run", "--", "true")
    assert (cluster.status(job)["state"], len(lines(cluster.folder / "starts"))) == ("paused", 4)
    cluster.cli("resume", job)
    cluster.cli("wait", job)
    assert len(lines(cluster.folder / "starts")) == 12


def test_retry_runs_only_what_did_not_succeed(cluster):
    script = 'echo $1 >> "$SCRATCH/starts"; [ $(($1 % 3)) != 0 ] || [ -e "$SCRATCH/fixed" ] || exit 1; echo $1'
    job = cluster.detach("map", "--range", "1..9", "--", "sh", "-c", script, "sh")
    cluster.cli("wait", job, code=1)
    (cluster.folder / "fixed").touch()
    cluster.cli("retry", job)
    cluster.cli("wait", job)
    assert sorted(lines(cluster.folder / "starts")[9:]) == ["3", "6", "9"]
    assert [(r["output"], r["attempts"]) for r in cluster.results(job)] == [
        (f"{n}\n", 1 if n % 3 else 2) for n in range(1, 10)
    ]


def test_rm_takes_only_a_job_that_has_ended(cluster):
    job = cluster.detach("run", "--", "sleep", 600)
    cluster.api("DELETE", f"/v1/jobs/{job}", status=409)
    cluster.cli("cancel", job)
    cluster.cli("rm", job)
    cluster.cli("status", job, code=2)
    assert cluster.api("GET", "/v1/jobs")["items"] == []


def test_progress_shows_in_the_status(cluster):
    job = cluster.detach("map", "--range", "1..2", "--", "sh", "-c", "dorami progress $1 10; sleep 600", "sh")
    until(lambda: cluster.status(job)["progress"] == {"done": 3, "total": 20}, "the sum of both tasks")


def test_sigterm_lets_tasks_finish_and_takes_nothing_new(cluster):
    job = cluster.detach("map", "--range", "1..8", "--", *GATED, "t")
    until(lambda: cluster.count(job, "running") == 4)
    cluster.one.process.terminate()
    until(lambda: cluster.workers()["one"]["state"] == "draining")
    (cluster.folder / "go").touch()
    assert cluster.one.exit_code() == 0
    assert (cluster.count(job, "succeeded"), cluster.count(job, "waiting")) == (4, 4)


def test_a_drain_moves_a_task_with_its_last_words_and_spends_no_retry(cluster):
    script = """saved=$(dorami checkpoint load); [ -z "$saved" ] || { echo "$saved on $DORAMI_WORKER"; exit 0; }
    trap 'dorami checkpoint save moved; exit 0' TERM; touch "$SCRATCH/ready"; sleep 600 & wait"""
    job = cluster.detach("run", "--", "sh", "-c", script)
    until((cluster.folder / "ready").exists)
    cluster.worker("two")
    cluster.cli("drain", "one", "--grace", "200ms")
    assert cluster.one.exit_code() == 0
    cluster.cli("wait", job)
    assert cluster.results(job)[0]["output"] == "moved on two\n"
