"""Records, job files, schedules and collected files, through the command line."""

import json
import subprocess

from harness import PATIENCE, until
from postgres import Postgres

ECHO_HANDLER = """
import json, sys
print(json.dumps({"ready": 1}), flush=True)
for line in sys.stdin:
    task = json.loads(line)
    reply = {"error": "refused"} if task["input"] == "bad" else {"output": task["input"]}
    print(json.dumps({"id": task["id"]} | reply), flush=True)
"""


def write(cluster, name, content):
    path = cluster.folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def test_a_spreadsheets_csv_gives_the_tasks_of_a_clean_one(cluster):
    write(cluster, "clean.csv", 'name,city\nZoë,"a;b"\n$(x),\n')
    write(cluster, "saved.csv", 'Staff;\r\n;\r\nName;City\r\nZoë;"a;b"\r\n;\r\n$(x);\r\n'.encode("cp1252"))
    command = ["-k", "--", "printf", "%s|%s\n", "{name}", "{city}"]
    assert cluster.cli("map", "--csv", "clean.csv", *command).out == "Zoë|a;b\n$(x)|\n"
    assert cluster.cli("map", "--csv", "saved.csv", "--encoding", "cp1252", *command).out == "Zoë|a;b\n$(x)|\n"
    assert "saved.csv, line 4" in cluster.cli("map", "--csv", "saved.csv", *command, code=2).err
    assert len(cluster.api("GET", "/v1/jobs")["items"]) == 2


def test_a_bad_row_after_the_first_uploaded_part_leaves_no_job(empty):
    rows = "id,text\n" + "".join(f"{n},{'x' * 100}\n" for n in range(40_000)) + "ragged\n"
    refusal = empty.cli("map", "--csv", "-", "--", "echo", "{id}", stdin=rows.encode(), code=2).err
    assert "standard input, line 40002: has 1 cell" in refusal
    assert empty.api("GET", "/v1/jobs")["items"] == []


def test_a_job_file_takes_records_from_files_beside_it(cluster):
    write(cluster, "job/users.csv", "id\n7\n8\n")
    write(cluster, "job/orders.jsonl", '{"order": {"total": 1.50}}\n')
    steps = """
steps:
  users: {csv: users.csv, run: [echo, "{id}"]}
  listed: {inputs: [x], run: [echo]}
  orders: {jsonl: orders.jsonl, run: [echo, "{order.total}"], needs: users}
  alert: {run: [echo, alert], needs: orders, when: failed}
"""
    write(cluster, "job/job.yaml", steps)
    assert cluster.cli("validate", "job/job.yaml").out == "job/job.yaml: 4 steps, 5 tasks\n"
    assert cluster.cli("submit", "job/job.yaml", "-k").out == "7\n8\nx\n1.50\n"
    assert "4 succeeded, 1 skipped" in cluster.cli("status", "last").out


def test_validate_names_each_bad_file_and_needs_no_coordinator(bare):
    bare.url = "https://127.0.0.1:1"
    write(bare, "good.yaml", "steps: {a: {run: [x]}}")
    write(bare, "typo.yaml", "steps:\n  a:\n    run: [x]\n    retrys: 1\n")
    write(bare, "rows.yaml", 'steps: {a: {run: [x, "{email}"], csv: rows.csv}}')
    write(bare, "rows.csv", "name,emial\n")
    done = bare.cli("validate", "typo.yaml", "good.yaml", "rows.yaml", code=2)
    assert done.out == "good.yaml: 1 step, 1 task\n"
    assert "typo.yaml:4: steps.a.retrys: unknown field; did you mean 'retries'?" in done.err
    assert "rows.csv, line 1: the header has no column 'email'; did you mean 'emial'?" in done.err
    assert "needs" in json.loads(bare.cli("schema").out)["definitions"]["step"]["properties"]


def test_a_handlers_outputs_are_json_lines(cluster):
    write(cluster, "echo.py", ECHO_HANDLER)
    handler = ["--handler", "--file", "echo.py", "-k", "--", "/usr/bin/python3", "echo.py"]
    values = [{"a": [1, None]}, "two\nlines", None, "", "x" * 100_000]
    records = "".join(json.dumps(value) + "\n" for value in values)
    assert cluster.cli("map", "--jsonl", "-", *handler, stdin=records.encode()).out == records
    assert cluster.cli("results", "last").out == records
    assert [json.loads(line)["output"] for line in cluster.cli("results", "last", "--json").out.splitlines()] == values

    done = cluster.cli("map", *handler, stdin=b"1\nbad\n[2]\n", code=1)
    assert done.out == '"1"\n"[2]"\n'
    assert "task main/1 (bad) failed" in done.err


def test_duplicates_are_counted_and_key_limits_change_while_a_job_runs(cluster):
    limits = ["--dedup", "{}", "--key", "{host}", "--key-rate", "1/h"]
    job = cluster.detach("map", *limits, "--", "echo", stdin=b"http://a/1\nhttp://a/2\nhttp://a/1\nhttp://b/1\n")
    until(lambda: cluster.count(job, "succeeded") == 2, "one task of each host")
    assert "1 waiting, 2 succeeded, 1 duplicate\n" in cluster.cli("status", job).out
    assert cluster.cli("jobs").out.split()[3:6] == ["FAILED", "DUPLICATES", "RUNNING"]
    cluster.cli("set", job, "--key-rate", "0", "--key-limit", "2")
    cluster.cli("wait", job)
    assert "must be a rate" in cluster.cli("set", job, "--key-rate", "fast", code=2).err


def test_logs_finds_a_task_whose_index_follows_duplicates(cluster):
    cluster.cli("map", "--dedup", "{}", "--shell", "--", "echo {} >&2", stdin=b"a\na\na\nb\n")
    assert [cluster.cli("logs", "last", task).out for task in ("3", "main/3")] == ["b\n", "b\n"]
    assert "no task 4" in cluster.cli("logs", "last", "4", code=2).err


def test_up_refuses_a_user_that_tasks_cannot_have_before_it_starts(bare):
    bare.url = "https://127.0.0.1:1"
    done = bare.cli("up", "--data", bare.data, "--listen", "127.0.0.1:0", "--run-as", "no-such-user", code=2)
    assert (done.out, done.err) == ("", "dorami: --run-as: there is no user no-such-user\n")
    assert not bare.data.exists()


def test_up_gives_no_welcome_and_stops_if_its_worker_cannot_start(bare):
    up = bare.serve("up", "up", "--data", bare.data, "--listen", ":0", "--trace", bare.folder / "missing/trace")
    until(lambda: "missing/trace" in up.log.read_text(), "the worker's error")
    assert "Dorami is up" not in up.log.read_text()
    assert up.exit_code() != 0
    assert "Dorami is up" not in up.log.read_text()


def test_up_gives_its_welcome_once_its_worker_has_started(bare):
    up = bare.serve("up", "up", "--data", bare.data, "--listen", ":0", "--slots", 3)
    until(lambda: "Dorami is up" in up.log.read_text(), "the welcome")
    assert "has 3 slots" in up.log.read_text().partition("Dorami is up")[0]


def test_up_gives_its_welcome_as_a_standby_too(bare):
    with Postgres() as postgres:
        store = ["--store", postgres.url(postgres.new_database())]
        bare.start(*store)
        until(lambda: bare.http("GET", "/readyz")[0] == 200, "the leader")
        up = bare.serve("up", "up", "--data", bare.folder / "standby", "--listen", ":0", *store)
        until(lambda: "Dorami is up" in up.log.read_text(), "the welcome")
        assert bare.workers() == {}


def test_following_an_index_shows_that_task_of_every_step(cluster):
    wait = 'until [ -e "$SCRATCH/go" ]; do sleep 0.02; done'
    steps = {
        "first": {"run": ["sh", "-c", "echo first >&2"]},
        "second": {"run": ["sh", "-c", f"{wait}; echo second >&2"], "needs": ["first"]},
    }
    job = cluster.api("POST", "/v1/jobs", {"steps": steps}, 201)["id"]
    assert cluster.cli("logs", "-f", job, "first/0").out == "first\n"
    follower = cluster.spawn("logs", "-f", job, 0, bufsize=0)
    assert follower.stdout.readline() == b"first\n"
    (cluster.folder / "go").touch()
    assert (follower.communicate(timeout=PATIENCE)[0], follower.returncode) == (b"second\n", 0)

    alone = cluster.detach("map", "--", "sh", "-c", 'echo "$1" >&2; sleep "$1"', "sh", "{}", stdin=b"0\n600")
    assert cluster.cli("logs", "-f", alone, 0).out == "0\n"


def test_a_job_file_cannot_carry_the_bytes_of_files(empty):
    write(empty, "job.yaml", "files_base64: YWJj\nsteps: {a: {run: [cat]}}")
    assert "files_base64: unknown field" in empty.cli("submit", "job.yaml", code=2).err


def test_schedules_are_made_steered_and_removed(cluster):
    job = 'schedule: {cron: "30 2 29 2 *", tz: Europe/Berlin}\nsteps: {a: {run: [echo, "{n}"], csv: rows.csv}}'
    write(cluster, "night ly.yaml", job)
    for row in ("old", "new"):
        write(cluster, "rows.csv", f"n\n{row}\n")
        assert cluster.cli("submit", "night ly.yaml").out.startswith("schedule night ly runs next at ")
    assert "--name" in cluster.cli("run", "--cron", "0 0 29 2 *", "--", "true", code=125).err
    cluster.cli("run", "--cron", "0 0 29 2 *", "--name", "leap", "--", "true")
    assert cluster.api("GET", "/v1/jobs")["items"] == []

    assert cluster.cli("schedules", "pause", "leap").out == "schedule leap is paused\n"
    listed = [json.loads(line) for line in cluster.cli("schedules", "--json").out.splitlines()]
    assert [(one["name"], one["paused"]) for one in listed] == [("leap", True), ("night ly", False)]
    assert "runs next" in cluster.cli("schedules", "resume", "leap").out

    triggered = cluster.cli("schedules", "trigger", "night ly").out.strip()
    cluster.cli("wait", "last")
    assert cluster.cli("results", triggered).out == "new\n"
    cluster.cli("schedules", "rm", "leap", "night ly")
    assert len(cluster.cli("schedules").out.splitlines()) == 1
    cluster.cli("schedules", "rm", "leap", code=2)


def test_collected_files_are_downloaded_and_stay_in_their_folder(cluster):
    make = "mkdir -p out; seq {} $(({} == 5 ? 1000000 : 1000)) > out/{}.txt"
    cluster.cli("map", "--range", "1..20", "--collect", "out/{}.txt", "--shell", "--", make)
    assert "wrote 20 files" in cluster.cli("download", "last", "got").err
    for first in range(1, 21):
        expected = "".join(f"{n}\n" for n in range(first, 1_000_001 if first == 5 else 1001))
        assert (cluster.folder / f"got/out/{first}.txt").read_text() == expected

    (cluster.folder / "elsewhere").mkdir()
    (cluster.folder / "linked").mkdir()
    (cluster.folder / "linked/out").symlink_to(cluster.folder / "elsewhere")
    assert "is a link" in cluster.cli("download", "last", "linked", code=1).err
    assert list((cluster.folder / "elsewhere").iterdir()) == []


def test_bash_completes_two_word_commands_and_new_options(bare):
    bare.url = "https://127.0.0.1:1"
    script = bare.cli("completion", "bash").out

    def offers(*words):
        ask = 'COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _dorami; echo "${COMPREPLY[@]}"'
        return subprocess.check_output(["bash", "-c", script + ask, "bash", "dorami", *words], text=True).split()

    assert offers("schedules", "") == ["pause", "resume", "trigger", "rm"]
    assert offers("schedules", "--j") == ["--json"]
    assert offers("schedules", "rm", "--j") == []
    assert offers("map", "--key-") == ["--key-limit", "--key-rate"]
