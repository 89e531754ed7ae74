"""The commands inside a task, and `dorami replay`."""

import json

from harness import lines, until


def test_tasks_spawn_tasks_up_to_a_depth(cluster):
    line = "echo {}; dorami spawn -- {}a; echo {}b | dorami spawn -"
    done = cluster.cli("map", "--max-depth", "2", "--shell", "--", line, stdin=b"-\n")
    assert sorted(done.out.split()) == ["-", "-a", "-aa", "-ab", "-b", "-ba", "-bb"]
    assert "dropped 8 spawns" in done.err
    assert "7 succeeded, 8 capped" in cluster.cli("status", "last").out


def test_run_prints_the_tasks_that_it_spawns_and_fails_with_them(cluster):
    script = 'echo "task $1"; [ -n "$1" ] || dorami spawn good bad; [ "$1" != bad ]'
    done = cluster.cli("run", "--", "sh", "-c", script, "sh", code=1)
    assert sorted(done.out.splitlines()) == ["task ", "task bad", "task good"]


def test_retry_after_spends_no_retry(cluster):
    script = '[ "$DORAMI_ATTEMPT" = 2 ] || { dorami retry-after 50ms; exit 1; }'
    cluster.cli("run", "--", "sh", "-c", script)
    assert "not a duration" in cluster.cli("retry-after", "soon", code=2).err


def test_a_failed_task_is_replayed_from_its_checkpoint_and_nothing_changes(cluster):
    (cluster.folder / "lib/empty").mkdir(parents=True)
    (cluster.folder / "lib/nothing").touch()
    (cluster.folder / "lib/work").write_text("""#!/bin/sh
echo "$1 $COLOUR $DORAMI_STEP/$DORAMI_TASK from:$(dorami checkpoint load)" $(dorami input first) $(ls lib)
dorami checkpoint save "$DORAMI_ATTEMPT"
dorami spawn more
exit 7
""")
    (cluster.folder / "lib/work").chmod(0o755)
    first = {"run": ["echo"], "inputs": ["a", "b"]}
    second = {"run": ["lib/work"], "inputs": ["x", "y"], "needs": ["first"], "env": {"COLOUR": "red"}}
    definition = {"files": ["lib"], "steps": {"first": first, "second": second}}
    (cluster.folder / "job.json").write_text(json.dumps(definition))
    job = cluster.detach("submit", "job.json")
    cluster.cli("wait", job, code=1)
    before = cluster.status(job), cluster.results(job)

    expected = "y red second/1 from:1 a b empty nothing work\n"
    (cluster.folder / "tmp").mkdir()
    assert cluster.cli("replay", job, "second/1", code=7, env={"TMPDIR": str(cluster.folder / "tmp")}).out == expected
    assert list((cluster.folder / "tmp").iterdir()) == []
    assert cluster.cli("replay", job, "second/1", "--folder", "kept", code=7).out == expected
    assert (cluster.folder / "kept/lib/work").exists()
    assert cluster.cli("replay", job, "second/0", "--", "echo", "wrapped").out.split()[::2] == ["wrapped", "x"]
    assert (cluster.status(job), cluster.results(job)) == before

    assert "no task second/2" in cluster.cli("replay", job, "second/2", code=2).err
    for route in ("setup?task=second/1", "bundle"):
        assert cluster.http("GET", f"/v1/jobs/{job}/{route}", token=cluster.token("viewer"))[0] == 403


def test_a_worker_traces_its_tasks(empty):
    trace = empty.folder / "trace.jsonl"
    empty.worker("one", "--trace", trace)
    job = empty.detach("run", "--", "true")
    until(lambda: any(json.loads(line)["job"] == job for line in lines(trace)), "the job in the trace")
