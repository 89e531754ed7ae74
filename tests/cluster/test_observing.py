"""Explanations, events, traces and trace context."""

import collections
import http.client
import itertools
import json
import os
import pty
import re
import socket
import sys
import urllib.parse

import pytest

from harness import IS_SANITIZED, PATIENCE, Cluster, Proxy, until

GATED = ["sh", "-c", 'until [ -e "$SCRATCH/go" ]; do sleep 0.02; done']
ECHO = """import json, os, sys
print('{"ready": 1, "ahead": 1000, "details": true}', flush=True)
for task in map(json.loads, sys.stdin):
    if "attempt" in task:
        seen = [os.getpid(), os.environ.get("TRACEPARENT"), task.get("traceparent")]
        print(json.dumps({"id": task["id"], "output": seen}), flush=True)"""
HANDLER = {"handler": True, "run": [sys.executable, "-c", ECHO]}
PARENT = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"


def submit(cluster, headers=None, **job):
    return cluster.api("POST", "/v1/jobs", job, 201, headers)["id"]


def explain(cluster, job, task=""):
    return cluster.api("GET", f"/v1/jobs/{job}/explain?task={task}")


def reason(cluster, job, cause, task=""):
    """Waits until that is one of the reasons, and returns its text."""

    def texts():
        return [one["text"] for one in explain(cluster, job, task)["reasons"] if one["cause"] == cause]

    return until(texts, f"the reason {cause}")[0]


def test_explain_names_what_holds_each_task_back(cluster):
    hosts = {"run": GATED, "inputs": ["http://a/1", "http://a/2", "http://a/3"], "key": "{host}"}
    job = submit(
        cluster,
        steps={
            "fetch": hosts | {"key_limit": 1},
            "paced": {"run": ["true"], "inputs": ["x", "y"], "key": "slow", "key_rate": "1/h"},
            "after": {"run": ["true"], "needs": ["fetch"]},
            "later": {"run": ["true"], "delay": "1h"},
            "flaky": {"run": ["false"], "retries": 1, "backoff": "5m"},
            "gpu": {"run": ["true"], "labels": {"gpu": "big"}},
            "narrow": {"run": GATED, "inputs": ["1", "2"], "limit": 1},
        },
    )
    assert reason(cluster, job, "key_limit", "fetch/2").startswith("key a is at its limit of 1")
    assert reason(cluster, job, "in_line", "fetch/2") == "behind 1 task with this key"
    assert "one start in 1h" in reason(cluster, job, "key_rate", "paced/1")
    assert reason(cluster, job, "needs", "after/0") == "it needs fetch (3 tasks to go)"
    assert reason(cluster, job, "delay", "later/0").startswith("its delay of 1h ends in ")
    assert reason(cluster, job, "backoff", "flaky/0").startswith("attempt 1 failed")
    assert reason(cluster, job, "no_worker", "gpu/0") == "no connected worker has label gpu=big"
    assert reason(cluster, job, "limit", "narrow/1") == "the step is at its limit of 1 at once"
    until(lambda: explain(cluster, job, "fetch/0")["state"] == "running")
    whole = {"key_limit", "key_rate", "needs", "delay", "backoff", "no_worker", "limit"}
    until(lambda: {one["cause"] for one in explain(cluster, job)["reasons"]} == whole, "the job's reasons")
    assert "  after: it needs fetch" in cluster.cli("explain", job).out

    cluster.cli("pause", job)
    assert reason(cluster, job, "paused", "narrow/1")
    cluster.cli("cancel", job)
    assert explain(cluster, job, "after/0")["state"] == "cancelled"
    assert "has no task fetch/3" in cluster.cli("explain", job, "fetch/3", code=2).err
    assert "write step/index" in cluster.cli("explain", job, "3", code=2).err


def test_a_status_says_when_a_job_waits_for_its_delay_or_a_key(cluster):
    assert cluster.status(cluster.detach("run", "--delay", "1h", "--", "true"))["reason"].endswith("a delay of 1h")
    paced = cluster.detach("map", "--range", "1..2", "--key", "k", "--key-rate", "1/h", "--", "true")
    assert "limit or rate" in until(lambda: cluster.count(paced, "succeeded") and cluster.status(paced)["reason"])


def test_explain_counts_higher_priorities_and_compares_the_workers(empty):
    empty.worker("near", slots=1)
    empty.worker("far", slots=1, rtt_ms=300)
    first = empty.detach("run", "--", *GATED)
    until(lambda: empty.count(first, "running"))
    second = empty.detach("run", "--", *GATED)
    until(lambda: empty.count(second, "running"))
    for job, standings in [(first, {"near": "chosen", "far": "free"}), (second, {"near": "busy", "far": "chosen"})]:
        (placement,) = explain(empty, job)["placements"]
        assert {one["worker"]: one["standing"] for one in placement["candidates"]} == standings
        for one in placement["candidates"]:
            assert abs(one["wait_ms"] + one["travel_ms"] + one["run_ms"] - one["finish_ms"]) < 0.01
            assert one["worker"] == "near" or one["travel_ms"] >= 300

    low = empty.detach("run", "--", "true")
    high = empty.detach("map", "--range", "1..5", "--priority", 9, "--", "true")
    assert reason(empty, low, "higher_priority").startswith(f"behind 5 tasks of higher priority, first job {high} at 9")
    assert "(2 workers, 2 slots)" in reason(empty, low, "busy")
    (empty.folder / "go").touch()
    empty.cli("wait", second)
    assert re.search(r"attempt 1 succeeded on far\n.*\n  far +chosen ", empty.cli("explain", second).out, re.DOTALL)


class Stream:
    """A reader of /v1/events that reads only when it is asked to."""

    def __init__(self, cluster, query="", headers=None, role="viewer"):
        self.connection = http.client.HTTPConnection("127.0.0.1", cluster.port, timeout=PATIENCE)
        self.connection.connect()
        self.connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 17)
        headers = {"Authorization": f"Bearer {cluster.token(role)}"} | (headers or {})
        self.connection.request("GET", f"/v1/events?{query}", headers=headers)
        self.response = self.connection.getresponse()
        assert self.response.getheader("content-type") == "text/event-stream"

    def __iter__(self):
        return (json.loads(line[6:]) for line in self.response if line.startswith(b"data: "))

    def through(self, kind):
        events = []
        for event in self:
            events.append(event)
            if event["type"] == kind:
                return events
        raise AssertionError(f"the stream ended with no {kind}")


def kinds(events):
    return [event["type"] for event in events]


def test_events_come_in_order_and_resume_where_they_stopped(empty):
    plain, detailed = Stream(empty), Stream(empty, "tasks=true")
    worker = empty.worker("one")
    script = 'dorami checkpoint save x; [ "$DORAMI_ATTEMPT" = 2 ]'
    empty.cli("run", "--retries", 1, "--backoff", "10ms", "--", "sh", "-c", script)
    worker.kill()
    around = ["worker_joined", "job_submitted", "job_succeeded", "worker_away", "worker_lost"]
    assert kinds(plain.through("worker_lost")) == around
    events = detailed.through("worker_lost")
    attempt = ["task_started", "task_checkpointed"]
    assert kinds(events) == [*around[:2], *attempt, "task_set_back", *attempt, "task_succeeded", *around[2:]]
    assert [events[4][key] for key in ("step", "index", "attempt", "worker")] == ["main", 0, 1, "one"]

    detailed.connection.close()
    assert list(Stream(empty, "tasks=true&follow=false", {"Last-Event-ID": events[3]["id"]})) == events[4:]
    assert list(Stream(empty, f"follow=false&last=5&job={events[1]['job']}")) == [events[1], events[-3]]
    printed = empty.cli("events", "--no-follow", "--json", "--after", events[-3]["id"]).out
    assert [json.loads(line) for line in printed.splitlines()] == events[-2:]
    assert "is not the id of an event" in empty.cli("events", "--after", "yesterday", code=2).err


def test_tasks_make_events_only_for_a_reader_and_a_rotated_token_ends_a_stream(cluster):
    cluster.cli("map", "--range", "1..20", "--", "true")
    submitted, ended = Stream(cluster, "follow=false&last=2")
    assert [int(event["id"].split("-")[1]) for event in (submitted, ended)] == [2, 3]
    late = Stream(cluster, f"tasks=true&after={submitted['id']}")
    assert kinds(late.through("job_succeeded")) == ["gap", "job_succeeded"]
    cluster.cli("token", "rotate", "viewer", "--overlap", "0s")
    cluster.cli("run", "--", "true")
    assert list(late) == []


@pytest.mark.skipif(IS_SANITIZED, reason="the job would outlast the time for which a stalled reader is kept")
def test_a_reader_that_stalls_holds_nothing_up_and_is_told_of_its_gap(cluster):
    stalled = Stream(cluster, "tasks=true")
    tasks = 90_000
    cluster.cli("wait", submit(cluster, steps={"main": HANDLER | {"range": {"from": 1, "to": tasks}}}))
    events = stalled.through("job_succeeded")
    assert events[0]["type"] == "job_submitted" and len(events) < 2 * tasks
    for before, after in itertools.pairwise(events):
        step = int(after["id"].split("-")[1]) - int(before["id"].split("-")[1])
        assert step == (0 if after["type"] == "gap" else 1) or (before["type"] == "gap" and step > 1)


def test_the_command_follows_events_across_a_restart(empty):
    follower = empty.spawn("events", "--json")
    first = empty.detach("run", "--", "true")
    assert json.loads(follower.stdout.readline())["job"] == first
    empty.restart()
    empty.cli("cancel", first)
    gap, cancelled = (json.loads(follower.stdout.readline()) for _ in range(2))
    assert (gap["type"], cancelled["type"]) == ("gap", "job_cancelled") and "restarted" in gap["detail"]


def test_a_trace_has_every_attempt_on_rows_that_never_overlap(cluster):
    flaky = {"run": ["sh", "-c", "dorami checkpoint save x; sleep 0.05; exit 1"], "retries": 1, "backoff": "10ms"}
    many = HANDLER | {"range": {"from": 1, "to": 9000}, "needs": ["flaky"], "when": "always"}
    job = submit(cluster, name='a "job"', steps={"flaky": flaky, "many": many})
    cluster.cli("wait", job, code=1)
    assert "9002 attempts" in cluster.cli("trace", job).err
    text = (cluster.folder / f"{job}.trace.json").read_text()
    assert cluster.cli("trace", job, "-o", "-").out == text
    events = json.loads(text)["traceEvents"]
    slices = [event for event in events if event["ph"] == "X"]
    runs = {name: [one for one in slices if one["cat"] == name] for name in ("succeeded", "set_back", "failed", "job")}
    assert sorted(one["args"]["index"] for one in runs["succeeded"]) == list(range(9000))
    (first,), (second,), (whole,) = runs["set_back"], runs["failed"], runs["job"]
    assert second["name"] == "flaky (resumed) (failed)" and second["dur"] >= 50_000
    assert first["ts"] + first["dur"] <= second["ts"] < min(one["ts"] for one in runs["succeeded"]) < whole["dur"]
    rows = collections.defaultdict(list)
    for one in slices:
        rows[one["pid"], one["tid"]].append((one["ts"], one["ts"] + one["dur"]))
    assert all(left[1] <= right[0] for row in rows.values() for left, right in itertools.pairwise(sorted(row)))
    assert set(rows) == {(event["pid"], event["tid"]) for event in events if event["name"] == "thread_name"}
    assert "can't open" in cluster.cli("trace", job, "-o", "missing/trace.json", code=2).err

    steps = cluster.api("GET", f"/v1/jobs/{job}/steps")["items"]
    counts = [(step["needs"], step["tasks"]["succeeded"], step["tasks"]["failed"]) for step in steps]
    assert counts == [([], 0, 1), (["flaky"], 9000, 0)]


def test_a_traceparent_reaches_commands_and_warm_handlers(empty):
    empty.worker("one", slots=1)
    show = ["--", "sh", "-c", 'echo "$TRACEPARENT $TRACESTATE"']
    assert empty.cli("run", *show, env={"TRACEPARENT": PARENT, "TRACESTATE": "a=b"}).out == f"{PARENT} a=b\n"
    assert empty.cli("run", "--env", "TRACEPARENT=own", *show, env={"TRACEPARENT": PARENT}).out == "own \n"
    assert empty.cli("run", *show, env={"TRACEPARENT": f"01{PARENT[2:]}-more"}).out == f"{PARENT} \n"
    for malformed in [
        "x",
        PARENT.upper(),
        PARENT + "-more",
        "ff" + PARENT[2:],
        f"00-{'0' * 32}{PARENT[35:]}",
        "a\r\nb: c",
    ]:
        assert empty.cli("run", *show, env={"TRACEPARENT": malformed, "TRACESTATE": "a=b"}).out == " \n"

    parents = [PARENT, PARENT.replace("4bf9", "1111")]
    answers = [
        empty.api("POST", "/v1/jobs?wait=true", {"steps": {"main": HANDLER}}, headers={"traceparent": parent})
        for parent in parents
    ]
    outputs = [answer["results"][0]["output"] for answer in answers]
    assert outputs == [[outputs[0][0], None, parent] for parent in parents]


def test_tables_show_markup_and_escapes_as_text(empty):
    text, shown = "<b>\x1b]0;title\x07\x9b2J\n", r"<b>\x1b]0;title\x07\xc2\x9b2J\n"
    empty.worker("one", "--name", text, "--region", text, "--label", f"note={text}", wait=False)
    steps = {
        "runs": {"run": GATED, "inputs": [text, text], "key": "{}", "key_limit": 1},
        "fails": {"run": [text]},
        "waits": {"run": ["true"], "region": text + "!"},
    }
    job = submit(empty, name=text, steps=steps)
    until(lambda: empty.count(job, "running") == 1 and empty.count(job, "failed") == 1)
    listings = [["workers"], ["jobs"], ["status", job], ["events", "--no-follow"], ["explain", job]]
    for words in [*listings, ["explain", job, "runs/0"], ["explain", job, "runs/1"], ["explain", job, "fails/0"]]:
        reader, terminal = pty.openpty()
        assert empty.spawn(*words, stdout=terminal, stderr=terminal).wait(PATIENCE) == 0
        os.write(terminal, b"THE END")
        seen = b""
        while not seen.endswith(b"THE END"):
            seen += os.read(reader, 1 << 16)
        os.close(reader)
        os.close(terminal)
        assert shown in seen.decode() and not set("\x1b\x07\x9b") & set(seen.decode()), words


def test_a_ticket_gives_its_own_token_once(empty):
    def redeem(ticket):
        return empty.http("POST", "/v1/tickets/redeem", ticket)

    old = empty.token("viewer")
    empty.cli("token", "rotate", "viewer")
    ticket = empty.http("POST", "/v1/tickets", token=old)[1]
    assert json.loads(redeem(ticket)[1]) == {"role": "viewer", "token": old}
    assert [redeem(body)[0] for body in (ticket, b'{"ticket": ""}', b"{}", b"{", b"[")] == [401, 401, 401, 400, 400]
    assert [empty.http("POST", "/v1/tickets", token=token)[0] for token in (None, empty.token("worker"))] == [401, 403]


def test_the_relay_adds_no_token_and_moves_on_past_a_dead_url_and_a_stranger(empty):
    def get(target, token=None):
        connection = http.client.HTTPConnection(address, timeout=PATIENCE)
        try:
            connection.request("GET", target, headers={"Authorization": f"Bearer {token}"} if token else {})
            return connection.getresponse().status
        except ConnectionError:
            return None

    (empty.folder / "other").mkdir()
    with Cluster(empty.folder / "other") as stranger:
        proxy = Proxy(empty.port, 1)
        empty.others.append(proxy.process)
        urls = f"https://127.0.0.1:{proxy.port},{stranger.start().url},{empty.url}"
        relay = empty.spawn("ui", "--no-browser", "--url", urls)
        address = urllib.parse.urlsplit(relay.stdout.readline().decode()).netloc
        assert [get("/"), get("/v1/jobs"), get("/v1/jobs", empty.token("viewer"))] == [200, 401, 200]
        proxy.process.kill()
        proxy.process.wait()
        assert [get("/v1/jobs", empty.token("viewer")) for _ in range(3)] == [None, None, 200]
    relay.terminate()
    assert relay.wait(PATIENCE) == 0
