"""Commands, inputs and outputs, through the CLI."""

import hashlib
import json
import signal
import subprocess

import pytest

from harness import DORAMI, IS_SANITIZED, PATIENCE, lines, until


def test_up_needs_no_settings(bare):
    up = bare.serve("up", "up", "--listen", ":0", "--slots", 2)
    until(lambda: (bare.folder / "state/dorami/coordinator/url").exists())
    done = subprocess.run([DORAMI, "run", "--", "echo", "hi"], env=bare.env, capture_output=True, timeout=PATIENCE)
    assert (done.returncode, done.stdout) == (0, b"hi\n")
    up.process.terminate()
    assert up.exit_code() == 0


def test_run_passes_output_log_and_exit_code_through(cluster):
    done = cluster.cli("run", "--", "sh", "-c", "echo out; echo log >&2; exit 7", code=7)
    assert done.out == "out\n"
    assert done.err.startswith("log\n")
    cluster.cli("run", "--", "sh", "-c", "kill -SEGV $$", code=128 + signal.SIGSEGV)
    assert "no-such-program" in cluster.cli("run", "--", "no-such-program", code=127).err
    assert "/no/such/folder" in cluster.cli("run", "--cwd", "/no/such/folder", "--", "true", code=126).err


def test_run_streams_while_the_task_runs(cluster):
    client = cluster.spawn(
        "run", "--", "sh", "-c", 'echo early; until [ -e "$SCRATCH/go" ]; do sleep 0.05; done; echo late'
    )
    assert client.stdout.readline() == b"early\n"
    (cluster.folder / "go").touch()
    assert client.communicate(timeout=PATIENCE)[0] == b"late\n"


def test_arguments_and_inputs_arrive_unchanged(cluster):
    awkward = ["two words", "it's", '"q"', "$(touch pwned)", "`id`", "*", "-n", "{}", "a\\b", " pad ", "é"]
    assert cluster.cli("run", "--", "printf", "[%s]", "", *awkward).out == "".join(f"[{a}]" for a in ["", *awkward])
    listed = "\n".join(awkward).encode()
    expected = "".join(f"[{a}]" for a in awkward)
    assert cluster.cli("map", "-k", "--", "printf", "[%s]", stdin=listed).out == expected
    assert cluster.cli("map", "-k", "--shell", "--", "printf '[%s]' {}", stdin=listed).out == expected
    assert cluster.cli("map", "-k", "-0", "--", "printf", "[%s]", stdin=b"a\nb\0\0\xff\0").stdout == b"[a\nb][][\xff]"


@pytest.mark.parametrize("listed", [b"a\nb\n", b"a\r\nb\r\n", b"\xef\xbb\xbfa\nb\n", b"\na\n\n\r\nb\n\n", b"a\nb"])
def test_a_list_reads_as_a_person_means_it(cluster, listed):
    assert cluster.cli("map", "-k", "--", "printf", "[%s]", stdin=listed).out == "[a][b]"


def test_an_empty_list_succeeds_with_no_worker(empty):
    assert empty.cli("map", "--", "false").out == ""


def test_ranges_and_chunks(cluster):
    assert cluster.cli("map", "-k", "--range", "-1..1", "--", "echo").out == "-1\n0\n1\n"
    assert (
        cluster.cli("map", "-k", "--range", "1..10", "--chunk", 4, "--", "echo", "{lo}-{hi}").out == "1-4\n5-8\n9-10\n"
    )


def test_a_long_list_goes_up_in_parts_and_comes_back_in_order(cluster):
    inputs = [f"{n}:{'x' * (n % 7 * 400)}" for n in range(3000)]
    assert cluster.cli("map", "-k", "--", "echo", stdin="\n".join(inputs).encode()).out.splitlines() == inputs


def test_large_output_is_whole_and_never_held_in_memory(cluster):
    big = cluster.folder / "big"
    size = 12_000_000 if IS_SANITIZED else 120_000_000
    subprocess.run(f"head -c {size} /dev/urandom > {big}", shell=True, check=True)
    before = cluster.one.peak_mib()
    output = cluster.cli("run", "--", "cat", big).stdout
    assert hashlib.sha256(output).digest() == hashlib.sha256(big.read_bytes()).digest()
    assert cluster.cli("results", "last").stdout == output
    assert IS_SANITIZED or cluster.one.peak_mib() - before < 60


def test_output_past_its_limit_fails_the_task(cluster):
    assert "max" in cluster.cli("map", "--range", "1..1", "--max-output", "1MiB", "--", "yes", code=1).err


def test_a_long_log_keeps_its_head_and_tail(cluster):
    job = cluster.detach("run", "--", "sh", "-c", "seq 1000000 >&2")
    cluster.cli("wait", job)
    log = cluster.cli("logs", job).out
    assert "1\n2\n3\n" in log[:100] and log.endswith("999999\n1000000\n")
    assert len(log) < 1_200_000 and any(not line.isdigit() for line in log.splitlines()[1:])


def test_logs_follow_a_running_task(cluster):
    job = cluster.detach(
        "run", "--", "sh", "-c", 'echo one >&2; until [ -e "$SCRATCH/go" ]; do sleep 0.05; done; echo two >&2'
    )
    client = cluster.spawn("logs", "-f", job)
    assert client.stdout.readline().endswith(b"one\n")
    (cluster.folder / "go").touch()
    assert client.communicate(timeout=PATIENCE)[0].endswith(b"two\n")


def test_a_failed_task_harms_no_other_and_wait_tells_the_truth(cluster):
    job = cluster.detach("map", "--range", "1..20", "--", "sh", "-c", '[ "$1" != 7 ] || kill -9 $$; echo $1', "sh")
    cluster.cli("wait", job, code=1)
    assert cluster.count(job, "succeeded") == 19
    (failed,) = map(json.loads, cluster.cli("results", job, "--failed", "--json").out.splitlines())
    assert (failed["input"], failed["exit_code"], failed["worker"]) == ("7", 137, "one")


def test_a_worker_never_runs_more_than_its_slots(cluster):
    script = 'echo + >> "$SCRATCH/ledger"; sleep 0.03; echo - >> "$SCRATCH/ledger"'
    for options, most in [([], 4), (["-j", 2], 2)]:
        (cluster.folder / "ledger").unlink(missing_ok=True)
        cluster.cli("map", "--range", "1..80", *options, "--", "sh", "-c", script)
        running = peak = 0
        for mark in lines(cluster.folder / "ledger"):
            running += 1 if mark == "+" else -1
            peak = max(peak, running)
        assert peak == most


def test_retries_count_attempts_and_keep_only_the_last_output(cluster):
    script = 'echo try $DORAMI_ATTEMPT; [ "$DORAMI_ATTEMPT" = 3 ]'
    assert cluster.cli("run", "--retries", 2, "--backoff", "20ms", "--", "sh", "-c", script).out == "try 3\n"
    cluster.cli("run", "--retries", 1, "--backoff", "20ms", "--", "sh", "-c", script, code=1)


def test_a_timeout_is_no_success_even_if_the_task_exits_0(cluster):
    cluster.cli("run", "--timeout", "300ms", "--", "sh", "-c", "trap 'exit 0' TERM; sleep 60 & wait", code=124)


def test_a_stall_is_counted_from_the_last_sign_of_life(cluster):
    script = "for i in 1 2 3 4 5 6 7 8; do dorami progress $i 8; sleep 0.4; done; echo alive; sleep 60"
    assert cluster.cli("run", "--stall-timeout", "2s", "--", "sh", "-c", script, code=124).out == "alive\n"


def test_max_fails_gives_up(cluster):
    job = cluster.detach("map", "--range", "1..5000", "--max-fails", 3, "--", "false")
    cluster.cli("wait", job, code=1)
    status = cluster.status(job)
    assert (status["state"], status["tasks"]["failed"], status["tasks"]["cancelled"]) == ("failed", 3, 4997)


def test_shipped_files_reach_the_job_and_leave_with_it(cluster):
    (cluster.folder / "tools").mkdir()
    (cluster.folder / "tools/data").write_bytes(bytes(range(256)) * 20_000)
    (cluster.folder / "tools/sum").write_text("#!/bin/sh\npwd; sha256sum < tools/data\n")
    (cluster.folder / "tools/sum").chmod(0o755)
    folder, digest, _ = cluster.cli("run", "--file", "tools", "--", "tools/sum").out.split()
    assert digest == hashlib.sha256(bytes(range(256)) * 20_000).hexdigest()
    until(lambda: not (cluster.folder / folder).exists(), "the job's folder to go")


def test_a_task_knows_itself_and_holds_no_token(empty):
    empty.worker("w", "--region", "eu", env={"DORAMI_TOKEN": empty.token("worker"), "KEPT": "yes"})
    listing = empty.cli("run", "--env", "GIVEN=a b", "--", "env").out
    env = dict(line.split("=", 1) for line in listing.splitlines() if "=" in line)
    assert [env[f"DORAMI_{key}"] for key in ["STEP", "TASK", "ATTEMPT", "WORKER", "REGION"]] == [
        "main",
        "0",
        "1",
        "w",
        "eu",
    ]
    assert (env["KEPT"], env["GIVEN"]) == ("yes", "a b")
    assert empty.token("worker") not in listing and "token" not in env.get("DORAMI_TOKEN_FILE", "")


def test_a_job_that_no_worker_can_run_waits_and_says_why(cluster):
    client = cluster.spawn(
        "run", "--region", "mars", "--label", "gpu=yes", "--resource", "cards=2", "--", "echo", "ran"
    )
    assert b"region mars and label gpu=yes and resource cards=2" in client.stderr.readline()
    assert cluster.cli("run", "--", "echo", "others go on").out == "others go on\n"
    cluster.worker("rover", "--region", "mars", "--label", "gpu=yes", "--resource", "cards=2")
    assert client.communicate(timeout=PATIENCE)[0] == b"ran\n"


def test_a_job_file_runs_its_steps(cluster):
    (cluster.folder / "job.yaml").write_text("steps:\n  a: {inputs: [no, 010], run: [echo]}\n  b: {run: [echo, b]}\n")
    assert cluster.cli("submit", "-k", "job.yaml").out == "no\n010\nb\n"


def test_light_load_stays_near_and_a_batch_uses_every_region(empty):
    for name, rtt_ms in [("far", 400), ("near", 2)]:
        empty.worker(name, rtt_ms=rtt_ms)
    assert 400 <= empty.workers()["far"]["rtt_ms"] < 800
    where = ["sh", "-c", "sleep 0.02; echo $DORAMI_WORKER"]
    assert {empty.cli("run", "--", *where).out for _ in range(10)} == {"near\n"}
    assert set(empty.cli("map", "--range", "1..400", "--", *where).out.split()) == {"near", "far"}
