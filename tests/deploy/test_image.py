"""The image by itself, and what it says to a user's mistakes."""

import json

import pytest
from containers import attempt, json_lines, run, started, wait


@pytest.fixture(scope="module")
def coordinator(images):
    with started("--network=none", images.product) as container:
        wait(lambda: container.attempt("dorami", "health").returncode == 0, "the coordinator")
        yield container


def refusal(*args):
    """What a container complains of before it gives up, which must be one line."""
    done = attempt("docker", "run", "--rm", *args, timeout=120)
    assert done.returncode in (2, 3) and done.stdout == "", done
    (line,) = [line for line in done.stderr.splitlines() if "Z info " not in line]
    print(line)
    return line


def token_mount(folder, text):
    file = folder / "worker.token"
    file.write_text(text)
    file.chmod(0o644)
    return f"--volume={file}:/token:ro"


def test_it_is_not_root_and_holds_no_build_or_test_tools(coordinator):
    assert coordinator.run("id", "-u") == "10001"
    assert coordinator.shell("for tool in delay_proxy g++ cmake; do command -v $tool || true; done") == ""
    wait(coordinator.is_healthy, "the health check")


def test_pid_1_reaps_orphans_and_passes_signals_on(images):
    with started("--network=none", images.product, "up", "--log-format=json") as container:
        wait(lambda: container.attempt("dorami", "health").returncode == 0, "the coordinator")
        orphan = container.shell("sleep 0.1 >/dev/null 2>&1 & echo $!")
        wait(lambda: container.attempt("test", "-e", f"/proc/{orphan}").returncode == 1, "the orphan to be reaped")
        assert container.run("dorami", "run", "--", "echo", "hello") == "hello"
        run("docker", "stop", "-t", "60", container.id)
        assert container.inspect()["State"]["ExitCode"] == 0
        log = json_lines(attempt("docker", "logs", container.id).stderr)
        assert all(set(line) == {"time", "level", "message"} for line in log)
        assert "drained" in [line["message"] for line in log]


def test_up_with_run_as_keeps_every_token_and_the_worker_from_its_tasks(images):
    with started("--network=none", "--user=0", images.product, "up", "--run-as=nobody") as container:
        wait(lambda: container.attempt("dorami", "health").returncode == 0, "the coordinator")
        container.shell("umask 077; echo shipped > /tmp/file")
        script = "id -un; cat file; echo more > made; dorami checkpoint save kept; dorami checkpoint load"
        done = container.run("dorami", "run", "--file=/tmp/file", "--", "sh", "-ec", script)
        assert done.split() == ["nobody", "shipped", "kept"]
        for name in ("admin.token", "worker.token", "store.db"):
            done = container.attempt("dorami", "run", "--", "cat", f"/var/lib/dorami/{name}")
            assert (done.returncode, done.stdout) == (1, "") and "Permission denied" in done.stderr


def test_run_as_says_that_it_needs_root(images):
    done = attempt("docker", "run", "--rm", "--network=none", images.product, "up", "--run-as=nobody")
    assert done.returncode == 2 and "started as root" in done.stderr.splitlines()[-1]


@pytest.mark.parametrize("command", [["coordinator"], ["worker", "--join=https://127.0.0.1:1", "--token-file=/token"]])
@pytest.mark.parametrize("volume", ["read-only", "another user's"])
def test_a_volume_that_cannot_be_written(images, coordinator, tmp_path, command, volume):
    (tmp_path / "data").mkdir(mode=0o755 if volume == "another user's" else 0o777)
    mounts = [token_mount(tmp_path, coordinator.run("cat", "/var/lib/dorami/worker.token"))]
    mounts.append(f"--volume={tmp_path}/data:/var/lib/dorami:{'ro' if volume == 'read-only' else 'rw'}")
    assert "/var/lib/dorami must be writable by user 10001" in refusal(
        "--network=none", *mounts, images.product, *command
    )


@pytest.mark.parametrize(
    ("url", "token", "advice"),
    [
        ("ftp://127.0.0.1:7420", "worker", "https://"),
        ("http://coordinator:7420", "worker", "https://"),
        ("https://127.0.0.1:7420", "metrics", "use the worker token"),
        ("https://127.0.0.1:7420", "cut short", "copy the whole"),
        ("https://127.0.0.1:7420", "of another secret", "copy the present one"),
        ("https://127.0.0.1:7420", "of another cluster", "token"),
    ],
)
def test_a_wrong_url_or_token(images, coordinator, tmp_path, url, token, advice):
    text = coordinator.run("cat", f"/var/lib/dorami/{'metrics' if token == 'metrics' else 'worker'}.token")
    if token == "cut short":
        text = text[:30]
    elif token == "of another secret":
        text = text[:-8] + "0" * 8
    elif token == "of another cluster":
        text = coordinator.shell("dorami init --data /tmp/other; cat /tmp/other/worker.token")
    beside = [f"--network=container:{coordinator.id}", token_mount(tmp_path, text), images.product]
    line = refusal(*beside, "worker", "--join", url, "--token-file=/token")
    assert advice in line and text.rpartition("-")[2] not in line


def test_a_worker_that_reaches_nobody_says_so_and_is_not_healthy(images, coordinator, tmp_path):
    mount = token_mount(tmp_path, coordinator.run("cat", "/var/lib/dorami/worker.token"))
    command = ["worker", "--join=https://127.0.0.1:7421", "--token-file=/token", "--log-format=json"]
    with started(f"--network=container:{coordinator.id}", mount, images.product, *command) as worker:
        wait(lambda: "waiting for a coordinator" in worker.logs(), "the warning")
        health = worker.attempt("dorami", "health")
        assert health.returncode == 1 and "joined" in health.stderr
        (warning,) = [json.loads(line) for line in worker.logs().splitlines() if '"info"' not in line]
        assert "127.0.0.1:7421" in warning["message"]


@pytest.mark.parametrize(
    ("certificate", "key", "advice"),
    [
        ("fullchain.pem", "other.key", "key does not match"),
        ("privkey.pem", "privkey.pem", "not a certificate"),
        ("absent.pem", "privkey.pem", "absent.pem"),
    ],
)
def test_a_wrong_certificate(images, certificates, certificate, key, advice):
    options = [f"--tls-cert=/tls/{certificate}", f"--tls-key=/tls/{key}"]
    mount = f"--volume={certificates}:/tls:ro"
    assert advice in refusal("--network=none", mount, images.product, "coordinator", *options)
