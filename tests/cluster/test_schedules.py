"""Schedules, on a coordinator whose calendar the tests set."""

import datetime
import hashlib
import sqlite3
import time

from harness import BUILD, until

SAY_DATE = {"main": {"run": ["echo", "{date}"]}}


def calendar_at(moment):
    """The environment of a process that starts at that time, in UTC."""
    shift = datetime.datetime.fromisoformat(moment + "+00:00").timestamp() - time.time()
    return {
        "LD_PRELOAD": str(BUILD / "libshifted_calendar.so"),
        "CALENDAR_SHIFT": str(int(shift // 1) + 1),
        "ASAN_OPTIONS": "verify_asan_link_order=0",
    }


def restart_at(cluster, moment):
    cluster.coordinator.env |= calendar_at(moment)
    cluster.restart()


def put(cluster, name, steps=SAY_DATE, status=200, **schedule):
    job = {"name": name, "schedule": {"cron": "0 0 29 2 *"} | schedule, "steps": steps}
    return cluster.api("PUT", f"/v1/schedules/{name}", job, status)


def trigger(cluster, name, **options):
    return cluster.api("POST", f"/v1/schedules/{name}/trigger", status=201, **options)["id"]


def jobs_of(cluster, name):
    return [job for job in cluster.pages("/v1/jobs") if job["name"] == name][::-1]


def outputs(cluster, job):
    assert cluster.api("GET", f"/v1/jobs/{job}?wait=60s")["state"] == "succeeded"
    return [result["output"].strip() for result in cluster.results(job)]


def dates_run(cluster, name, count):
    until(lambda: len(jobs_of(cluster, name)) >= count, f"{count} runs of {name}")
    return [outputs(cluster, job["id"])[0] for job in jobs_of(cluster, name)]


def test_a_schedule_fires_once_at_its_time_whatever_restarts(cluster):
    restart_at(cluster, "2037-03-28T12:00")
    made = put(cluster, "nightly", cron="30 2 * * *", tz="Europe/Berlin")
    # That night has no 02:30.
    assert made["next_at"].startswith("2037-03-29T01:00:00")
    restart_at(cluster, "2037-03-29T00:59:58")
    assert dates_run(cluster, "nightly", 1) == ["2037-03-29"]
    for moment in ("2037-03-29T00:59:59", "2037-03-29T01:00:01"):
        restart_at(cluster, moment)
    restart_at(cluster, "2037-03-30T00:30:20")
    assert dates_run(cluster, "nightly", 2) == ["2037-03-29", "2037-03-30"]
    status = cluster.api("GET", "/v1/schedules/nightly")
    assert (status["last_job"], status["last_at"][:16]) == (jobs_of(cluster, "nightly")[-1]["id"], "2037-03-30T00:30")


def test_missed_runs_are_made_up_for_in_turn_as_catch_up_says(cluster):
    restart_at(cluster, "2037-06-01T12:00")
    put(cluster, "patient", cron="@daily", tz="Asia/Tokyo", catch_up="3d")
    put(cluster, "hasty", cron="@daily")
    put(cluster, "paused", cron="@daily", catch_up="3d")
    assert cluster.api("POST", "/v1/schedules/paused/pause")["next_at"] is None
    for _ in range(3):
        restart_at(cluster, "2037-06-10T12:00")
    assert cluster.api("POST", "/v1/schedules/paused/resume")["next_at"].startswith("2037-06-11")
    assert dates_run(cluster, "patient", 3) == ["2037-06-08", "2037-06-09", "2037-06-10"]
    runs = jobs_of(cluster, "patient")
    assert runs[1]["ended_at"] <= runs[2]["submitted_at"]
    assert len(list(cluster.pages("/v1/jobs"))) == 3


def test_each_firing_makes_one_job_when_the_coordinator_is_killed_in_the_midst_of_them(empty):
    restart_at(empty, "2037-01-01T00:30")
    put(empty, "hourly", cron="@hourly", overlap="allow", catch_up="40d")
    for _ in range(8):
        restart_at(empty, "2037-02-10T00:30")
    until(lambda: (empty.api("GET", "/v1/schedules/hourly")["last_at"] or "").startswith("2037-02-10"), "the last")
    assert len(jobs_of(empty, "hourly")) == 40 * 24


def test_overlap_decides_what_a_firing_or_a_trigger_does_to_a_job_that_still_runs(empty):
    restart_at(empty, "2037-06-01T12:00")
    rules = ("allow", "queue", "replace", "skip")
    for rule in rules:
        put(empty, rule, cron="@daily", overlap=rule)
    first = {rule: trigger(empty, rule, headers={"Idempotency-Key": rule}) for rule in rules}
    assert trigger(empty, "skip", headers={"Idempotency-Key": "skip"}) == first["skip"]
    assert first["skip"] in empty.api("POST", "/v1/schedules/skip/trigger", status=409)["detail"]

    restart_at(empty, "2037-06-02T00:00:01")
    until(lambda: all(one["next_at"].startswith("2037-06-03") for one in empty.pages("/v1/schedules")))
    states = {rule: [job["state"] for job in jobs_of(empty, rule)] for rule in rules}
    assert list(states.values()) == [["running", "running"], ["running"], ["cancelled", "running"], ["running"]]

    restart_at(empty, "2037-06-02T18:00")
    empty.worker("one")
    assert dates_run(empty, "queue", 2) == ["2037-06-01", "2037-06-02"]
    assert dates_run(empty, "skip", 1) == ["2037-06-01"]


def stored_keys(cluster, first):
    with sqlite3.connect(f"file:{cluster.data}/store.db?mode=ro", uri=True) as store:
        return [key for (key,) in store.execute("SELECT key FROM records") if key[:1] in first]


def test_every_run_has_the_files_and_inputs_and_they_go_with_the_last_that_needs_them(empty):
    script = b'#!/bin/sh\nprintf %s "$1" | wc -c\n'
    upload = empty.api("POST", "/v1/uploads", status=201)["id"]
    empty.api("PUT", f"/v1/uploads/{upload}/files/0", script, 204)
    sizes = range(100_000, 100_050)
    for index, size in enumerate(sizes):
        empty.api("PUT", f"/v1/uploads/{upload}/inputs/{index}", b"x" * size + b"\0", 204)
    job = {
        "name": "sizes",
        "schedule": {"cron": "0 0 29 2 *", "overlap": "allow"},
        "upload": upload,
        "files": [
            {"path": "size", "size": len(script), "sha256": hashlib.sha256(script).hexdigest(), "executable": True}
        ],
        "steps": {"main": {"run": ["./size"], "inputs": {"uploaded": len(sizes)}}},
    }
    assert empty.api("POST", "/v1/jobs", job) == empty.api("POST", "/v1/jobs", job)
    first, second = trigger(empty, "sizes"), trigger(empty, "sizes")
    put(empty, "sizes", {"main": {"run": ["echo", "changed"]}}, overlap="allow")
    third = trigger(empty, "sizes")
    empty.api("DELETE", "/v1/schedules/sizes", status=204)
    empty.api("POST", f"/v1/jobs/{first}/cancel")
    empty.api("DELETE", f"/v1/jobs/{first}", status=204)
    until(lambda: not stored_keys(empty, [b"d"]), "what is not needed to be erased")

    empty.worker("one")
    assert outputs(empty, second) == [str(size) for size in sizes]
    assert outputs(empty, third) == ["changed"]
    for run in (second, third):
        empty.api("DELETE", f"/v1/jobs/{run}", status=204)
    until(lambda: not stored_keys(empty, [b"j", b"d", b"S"]), "the rest to be erased")


def test_schedules_are_listed_in_pages_and_bad_ones_are_refused(cluster):
    for name in "cab":
        put(cluster, name)
    page = cluster.api("GET", "/v1/schedules?limit=2")
    assert [one["name"] for one in page["items"]] == ["a", "b"]
    assert [one["name"] for one in cluster.api("GET", f"/v1/schedules?after={page['next']}")["items"]] == ["c"]

    assert put(cluster, "a", cron="61 * * * *", status=400)["field"] == "schedule.cron"
    assert put(cluster, "a", tz="Berlin", status=400)["field"] == "schedule.tz"
    job = {"name": "a", "steps": SAY_DATE}
    assert cluster.api("PUT", "/v1/schedules/a", job, 400)["field"] == "schedule"
    scheduled = job | {"schedule": {"cron": "@daily"}}
    assert cluster.api("PUT", "/v1/schedules/b", scheduled, 400)["field"] == "name"
    assert cluster.api("POST", "/v1/jobs?wait=true", scheduled, 400)["field"] == "wait"
    assert "no schedule named z" in cluster.api("POST", "/v1/schedules/z/trigger", status=404)["detail"]
    assert cluster.http("POST", "/v1/schedules/a/trigger", token=cluster.token("viewer"))[0] == 403
    assert {one["cron"] for one in cluster.pages("/v1/schedules")} == {"0 0 29 2 *"}

    ended = cluster.api("POST", "/v1/jobs?wait=true", job)
    assert ended["results"][0]["output"].strip() == ended["submitted_at"][:10]
