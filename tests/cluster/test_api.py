"""The HTTP API, its tokens, and what it does with bad input."""

import base64
import concurrent.futures
import hashlib
import json
import os
import socket
import ssl
import subprocess

import pytest

from harness import PATIENCE, until

SMALLEST = {"steps": {"main": {"run": ["true"]}}}
OF_A_JOB = ["", "/results", "/feed", "/steps", "/attempts", "/explain"]
OF_A_JOB += [f"/tasks/main/0/{stream}" for stream in ["output", "log", "files"]]
READS = [f"/v1/{rest}" for rest in ["jobs", "workers", "schedules", "schedules/s", "activity", "openapi.json"]]
READS += ["/v1/events?follow=false", *[f"/v1/jobs/1{rest}" for rest in OF_A_JOB]]
# Each route, and who may call it beside the admin.
ROUTES = [("GET", path, {"viewer"}) for path in READS] + [
    ("POST", "/v1/tickets", {"viewer"}),
    ("GET", "/metrics", {"viewer", "metrics"}),
    ("GET", "/v1/link/1", {"worker"}),
    ("GET", "/v1/backup", set()),
    ("GET", "/v1/jobs/1/setup", set()),
    ("GET", "/v1/jobs/1/bundle", set()),
    ("POST", "/v1/jobs", set()),
    ("PATCH", "/v1/jobs/1", set()),
    ("DELETE", "/v1/jobs/1", set()),
    *[("POST", f"/v1/jobs/1/{verb}", set()) for verb in ["cancel", "pause", "resume", "retry"]],
    ("PUT", "/v1/schedules/s", set()),
    ("DELETE", "/v1/schedules/s", set()),
    *[("POST", f"/v1/schedules/s/{verb}", set()) for verb in ["pause", "resume", "trigger"]],
    ("POST", "/v1/uploads", set()),
    ("PUT", "/v1/uploads/1/inputs/0", set()),
    ("PUT", "/v1/uploads/1/files/0", set()),
    ("POST", "/v1/workers/w/drain", set()),
    ("POST", "/v1/tokens/nobody/rotate", set()),
]


def test_every_route_refuses_no_token_a_wrong_one_and_a_low_one(empty):
    admin = empty.token("admin")
    wrong = [
        None,
        "x",
        admin[:-1] + ("0" if admin[-1] != "0" else "1"),
        empty.token("viewer").replace("viewer", "admin"),
    ]
    for method, path, allowed in ROUTES:
        for token in wrong:
            assert empty.http(method, path, token=token)[0] == 401, (method, path)
        for role in ["admin", "worker", "viewer", "metrics"]:
            status = empty.http(method, path, token=empty.token(role))[0]
            assert status != 401 and (status != 403) == (role in allowed | {"admin"}), (method, path, role)
    assert [empty.http("GET", path)[0] for path in ["/healthz", "/readyz", "/other"]] == [200, 200, 401]
    assert {(empty.data / f"{role}.token").stat().st_mode & 0o777 for role in ["admin", "worker"]} == {0o600}


def test_nobody_trusts_a_coordinator_that_the_token_does_not_vouch_for(empty, tmp_path):
    empty.cli("init", "--data", tmp_path / "other")
    worker = empty.serve("w", "worker", "--join", empty.url, "--token-file", tmp_path / "other/worker.token")
    assert worker.exit_code() == 3
    assert "vouch" in worker.log.read_text()
    assert "vouch" in empty.cli("jobs", "--token-file", tmp_path / "other/admin.token", code=3).err
    assert empty.workers() == {}


def test_a_second_worker_of_one_name_is_refused(cluster):
    args = ["--join", cluster.url, "--token-file", cluster.data / "worker.token", "--name", "one"]
    twin = cluster.serve("twin", "worker", *args, "--data", cluster.folder / "twin")
    assert twin.exit_code() != 0
    assert "already connected" in twin.log.read_text()
    cluster.cli("run", "--", "true")


def test_a_rotated_token_works_for_its_overlap_and_no_longer(cluster):
    old = cluster.token("viewer")
    cluster.cli("token", "rotate", "viewer")
    assert cluster.token("viewer") != old
    cluster.restart()
    assert cluster.http("GET", "/v1/jobs", token=old)[0] == 200
    cluster.cli("token", "rotate", "viewer", "--overlap", "0s")
    assert cluster.http("GET", "/v1/jobs", token=old)[0] == 401
    until(lambda: cluster.workers().get("one", {}).get("rtt_ms"), "the worker to be back after the restart")
    # The worker reads its token file again when its link is closed.
    cluster.cli("token", "rotate", "worker", "--overlap", "0s")
    assert "token has expired" in cluster.coordinator.log.read_text()
    cluster.cli("run", "--", "true")


def test_rotations_at_the_same_time_undo_none_of_each_other(empty):
    def rotate(role):
        return empty.api("POST", f"/v1/tokens/{role}/rotate?overlap=1h")["token"]

    with concurrent.futures.ThreadPoolExecutor(8) as threads:
        tokens = list(threads.map(rotate, ["viewer", "metrics"] * 100))
    empty.restart()
    assert len(set(tokens)) == 200
    assert [token for token in tokens if empty.http("GET", "/metrics", token=token)[0] != 200] == []


def test_a_rotation_takes_effect_although_its_file_cannot_be_written(cluster):
    file = cluster.data / "worker.token"
    file.unlink()
    file.mkdir()
    token = cluster.cli("token", "rotate", "worker", "--overlap", "0s").out
    log = cluster.coordinator.log.read_text()
    assert "token has expired" in log and f"can't write {file}" in log
    file.rmdir()
    cluster.restart()
    assert file.read_text() == token


def test_curl_submits_and_waits_over_tls(cluster):
    job = {"steps": {"main": {"run": ["printf", "{}"], "inputs": ["a", "\\377"]}}}
    command = ["curl", "-fsS", "--noproxy", "*", "--cacert", cluster.data / "ca.pem", "-d", json.dumps(job)]
    command += ["-H", f"Authorization: Bearer {cluster.token('admin')}", f"{cluster.url}/v1/jobs?wait=true"]
    reply = json.loads(subprocess.run(command, capture_output=True, check=True, timeout=PATIENCE).stdout)
    assert (reply["state"], reply["results"][0]["output"], reply["next"]) == ("succeeded", "a", None)
    assert base64.b64decode(reply["results"][1]["output_base64"]) == b"\xff"


def test_an_idempotency_key_makes_one_job_across_a_restart(empty):
    key = {"Idempotency-Key": "k"}
    job = empty.api("POST", "/v1/jobs", SMALLEST, 201, key)
    empty.restart()
    assert empty.api("POST", "/v1/jobs", SMALLEST, 201, key) == job
    empty.api("POST", "/v1/jobs", SMALLEST | {"name": "other"}, 409, key)
    assert len(empty.api("GET", "/v1/jobs")["items"]) == 1


def test_an_upload_must_match_its_job(empty):
    upload = empty.api("POST", "/v1/uploads", status=201)["id"]
    job = {"upload": upload, "steps": {"main": {"run": ["echo"], "inputs": {"uploaded": 3}}}}
    empty.api("PUT", f"/v1/uploads/{upload}/inputs/2", b"c\0", 204)
    assert "gap" in empty.api("POST", "/v1/jobs", job, 400)["detail"]
    empty.api("PUT", f"/v1/uploads/{upload}/inputs/0", b"a\0b", 400)
    empty.api("PUT", f"/v1/uploads/{upload}/inputs/0", b"a\0b\0", 204)
    assert empty.api("POST", "/v1/jobs", job, 201)["id"] == upload
    empty.api("PUT", f"/v1/uploads/{upload}/inputs/0", b"x\0y\0", 404)


def carrying(content):
    """A job that prints the one file that its request carries."""
    file = {"path": "data", "size": len(content), "sha256": hashlib.sha256(content).hexdigest()}
    steps = {"main": {"run": ["cat", "data"]}}
    return {"files": [file], "files_base64": base64.b64encode(content).decode(), "steps": steps}


@pytest.mark.parametrize("size", [1, 256 << 10])
def test_files_in_a_request_are_durable_with_their_one_job(empty, size):
    content, key = os.urandom(size), {"Idempotency-Key": "k"}
    job = empty.api("POST", "/v1/jobs", carrying(content), 201, key)["id"]
    empty.restart()
    assert empty.api("POST", "/v1/jobs", carrying(content), 201, key)["id"] == job
    empty.api("POST", "/v1/jobs", carrying(b"other"), 409, key)
    empty.worker("one")
    empty.cli("wait", job)
    assert empty.cli("results", job).stdout == content


def test_files_in_a_request_serve_each_run_of_a_schedule(cluster):
    for content in [b"old", b"old", b"new"]:
        cluster.api("PUT", "/v1/schedules/s", carrying(content) | {"name": "s", "schedule": {"cron": "0 0 29 2 *"}})
        job = cluster.api("POST", "/v1/schedules/s/trigger", status=201)["id"]
        cluster.cli("wait", job)
        assert cluster.cli("results", job).stdout == content


def test_files_in_a_request_go_with_uploaded_inputs_and_not_with_uploaded_files(cluster):
    def upload(kind, part):
        id = cluster.api("POST", "/v1/uploads", status=201)["id"]
        cluster.api("PUT", f"/v1/uploads/{id}/{kind}/0", part, 204)
        return {"upload": id}

    job = carrying(b"abc")
    for change, status, says in [
        (upload("files", b"abc"), 400, "holds files too"),
        ({"files_base64": "YWI="}, 400, "holds 2 bytes"),
        ({"files": []}, 400, "add up to 0"),
        ({"files_base64": "abc"}, 400, "must be base64"),
        (carrying(bytes((256 << 10) + 1)), 413, "in an upload"),
    ]:
        problem = cluster.api("POST", "/v1/jobs", job | change, status)
        assert problem["field"] == "files_base64" and says in problem["detail"]
    assert cluster.api("GET", "/v1/jobs")["items"] == []
    job |= upload("inputs", b"data\0") | {"steps": {"main": {"run": ["cat"], "inputs": {"uploaded": 1}}}}
    assert cluster.api("POST", "/v1/jobs?wait=true", job)["results"][0]["output"] == "abc"


def test_bad_requests_name_their_cause_and_the_cluster_goes_on(cluster):
    for body, field in [
        ({"steps": {"main": {}}}, "steps.main"),
        ({"steps": {"main": {"run": ["true"], "retrys": 1}}}, "steps.main.retrys"),
        ({"steps": {"main": {"run": ["true"], "timeout": "soon"}}}, "steps.main.timeout"),
    ]:
        assert cluster.api("POST", "/v1/jobs", body, 400)["field"] == field
    for body in ['{"steps": ', "", "[" * 100_000, b"\xff\xfe"]:
        assert cluster.http("POST", "/v1/jobs", body, cluster.token("admin"))[0] in (400, 413)
    assert cluster.api("GET", "/v1/jobs?limt=1", status=400)["field"] == "limt"
    cluster.api("POST", "/v1/jobs", None, 413, {"Content-Length": str(2**30)})
    cluster.api("PUT", "/v1/jobs", status=405)
    for args in [["run"], ["run", "--retrys", 1, "--", "true"]]:
        assert cluster.cli(*args, code=125).err
    assert "--shell" in cluster.cli("map", "--", "sh", "-c", "echo {}", stdin=b"a", code=2).err
    cluster.cli("run", "--", "true")


@pytest.mark.parametrize(
    "frame, complaint",
    [
        (b"\x82\x83\0\0\0\0\x00\x0b\x7f", "truncated"),
        (b"\x82\xff" + (2**33).to_bytes(8, "big") + b"\0\0\0\0", "frame"),
    ],
)
def test_a_bad_frame_closes_only_its_link(cluster, frame, complaint):
    context = ssl.create_default_context(cafile=cluster.data / "ca.pem")
    with context.wrap_socket(
        socket.create_connection(("127.0.0.1", cluster.port), PATIENCE), server_hostname="localhost"
    ) as link:
        link.sendall(
            f"GET /v1/link/1 HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {cluster.token('worker')}\r\n"
            "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
            f"Sec-WebSocket-Key: {base64.b64encode(os.urandom(16)).decode()}\r\n\r\n".encode()
        )
        assert b" 101 " in link.recv(4096)
        link.sendall(frame)
        until(lambda: complaint in cluster.coordinator.log.read_text(), "the coordinator to complain")
    assert cluster.workers()["one"]["state"] == "ready"
    cluster.cli("run", "--", "true")


def test_a_port_in_use_and_a_locked_folder_are_named(empty, tmp_path):
    clash = empty.serve("clash", "coordinator", "--data", tmp_path / "second", "--listen", f":{empty.port}")
    locked = empty.serve("locked", "coordinator", "--data", empty.data, "--listen", ":0")
    assert clash.exit_code() != 0 and str(empty.port) in clash.log.read_text()
    assert locked.exit_code() != 0 and f"{empty.data} is locked" in locked.log.read_text()
    assert (empty.data / "url").read_text().strip() == empty.url and empty.is_up()


def test_metrics_count_outcomes_and_forget_a_departed_worker(cluster):
    cluster.cli("map", "--range", "0..4", "--", "test", "{}", "-gt", "0", code=1)
    assert [cluster.metric(f'dorami_tasks_total{{state="{state}"}}') for state in ["succeeded", "failed"]] == [4, 1]
    rtt = 'dorami_worker_rtt_seconds{region="default",worker="one"}'
    assert cluster.metric(rtt) > 0
    cluster.one.kill()
    until(lambda: cluster.metric('dorami_workers{state="lost"}') == 1)
    assert [cluster.metric(series) for series in [rtt, rtt.replace("rtt_seconds", "slots")]] == [None, None]
