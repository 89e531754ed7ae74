"""What a worker does for its commands and its coordinators."""

import socket

from harness import lines, until


def run_steps(cluster, **steps):
    return cluster.api("POST", "/v1/jobs?wait=true", {"steps": steps})


def test_a_command_spawns_and_reads_more_than_fits_one_message(cluster):
    job = run_steps(
        cluster,
        first={"run": ["sh", "-c", "seq 100000; dorami spawn --step wide $(seq -f %0999g 200)"]},
        wide={"run": ["true"], "inputs": [], "needs": ["first"]},
        last={"run": ["sh", "-c", "dorami input first | wc -l; ! dorami input last"], "needs": ["first"]},
    )
    results = cluster.results(job["id"])
    assert job["state"] == "succeeded"
    assert [int(result["input"]) for result in results if result["step"] == "wide"] == list(range(1, 201))
    assert [result["output"] for result in results if result["step"] == "last"] == ["100000\n"]


def test_an_input_is_no_wildcard_in_what_is_collected(cluster):
    script = 'touch other.txt; head -c 300000 /dev/zero > "$1.txt"'
    job = run_steps(cluster, main={"run": ["sh", "-c", script, "sh", "{}"], "inputs": ["*"], "collect": ["{}.txt"]})
    cluster.cli("download", job["id"], "got")
    assert {path.name: path.stat().st_size for path in (cluster.folder / "got").rglob("*.txt")} == {"*.txt": 300_000}


def test_a_task_that_kills_its_keeper_uses_up_its_losses(cluster):
    job = run_steps(cluster, main={"run": ["sh", "-c", 'echo >> "$SCRATCH/runs"; kill -9 $PPID; sleep 600']})
    assert job["state"] == "failed"
    assert len(lines(cluster.folder / "runs")) == 5
    assert cluster.cli("run", "--", "echo", "fine").out == "fine\n"


def test_a_worker_probes_a_target_that_listens_and_one_that_does_not(cluster):
    with socket.create_server(("127.0.0.1", 0)) as listening, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        there, gone = (f"127.0.0.1:{end.getsockname()[1]}" for end in (listening, closed))
        stuck = cluster.detach("run", "--near", gone, "--", "true")
        assert cluster.cli("run", "--near", there, "--", "echo", "near").out == "near\n"
        assert listening.accept()[0].recv(1) == b""
        assert cluster.count(stuck, "waiting") == 1


def test_a_silent_url_does_not_keep_a_worker_from_the_next(empty):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        urls = f"https://127.0.0.1:{silent.getsockname()[1]},{empty.url}"
        access = ["--token-file", empty.data / "worker.token", "--data", empty.folder / "worker"]
        empty.serve("one", "worker", "--join", urls, "--name", "one", *access)
        until(lambda: "one" in empty.workers(), "the worker to join")
    assert "waiting for a coordinator" not in (empty.folder / "one.log").read_text()
