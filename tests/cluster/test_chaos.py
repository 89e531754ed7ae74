import contextlib
import sqlite3
import subprocess

import pytest

import chaos
from harness import IS_SANITIZED, PATIENCE, ROOT, until


def test_a_job_ends_right_through_random_faults(bare):
    tasks, faults = (750, 8) if IS_SANITIZED else (2000, 16)
    done, attempts = chaos.run(bare, tasks=tasks, faults=faults, seed=3)
    assert done.total() == faults and attempts >= tasks


def test_the_checker_catches_a_lost_doubled_or_invented_result():
    ledger = ["start 0 5", "end 0 5"]
    result = {"index": 0, "state": "succeeded", "output": "stage 0 1\nstage 0 2\nstage 0 3\nresult 0 5\n"}
    assert chaos.check(1, ledger, result["output"].splitlines(), [result]) == 1
    for wrong in [[], [result, result], [result | {"output": result["output"].replace("0 5", "0 6")}]]:
        with pytest.raises(AssertionError):
            chaos.check(1, ledger, [line for one in wrong for line in one["output"].splitlines()], wrong)


def test_the_migration_example_ends_with_an_equal_copy_however_often_it_is_killed(empty):
    workers = [empty.worker(name, slots=2) for name in "ab"]
    example = ROOT / "examples/migrate"
    source, copy = empty.folder / "source.db", empty.folder / "copy.db"
    subprocess.run([example / "make-source", source, "400000"], check=True)
    migration = subprocess.Popen([example / "migrate", source, copy], env=empty.client_env(), stdout=subprocess.PIPE)
    empty.others.append(migration)

    def query(sql):
        with contextlib.closing(sqlite3.connect(source, timeout=PATIENCE)) as database:
            database.execute("ATTACH ? AS copy", [str(copy)])
            return database.execute(sql).fetchone()[0]

    until(lambda: empty.api("GET", "/v1/jobs")["items"])
    for kill in range(12):
        until(lambda kill=kill: query("SELECT count(*) FROM copy.events") > kill * 25_000, every=0.05)
        victim = [*workers, empty.coordinator][kill % 3]
        victim.kill()
        victim.start()
    assert migration.wait(2 * PATIENCE) == 0
    assert query("SELECT count(*) FROM copy.events") == 400_000
    assert query("SELECT count(*) FROM (SELECT * FROM events EXCEPT SELECT * FROM copy.events)") == 0
    until(empty.is_up)
    assert max(result["attempts"] for result in empty.results(empty.api("GET", "/v1/jobs")["items"][0]["id"])) > 1
