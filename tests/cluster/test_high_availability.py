"""Several coordinators on real PostgreSQL servers."""

import concurrent.futures
import json

import pytest

from harness import lines, until
from postgres import PASSWORD, Postgres
from standbys import SharedCluster, ask

JOB = {"steps": {"main": {"run": ["true"]}}}
# The first two tasks run until the test lets them go. Each start of any task leaves a line.
GATED = 'echo $1 >> "$SCRATCH/starts"; while [ $1 -le 2 ] && [ ! -e "$SCRATCH/go" ]; do sleep 0.05; done; echo $1'


@pytest.fixture(scope="module")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
def shared(tmp_path):
    with SharedCluster(tmp_path) as cluster:
        yield cluster
    print(cluster.logs)
    assert not any(PASSWORD in log.read_text() for log in tmp_path.glob("*.log"))


@pytest.fixture
def pair(shared, postgres):
    return shared.start(postgres.url(postgres.new_database()))


def start_gated_map(cluster, count=300):
    cluster.worker("one")
    client = cluster.spawn("map", "--range", f"1..{count}", "--", "sh", "-c", f"sleep 0.02; {GATED}", "sh", "{}")
    until(lambda: len(lines(cluster.folder / "starts")) > 20, "tasks to run")
    return client, list(range(1, count + 1))


def finish_gated_map(cluster, client, inputs):
    (cluster.folder / "go").touch()
    out, err = client.communicate(timeout=120)
    assert client.returncode == 0, err
    assert sorted(map(int, out.split())) == inputs
    assert sorted(map(int, lines(cluster.folder / "starts"))) == inputs


def test_a_standby_takes_over_from_a_lost_host_and_no_task_runs_twice(pair):
    first = pair.leader()
    keyed = pair.api("POST", "/v1/jobs", JOB, 201, {"Idempotency-Key": "once"})
    pair.api("POST", "/v1/jobs", JOB | {"name": "leap", "schedule": {"cron": "0 0 29 2 *"}})
    waiting = start_gated_map(pair)
    pair.destroy(first)
    pair.leader()
    finish_gated_map(pair, *waiting)
    assert pair.api("POST", "/v1/jobs", JOB, 201, {"Idempotency-Key": "once"}) == keyed
    pair.api("POST", "/v1/schedules/leap/trigger", status=201)
    assert len(list(pair.pages("/v1/jobs"))) == 3


def test_a_leader_that_is_thawed_after_its_lease_commits_and_acknowledges_nothing(pair):
    first = pair.leader()
    first.freeze()
    with concurrent.futures.ThreadPoolExecutor() as threads:
        stale = SharedCluster(pair.folder)
        stale.port = first.port
        submits = [threads.submit(stale.http, "POST", "/v1/jobs", JOB, pair.token("admin")) for _ in range(4)]
        second = pair.leader(but=first)
        first.thaw()
        assert [submit.result()[0] for submit in submits] == [503] * 4
    assert not list(pair.pages("/v1/jobs"))
    until(lambda: "standby" in ask(first, "/readyz")[1], "the old leader to stand by")
    assert pair.leader() is second


def test_a_standby_follows_the_tokens_and_a_clean_stop_hands_over(pair, postgres):
    first = pair.leader()
    (second,) = (one for one in pair.coordinators if one is not first)
    assert ask(second, "/v1/jobs", pair.token("admin"))[0] == 503
    token = pair.api("POST", "/v1/tokens/metrics/rotate?overlap=0s")["token"]
    until(lambda: (second.data / "metrics.token").read_text().strip() == token, "the standby to learn the token")
    assert ask(second, "/metrics", pair.token("metrics"))[0] == 401
    leading, standing_by = (ask(one, "/metrics", token)[1] for one in (first, second))
    assert "\ndorami_leader 1\n" in leading and "\ndorami_leader 0\n" in standing_by
    assert "dorami_tasks_waiting" not in standing_by and PASSWORD not in leading + standing_by

    # With the standby held still, the lease can be seen to be free.
    second.freeze()
    first.process.terminate()
    assert first.exit_code() == 0
    database = first.env["DORAMI_STORE"].rpartition("/")[2]
    assert postgres.sql("SELECT holder = '' FROM dorami.lease", database) == "t"
    second.thaw()
    assert pair.leader() is second


def test_nothing_is_lost_when_the_database_crashes_or_its_replica_is_promoted(shared):
    with Postgres() as primary, Postgres(primary) as replica:
        shared.start(primary.url(primary.new_database(), ports=[primary.port, replica.port]))
        waiting = start_gated_map(shared, 500)
        acknowledged = []
        for recover in (primary.start, replica.promote):
            acknowledged += [shared.api("POST", "/v1/jobs", JOB, 201)["id"] for _ in range(10)]
            primary.crash()
            status, answer = shared.http("POST", "/v1/jobs", JOB, shared.token("admin"))
            assert status == 503 and PASSWORD not in answer.decode()
            recover()
            shared.leader()
        finish_gated_map(shared, *waiting)
        assert [shared.api("GET", f"/v1/jobs/{job}?wait=60s")["state"] for job in acknowledged] == ["succeeded"] * 20


def test_nothing_is_acknowledged_that_no_replica_has(shared, postgres):
    database = postgres.new_database()
    postgres.sql(f"ALTER DATABASE {database} SET synchronous_commit = off")
    shared.start(postgres.url(database), count=1)
    postgres.set("synchronous_standby_names", "absent")
    try:
        until(lambda: postgres.sql("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'SyncRep'"), "a commit to wait")
        shared.api("POST", "/v1/jobs", JOB, 503, {"Idempotency-Key": "once"})
    finally:
        postgres.set("synchronous_standby_names", "")
    shared.leader()
    shared.api("POST", "/v1/jobs", JOB, 201, {"Idempotency-Key": "once"})
    assert len(list(shared.pages("/v1/jobs"))) == 1


def test_a_stopped_cluster_moves_to_the_database_and_back_with_its_tokens(bare, postgres):
    url = postgres.url(postgres.new_database())
    bare.start()
    token, job = bare.token("admin"), bare.detach("map", "--range", "1..3", "--", "echo")
    assert "is locked" in bare.cli("store", "copy", bare.data, url, code=2).err
    bare.coordinator.kill()
    assert "dorami store copy" in bare.cli("coordinator", "--data", bare.data, "--store", url, code=2).err
    bare.cli("store", "copy", bare.data, url)
    assert "already holds a cluster" in bare.cli("store", "copy", bare.data, url, code=2).err

    bare.data = bare.folder / "second"
    bare.start("--store", url).worker("one")
    assert bare.cli("wait", job) and bare.token("admin") == token
    bare.cli("backup", bare.folder / "backup")
    bare.coordinator.process.terminate()
    assert bare.coordinator.exit_code() == 0

    bare.cli("store", "copy", url, bare.folder / "copied")
    bare.cli("restore", bare.folder / "backup", "--data", bare.folder / "restored")
    for name in ("copied", "restored"):
        bare.data = bare.folder / name
        assert bare.token("admin") == token
        assert bare.start().cli("results", job).out == "1\n2\n3\n"


def test_a_database_that_cannot_be_used_gets_one_clear_line(bare, postgres):
    bare.url = ""

    def refusal(url):
        server = bare.serve("refused", "coordinator", "--data", bare.data, "--listen", ":0", "--store", url)
        assert server.exit_code() > 0
        (line,) = lines(server.log)
        server.log.unlink()
        assert "sesame" not in line
        return line

    database = postgres.new_database()
    url = postgres.url(database)
    assert "password authentication failed" in refusal(url.replace(PASSWORD, "close-sesame"))
    assert "%40" in refusal(url.replace(PASSWORD, "open@sesame"))
    assert "postgresql://" in refusal(url.replace("postgresql", "mysql"))
    assert 'database "absent" does not exist' in refusal(postgres.url("absent"))
    assert "needs CREATE on the database" in refusal(postgres.url("postgres"))
    postgres.sql(f"ALTER DATABASE {database} SET default_transaction_read_only = on")
    assert "read-only" in refusal(url)
    postgres.sql(f"ALTER DATABASE {database} RESET default_transaction_read_only")
    bare.cli("init", "--data", bare.data, "--store", url)
    postgres.sql("UPDATE dorami.format SET version = version + 1", database)
    assert "newer version of Dorami" in refusal(url)


def test_owning_its_schema_is_all_that_it_needs_and_all_that_it_touches(shared, postgres):
    postgres.sql("CREATE DATABASE others")
    postgres.sql("CREATE TABLE records AS SELECT 'theirs' AS key; CREATE SCHEMA dorami AUTHORIZATION dorami", "others")
    shared.start(postgres.url("others"), count=1).worker("one")
    assert json.loads(shared.cli("workers", "--json").out)["name"] == "one"
    assert shared.cli("run", "--", "echo", "hello").out == "hello\n"
    assert postgres.sql("TABLE records", "others") == "theirs"
    schemas = "SELECT DISTINCT schemaname FROM pg_tables WHERE tableowner = 'dorami'"
    assert postgres.sql(schemas, "others") == "dorami"


def test_a_waiting_map_leaves_a_leader_that_stays_frozen(pair):
    first = pair.leader()
    waiting = start_gated_map(pair, 100)
    first.freeze()
    pair.leader(but=first)
    finish_gated_map(pair, *waiting)
