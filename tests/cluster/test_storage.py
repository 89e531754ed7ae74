"""Full, failing and damaged disks; retention; backups."""

import contextlib
import resource
import sqlite3
import subprocess

import pytest

from harness import IS_SANITIZED, lines, until
from postgres import Postgres


@contextlib.contextmanager
def small_disk(folder, mib):
    folder.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={mib}m", "tmpfs", folder], capture_output=True).returncode:
        pytest.skip("mounting a small disk needs root")
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def fill(disk):
    with contextlib.suppress(OSError), (disk / "filler").open("wb", buffering=0) as filler:
        while True:
            filler.write(bytes(4096))


def test_a_full_disk_refuses_new_work_and_the_rest_goes_on_once_there_is_room(bare):
    with small_disk(bare.data, 100) as disk:
        bare.start().worker("w")
        ended = bare.detach("run", "--", "true")
        bare.cli("wait", ended)
        endless = bare.detach("run", "--", "sleep", 600)
        script = 'echo $1 >> "$SCRATCH/starts"; until [ -e "$SCRATCH/go" ]; do sleep 0.02; done; seq 300000'
        job = bare.detach("map", "--range", "1..5", "--", "sh", "-c", script, "sh")
        until(lambda: bare.count(job, "running") == 3)
        fill(disk)
        (bare.folder / "go").touch()
        until(lambda: "full" in (bare.status(job)["reason"] or ""), "the job to say why it waits")
        assert bare.http("GET", "/readyz")[0] == 503
        assert "disk is full" in bare.cli("run", "--", "true", code=125).err
        bare.cli("cancel", endless)
        bare.cli("rm", ended)

        (disk / "filler").unlink()
        bare.cli("wait", job)
        assert bare.cli("results", job).out == "".join(f"{n}\n" for n in range(1, 300001)) * 5
        assert len(lines(bare.folder / "starts")) == 5
        bare.cli("run", "--", "true")


def test_a_store_that_cannot_be_written_acknowledges_nothing_and_recovers(cluster):
    job = cluster.detach("map", "--range", "1..300", "--", "sh", "-c", "sleep 0.02; echo $1", "sh")
    until(lambda: cluster.count(job, "succeeded") > 20)
    pid = cluster.coordinator.process.pid
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
    until(lambda: cluster.http("GET", "/readyz")[0] == 503, "the coordinator to notice")
    assert cluster.http("POST", f"/v1/jobs/{job}/cancel", token=cluster.token("admin"))[0] in (503, 507)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
    cluster.cli("wait", job)
    assert cluster.cli("results", job).out.split() == [str(n) for n in range(1, 301)]


def test_a_workers_full_disk_moves_the_task_and_spends_no_retry(empty):
    (empty.folder / "payload").write_bytes(bytes(range(256)) * 8192)
    with small_disk(empty.folder / "worker-cramped", 4) as disk:
        empty.worker("cramped")
        fill(disk)
        job = empty.detach("run", "--file", "payload", "--", "wc", "-c", "payload")
        until(lambda: empty.workers()["cramped"]["state"] == "suspect")
        empty.worker("roomy", rtt_ms=50)
        empty.cli("wait", job)
        assert [(r["output"], r["worker"]) for r in empty.results(job)] == [("2097152 payload\n", "roomy")]


@pytest.mark.parametrize("harm, complaint", [("zeroes", "damaged"), ("version", "newer")])
def test_a_damaged_or_newer_store_is_refused_by_name_and_left_alone(cluster, harm, complaint):
    cluster.cli("run", "--", "seq", 100_000)
    cluster.coordinator.process.terminate()
    assert cluster.coordinator.exit_code() == 0
    store = cluster.data / "store.db"
    if harm == "zeroes":
        with store.open("r+b") as file:
            file.seek(store.stat().st_size // 2)
            file.write(bytes(8192))
    else:
        with contextlib.closing(sqlite3.connect(store)) as database:
            database.execute("PRAGMA user_version = 99")
    before = store.read_bytes()
    cluster.coordinator.start()
    assert cluster.coordinator.exit_code() != 0
    last_line = lines(cluster.coordinator.log)[-1]
    assert str(store) in last_line and complaint in last_line
    assert store.read_bytes() == before


def test_retain_removes_only_jobs_that_have_ended(bare):
    bare.start("--retain", "1s").worker("w")
    running = bare.detach("run", "--", "sleep", 600)
    bare.detach("run", "--", "true")
    until(lambda: [job["id"] for job in bare.api("GET", "/v1/jobs")["items"]] == [running])


def test_removed_jobs_give_their_space_back(cluster):
    def records_of_jobs():
        with contextlib.closing(sqlite3.connect(f"file:{cluster.data}/store.db?mode=ro", uri=True)) as database:
            return [key for (key,) in database.execute("SELECT key FROM records") if key[:1] in b"ajs"]

    sizes = []
    for _ in range(6):
        cluster.cli("map", "--range", "1..300", "--", "sh", "-c", "head -c 30000 /dev/zero")
        assert records_of_jobs()
        cluster.cli("rm", "last")
        until(lambda: not records_of_jobs(), "the job's records to go")
        sizes.append(cluster.metric("dorami_store_size_bytes"))
    assert sizes[-1] < 1.3 * max(sizes[:2])


def test_a_million_queued_tasks_cost_a_restart_no_memory(empty):
    idle = empty.coordinator.peak_mib()
    listed = b"".join(b"%039d\n" % n for n in range(1_000_000))
    job = empty.detach("map", "--", "echo", stdin=listed)
    empty.restart()
    assert empty.count(job, "waiting") == 1_000_000
    empty.worker("w", slots=1)
    until(lambda: empty.count(job, "succeeded"))
    empty.cli("pause", job)
    assert empty.results(job)[0]["output"] == "0" * 39 + "\n"
    # The inputs take 38 MiB.
    assert IS_SANITIZED or empty.coordinator.peak_mib() - idle < 25


def test_a_backup_of_a_live_cluster_restores_and_finishes_its_job(cluster):
    job = cluster.detach("map", "--range", "1..300", "--", "sh", "-c", "sleep 0.02; echo $1", "sh")
    until(lambda: cluster.count(job, "succeeded") > 20)
    cluster.cli("backup", "copy.db")
    cluster.cli("wait", job)
    token = cluster.token("admin")
    cluster.coordinator.kill()
    assert "already has a store" in cluster.cli("restore", "copy.db", "--data", cluster.data, code=2).err
    cluster.data.rename(cluster.folder / "lost")
    (cluster.folder / "half.db").write_bytes((cluster.folder / "copy.db").read_bytes()[:6000])
    assert "half.db" in cluster.cli("restore", "half.db", "--data", cluster.data, code=1).err
    cluster.cli("restore", "copy.db", "--data", cluster.data)
    cluster.restart()
    assert cluster.token("admin") == token
    cluster.cli("wait", job)
    assert cluster.cli("results", job).out.split() == [str(n) for n in range(1, 301)]


def test_a_backup_of_a_database_that_does_not_fit_is_refused_and_leaves_nothing(bare):
    # The copy's 3 MB fit in its WAL, and then not in its file as well.
    with Postgres() as postgres, small_disk(bare.data, 5) as disk:
        bare.start("--store", postgres.url(postgres.new_database())).worker("w")
        job = bare.detach("run", "--", "head", "-c", 3_000_000, "/dev/zero")
        bare.cli("wait", job)
        status, answer = bare.http("GET", "/v1/backup", token=bare.token("admin"))
        assert status == 507 and b"disk is full" in answer
        assert not list(disk.glob("backup*"))

        subprocess.run(["mount", "-o", "remount,size=20m", disk], check=True)
        bare.cli("backup", "copy.db")
    bare.data = bare.folder / "restored"
    bare.cli("restore", "copy.db", "--data", bare.data)
    assert bare.start().cli("results", job).stdout == bytes(3_000_000)


def test_a_start_removes_what_a_killed_backup_left(empty):
    (empty.data / "backup.partial.draft").write_text("half a store")
    empty.restart()
    assert not list(empty.data.glob("backup*"))
