"""The clients of both SDKs."""

import contextlib
import json
import signal
import socket
import ssl
import subprocess
import sys
import textwrap
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import dorami
import probe
from dorami._api import _Connection
from harness import BUILD, PATIENCE, Proxy, until
from postgres import Postgres
from sdks import PYTHON_PATH, PYTHON_SDK, only_without_sanitizers, run_client
from standbys import SharedCluster

PROBE = BUILD / "sdk_probe"


@pytest.fixture
def client(cluster):
    with dorami.Client(cluster.url, token=cluster.token("admin")) as connected:
        yield connected


@pytest.fixture
def dead_url():
    """Its port is taken and refuses connections."""
    with socket.socket() as taken:
        taken.bind(("127.0.0.1", 0))
        yield f"https://127.0.0.1:{taken.getsockname()[1]}"


def run_script(cluster, files, code=0):
    for name, text in files.items():
        (cluster.folder / name).parent.mkdir(exist_ok=True)
        (cluster.folder / name).write_text(textwrap.dedent(text))
    return run_client(cluster, sys.executable, "main.py", code=code, env=PYTHON_PATH)


def test_python_values_make_the_round_trip(client):
    values = ["", "é\n", "\0", "\x1e7", "7", 7, 2**70, 0.1, True, None, [], {"a": [None]}, "x" * 200_000]
    assert list(client.map(probe.echo, values)) == values
    assert list(client.map(probe.echo, ["7", "null"])) == ["7", "null"]
    assert sorted(client.map(probe.echo, iter(range(5000)), ordered=False)) == list(range(5000))
    assert list(client.map(probe.echo, [])) == []
    assert client.run(probe.repeat, 1_000_000) == "é" * 1_000_000


def test_a_lone_python_value_arrives_as_it_does_in_an_upload(client):
    deep = json.loads("[" * 40 + "]" * 40)
    values = [7, -0.0, 1e300, 10**400, None, False, (1, "é"), {"<<": {"a": 1}}, {1: 0, "1": 1}, ["\0\b"], deep]
    uploaded = list(client.map(probe.echo, iter(values)))
    assert repr([client.run(probe.echo, value) for value in values]) == repr(uploaded)


def record_requests(monkeypatch, field):
    """A list that gets that field of each request from now on."""
    seen = []
    exchange = _Connection.exchange

    def record(connection, request, silence):
        seen.append(getattr(request, field))
        return exchange(connection, request, silence)

    monkeypatch.setattr(_Connection, "exchange", record)
    return seen


def test_python_runs_a_short_task_in_one_request_and_a_long_one_once(client, cluster, monkeypatch):
    client.run(["true"], "to connect")
    requests = record_requests(monkeypatch, "target")
    monkeypatch.setattr("dorami._api._SILENCE_PAST_DEADLINE", PATIENCE)
    assert client.run([str(BUILD / "echo_handler")], 7, handler=True) == "7"
    assert requests == ["/v1/jobs?wait=true"]
    assert client.run(probe.echo, 7) == 7
    assert requests == ["/v1/jobs?wait=true"] * 2
    assert [client.run(["printf", "%s"], value) for value in ("", b"\xff")] == ["", b"\xff"]
    with pytest.raises(dorami.TaskError, match="ZeroDivisionError"):
        client.run(probe.reciprocal, 0)

    monkeypatch.setattr("dorami._api._SILENCE_PAST_DEADLINE", 0.1)
    assert client.run(["sh", "-c", 'sleep 0.5; echo "$0"'], "late", name="long") == "late\n"
    assert [job["name"] for job in cluster.api("GET", "/v1/jobs")["items"]].count("long") == 1


def test_python_cancels_a_run_that_is_interrupted(cluster):
    script = """
        import dorami, signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        client = dorami.Client()
        client.run(["sleep"], "0")
        client.run(["sleep"], "600")
        """
    command = [sys.executable, "-c", textwrap.dedent(script)]
    with subprocess.Popen(command, env=cluster.client_env() | PYTHON_PATH, stderr=subprocess.PIPE) as process:
        until(lambda: len(cluster.api("GET", "/v1/jobs")["items"]) == 2, "the second job")
        process.send_signal(signal.SIGINT)
        assert b"KeyboardInterrupt" in process.communicate(timeout=PATIENCE)[1]
    job, _first = cluster.api("GET", "/v1/jobs")["items"]
    until(lambda: cluster.status(job["id"])["state"] == "cancelled", "the cancel")


def test_a_python_run_outlasts_an_outage_unless_that_began_first(cluster):
    client = dorami.Client(cluster.url, token=cluster.token("admin"), outage=0.1)

    def restart_once_it_runs():
        try:
            until((cluster.folder / "runs").exists, "the task")
            cluster.restart(down_for=1)
        finally:
            (cluster.folder / "go").touch()

    client.run(["true"], "to connect")
    script = 'cd "$SCRATCH"; touch runs; until [ -e go ]; do sleep 0.05; done; echo "$0"'
    with ThreadPoolExecutor() as threads:
        restart = threads.submit(restart_once_it_runs)
        assert client.run(["sh", "-c", script], "done") == "done\n"
        restart.result()
    assert len(cluster.api("GET", "/v1/jobs")["items"]) == 2
    cluster.coordinator.kill()
    with pytest.raises(dorami.Unavailable):
        client.run(["true"], "too late")


def test_a_python_run_that_is_turned_away_gives_up_after_its_outage(cluster, monkeypatch):
    client = dorami.Client(cluster.url, token=cluster.token("admin"), outage=0.1)
    client.run(["true"], "to connect")
    deadline = time.monotonic() + PATIENCE

    def turn_away(*_):
        assert time.monotonic() < deadline, "it never gave up"
        return 503, b'{"detail": "too many jobs"}'

    monkeypatch.setattr(_Connection, "exchange", turn_away)
    with pytest.raises(dorami.Unavailable, match="too many jobs"):
        client.run(["true"], "refused")


def test_a_python_record_that_lacks_a_field_fails_alone(client):
    job = client.submit(["echo", "{a}"], [{"a": 1}, {"b": 2}], records=True)
    assert [result.ok for result in job.results()] == [True, False]


def test_python_runs_commands_and_ships_files(client, tmp_path):
    assert list(client.map(["printf", "[%s]"], ["a b", 7, b"\xff"])) == ["[a b]", "[7]", b"[\xff]"]
    (tmp_path / "note").write_text("shipped")
    assert client.run(probe.read, "note", files=[tmp_path / "note"]) == "shipped"
    assert client.run(probe.echo, "twice", files=[PYTHON_SDK / "dorami"]) == "twice"

    def inputs_that_remove_the_file():
        (tmp_path / "note").unlink()
        yield "note"

    with pytest.raises(dorami.ShippingError, match="note: No such file"):
        client.submit(probe.read, inputs_that_remove_the_file(), files=[tmp_path / "note"])


def test_python_uploads_only_files_that_its_submit_cannot_carry(client, tmp_path, monkeypatch):
    methods = record_requests(monkeypatch, "method")
    for size, parts in [(0, 0), (1, 0), (256 << 10, 0), ((256 << 10) + 1, 1), ((2 << 20) + 1, 2)]:
        methods.clear()
        content = b"\xff" * size
        (tmp_path / "data").write_bytes(content)
        assert client.run(["cat"], "data", files=[tmp_path / "data"]) == (content or "")
        assert methods.count("PUT") == parts
    for text in ["a", "ab", "abc"]:
        (tmp_path / "data").write_text(text)
        assert list(client.map(probe.read, iter(["data"]), files=[tmp_path / "data"])) == [text]


def test_python_raises_a_tasks_error_with_its_traceback(client):
    outputs = client.map(probe.reciprocal, [2, 0, 4])
    assert next(outputs) == 0.5
    with pytest.raises(dorami.TaskError, match=r"task main/1 \(0\) failed on one: ZeroDivisionError") as caught:
        next(outputs)
    assert "in reciprocal\n    return 1 / number" in caught.value.traceback
    with pytest.raises(dorami.TaskError, match="output is not a JSON value"):
        client.submit(probe.as_set, [1]).wait()


@pytest.mark.parametrize("function", [probe.leave, probe.leave_on_threads])
def test_a_python_task_that_exits_fails_alone(client, function):
    results = client.submit(function, ["exit", "interrupt", "fork"]).results()
    assert [result.output if result.ok else result.error for result in results] == [
        "SystemExit",
        "KeyboardInterrupt",
        0,
    ]


def test_python_cancels_a_map_that_is_abandoned(client, cluster):
    outputs = client.map(["sleep"], ["0", "600"])
    next(outputs)
    outputs.close()
    [listed] = cluster.api("GET", "/v1/jobs")["items"]
    with pytest.raises(dorami.JobError, match="cancelled"):
        client.job(listed["id"]).wait()


def test_python_cancels_a_map_that_is_left_before_its_first_output(client, cluster):
    client.map(["sleep"], ["600"]).close()
    dropped = client.map(["sleep"], ["600"])
    del dropped
    jobs = [job["id"] for job in cluster.api("GET", "/v1/jobs")["items"]]
    until(lambda: [cluster.status(job)["state"] for job in jobs] == ["cancelled"] * 2, "both cancels")


def test_python_steers_a_job(client):
    job = client.submit(["sleep", "600"], name="long")
    with pytest.raises(TimeoutError):
        job.wait(0.05)
    job.set(priority=3)
    job.pause()
    assert [job.status()[key] for key in ("name", "state", "priority")] == ["long", "paused", 3]
    job.cancel()
    assert [result.state for result in job.results()] == ["cancelled"]
    job.remove()
    with pytest.raises(dorami.Refused, match=job.id):
        job.status()


def test_python_refuses_what_cannot_run_and_submits_nothing(client, cluster):
    with pytest.raises(dorami.ShippingError, match="top level"):
        client.map(lambda value: value, [1])
    with pytest.raises(dorami.ShippingError, match="input 1"):
        client.map(probe.echo, [1, float("nan")])
    with pytest.raises(dorami.Refused, match="retries") as caught:
        client.map(probe.echo, [1], retrys=3)
    assert caught.value.field == "steps.main.retrys"
    with pytest.raises(dorami.AccessError):
        dorami.Client(cluster.url, token=cluster.token("viewer")).submit(["true"])
    assert cluster.api("GET", "/v1/jobs")["items"] == []


def test_a_script_travels_with_what_it_imports_and_submits_once_without_a_main_guard(cluster):
    main = """
        import dorami
        print("loading")
        def scale(number):
            from tools.factor import FACTOR
            return [number * FACTOR, dorami.__file__]
        print(dorami.Client().run(scale, 6))
        """
    done = run_script(cluster, {"main.py": main, "tools/factor.py": "FACTOR = 7"})
    assert done.stdout.startswith("loading\n[42, ")
    assert str(PYTHON_SDK) not in done.stdout
    assert len(cluster.api("GET", "/v1/jobs")["items"]) == 1


def test_a_module_that_is_edited_between_two_calls_travels_with_its_new_imports(cluster):
    main = """
        import dorami, pathlib
        def which(_):
            import choice
            return choice.NAME
        if __name__ == "__main__":
            client = dorami.Client()
            print(client.run(which, 0))
            pathlib.Path("choice.py").write_text("from two import NAME")
            print(client.run(which, 0))
        """
    files = {"main.py": main, "choice.py": "from one import NAME", "one.py": "NAME = 1", "two.py": "NAME = 2"}
    assert run_script(cluster, files).stdout == "1\n2\n"


def test_a_function_under_the_main_guard_is_refused(cluster):
    main = """
        import dorami
        if __name__ == "__main__":
            def hidden(value):
                return value
            dorami.Client().run(hidden, 1)
        """
    assert "define it above that" in run_script(cluster, {"main.py": main}, code=1).stderr


def test_a_script_that_cannot_load_on_the_worker_says_why(cluster):
    main = """
        import dorami, probe
        def same(value):
            return probe.echo(value)
        dorami.Client().run(same, 1)
        """
    assert "No module named 'probe'" in run_script(cluster, {"main.py": main}, code=1).stderr


@contextlib.contextmanager
def posing_as_coordinator(tmp_path, chain_tail):
    """A TLS server with its own key, and `chain_tail` after its certificate. Gives its URL and what it got."""
    key, chain = tmp_path / "key.pem", tmp_path / "chain.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost".split()
    subprocess.run(["openssl", *request, "-keyout", key, "-out", chain], check=True, capture_output=True)
    chain.write_text(chain.read_text() + chain_tail)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(chain, key)
    received = []

    def serve(listener):
        with contextlib.suppress(OSError):
            while connection := listener.accept()[0]:
                with contextlib.suppress(OSError), context.wrap_socket(connection, server_side=True) as session:
                    received.append(session.recv(4096))

    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=serve, args=(listener,))
        thread.start()
        try:
            yield f"https://127.0.0.1:{listener.getsockname()[1]}", received
        finally:
            listener.shutdown(socket.SHUT_RDWR)
            thread.join()


@pytest.mark.parametrize("shows_the_ca", [False, True])
def test_python_sends_nothing_to_a_server_that_the_token_does_not_vouch_for(empty, tmp_path, shows_the_ca):
    tail = (empty.data / "ca.pem").read_text() if shows_the_ca else ""
    with posing_as_coordinator(tmp_path, tail) as (url, received), pytest.raises(dorami.AccessError, match="not the"):
        dorami.Client(url, token=empty.token("admin")).submit(["true"])
    assert not any(received)


def test_python_passes_over_a_dead_url_and_rides_out_a_restart(cluster, dead_url):
    client = dorami.Client([dead_url, cluster.url], token_file=cluster.data / "admin.token")
    outputs = client.map(probe.plain, [{"act": "sleep", "number": 0.02, "text": str(n)} for n in range(100)])
    first = next(outputs)
    cluster.restart()
    assert [first, *outputs] == [str(n) for n in range(100)]
    with pytest.raises(dorami.Unavailable, match=dead_url):
        dorami.Client(dead_url, token=cluster.token("admin")).submit(["true"])


@only_without_sanitizers
def test_python_finds_the_leader_and_leaves_it_when_it_freezes(tmp_path):
    with Postgres() as postgres, SharedCluster(tmp_path) as cluster:
        leader = cluster.start(postgres.url(postgres.new_database())).leader()
        cluster.worker("one")
        standby_first = sorted(cluster.coordinators, key=lambda one: one is leader)
        client = dorami.Client([f"https://127.0.0.1:{one.port}" for one in standby_first], token=cluster.token("admin"))
        outputs = client.map(probe.plain, [{"act": "sleep", "number": 0.02, "text": str(n)} for n in range(100)])
        first = next(outputs)
        leader.freeze()
        assert [first, *outputs] == [str(n) for n in range(100)]


def test_python_makes_one_job_when_the_answer_to_a_submit_is_lost(empty):
    link = Proxy(empty.port, 0)
    empty.others.append(link.process)
    client = dorami.Client(f"https://127.0.0.1:{link.port}", token=empty.token("admin"))
    client.submit(["true"])
    link.order("cut down")
    with ThreadPoolExecutor() as threads:
        threads.submit(until_listed_then_reset, empty, link)
        job = client.submit(["true"])
    assert [listed["id"] for listed in empty.api("GET", "/v1/jobs")["items"]][:-1] == [job.id]


def test_python_removes_a_job_although_the_first_answer_is_lost(empty):
    link = Proxy(empty.port, 0)
    empty.others.append(link.process)
    client = dorami.Client(f"https://127.0.0.1:{link.port}", token=empty.token("admin"))
    job = client.submit(["true"])
    job.cancel()

    def reset_once_it_is_removed():
        try:
            until(lambda: not empty.api("GET", "/v1/jobs")["items"], "the removal")
        finally:
            link.order("reset")
            link.order("heal")

    link.order("cut down")
    with ThreadPoolExecutor() as threads:
        reset = threads.submit(reset_once_it_is_removed)
        job.remove()
        reset.result()
    link.order("reset")
    with pytest.raises(dorami.Refused, match=job.id):
        job.remove()


def until_listed_then_reset(cluster, link):
    try:
        until(lambda: len(cluster.api("GET", "/v1/jobs")["items"]) == 2, "the second job")
    finally:
        link.order("reset")
        link.order("heal")


def test_cpp_maps_submits_waits_and_cancels(cluster, dead_url):
    def lines_of(*words, **options):
        return run_client(cluster, PROBE, *words, **options).stdout.splitlines()

    assert lines_of("orders", "echo", 0, 3000)[1:] == [str(n) for n in range(3000)]
    job, *outputs = lines_of("command", "printf", "[%s]", env={"DORAMI_URL": f"{dead_url},{cluster.url}"})
    assert (cluster.status(job)["name"], outputs) == ("probe", ["[a b]", "[c]"])
    (cluster.folder / "rows.csv").write_text("name\nfirst\n")
    (cluster.folder / "job.yaml").write_text("steps: {one: {csv: rows.csv, run: [printf, '{name}']}}")
    assert lines_of("file", "job.yaml") == ['{"name":"first"} first'] * 2
    assert lines_of("impatient", code=1)[:2] == ["running", "cancelled"]


def test_cpp_throws_errors_that_name_their_cause(cluster):
    failed = run_client(cluster, PROBE, "command", "sh", "-c", "echo $((6 * 7)) >&2; exit 3", code=1).stderr
    assert failed.startswith("task main/0 (a b) failed on one: ")
    assert "\n42\n" in failed
    (cluster.folder / "job.yaml").write_text("steps:\n  one: {run: [x], retrys: 1}")
    assert run_client(cluster, PROBE, "file", "job.yaml", code=2).stderr.startswith("400 job.yaml:2")
    viewer = {"DORAMI_TOKEN_FILE": str(cluster.data / "viewer.token")}
    assert run_client(cluster, PROBE, "impatient", code=2, env=viewer).stderr.startswith("403 ")


def test_cpp_rides_out_a_restart(cluster):
    command = [PROBE, "orders", "sleep", "0.02", "100"]
    with subprocess.Popen(command, env=cluster.client_env(), stdout=subprocess.PIPE, bufsize=0) as process:
        _job, first = process.stdout.readline(), process.stdout.readline()
        cluster.restart()
        assert (first + process.communicate(timeout=PATIENCE)[0]).split() == [b"%d" % n for n in range(100)]
