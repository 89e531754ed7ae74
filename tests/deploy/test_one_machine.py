"""docker/compose.yaml. The tests share one cluster, and each leaves it whole."""

import collections
import json
import re
import ssl
import time
import urllib.request

import pytest
from containers import Container, Project, free_port, json_lines, run, wait
from monitor import Prometheus, dashboard_queries

from harness import ROOT

RTT_MS = {"us": 11, "eu": 86, "asia": 182}
ROLES = ["admin", "worker", "viewer", "metrics"]
# It stops halfway until the test lets it go on, so each fault comes in mid-job however slow the machine is.
TWO_HALVES = """
if [ -z "$(dorami checkpoint load)" ]; then
  echo "$1 began in $DORAMI_REGION"
  dorami checkpoint save half || exit
fi
touch "/tmp/halfway.$1"
until [ -e /tmp/go ]; do sleep 0.3; done
echo "$1 squared is $(($1 * $1))"
"""


@pytest.fixture(scope="module")
def project(images, compose):
    ports = {"DORAMI_PORT": free_port(), "PROMETHEUS_PORT": free_port()}
    with Project(compose, "compose.yaml", **images.variables, **ports) as project:
        project.up()
        names(project)
        yield project


@pytest.fixture(scope="module")
def prometheus(project):
    return Prometheus(project.env["PROMETHEUS_PORT"])


def names(project):
    """Each region's worker, once all are ready."""
    ready = wait(lambda: len(found := project["coordinator"].workers()) == len(RTT_MS) and found, "every worker")
    return {worker["region"]: worker["name"] for worker in ready}


def token(project, role):
    return project["coordinator"].run("cat", f"/var/lib/dorami/{role}.token")


def test_each_container_has_only_its_own_token(project):
    secrets = {role: token(project, role).rpartition("-")[2] for role in ROLES}
    needs = {"prometheus": {"metrics"}}
    for region in RTT_MS:
        needs |= {f"worker-{region}": {"worker"}, f"link-{region}": set()}
    for service, needed in needs.items():
        container = project[service]
        mounts = [mount["Destination"] for mount in container.inspect()["Mounts"]]
        held = container.attempt("grep", "-rah", "dorami-", "/run", *mounts).stdout
        assert {role for role, secret in secrets.items() if secret in held} == needed, service
        assert container.run("id", "-u") != "0"
    for container in map(Container, project.ids()):
        shown = json.dumps(container.inspect()) + container.logs()
        assert not any(secret in shown for secret in secrets.values())


def test_ports_are_published_on_loopback_alone(project):
    bindings = [Container(id_).inspect()["HostConfig"]["PortBindings"] or {} for id_ in project.ids()]
    assert [one["HostIp"] for ports in bindings for each in ports.values() for one in each] == ["127.0.0.1"] * 2


def test_prometheus_scrapes_over_tls_and_sees_the_emulated_round_trips(prometheus, report):
    (target,) = prometheus.get("targets")["activeTargets"]
    assert (target["scrapeUrl"], target["health"]) == ("https://coordinator:7420/metrics", "up")

    def matching():
        seen = prometheus.by("region", "1000 * dorami_worker_rtt_seconds")
        return all(abs(seen.get(region, 0) - rtt) <= max(2, rtt / 10) for region, rtt in RTT_MS.items()) and seen

    seen = wait(matching, "round trips within 10% or 2 ms")
    report("RTT in Prometheus: " + ", ".join(f"{seen[region]:.1f} ms for {rtt}" for region, rtt in RTT_MS.items()))


def test_the_metrics_pass_promtool_and_are_documented(project):
    trust = ssl.create_default_context(cadata=project["coordinator"].run("cat", "/var/lib/dorami/ca.pem"))
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=trust))
    opener.addheaders = [("Authorization", "Bearer " + token(project, "metrics"))]
    with opener.open(f"https://127.0.0.1:{project.env['DORAMI_PORT']}/metrics", timeout=60) as answer:
        text = answer.read().decode()
    done = project["prometheus"].attempt("promtool", "check", "metrics", input=text)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")
    assert set(re.findall(r'(\w+)="', text)) == {"state", "le", "worker", "region", "version"}
    documented = re.findall(r"^\| `(dorami_\w+)", (ROOT / "docs/metrics.md").read_text(), re.MULTILINE)
    assert sorted(re.findall(r"# TYPE (\w+)", text)) == sorted(documented)


def test_a_job_outlives_a_killed_worker_a_cut_network_and_a_new_coordinator(project, report):
    before = names(project)
    us, eu, asia = (project[f"worker-{region}"] for region in RTT_MS)
    old_coordinator = project["coordinator"]
    job = old_coordinator.run("dorami", "map", "--range=1..24", "--detach", "--", "sh", "-c", TWO_HALVES, "sh", "{}")
    for worker in (us, eu, asia):
        wait(lambda worker=worker: worker.run("ls", "/tmp").count("halfway") == 4, "tasks on every slot")

    run("docker", "kill", eu.id)
    run("docker", "network", "disconnect", f"{project.name}_asia", asia.id)
    project.up("--force-recreate", "--no-deps", "coordinator")
    coordinator = project["coordinator"]
    assert coordinator.id != old_coordinator.id
    # The worker that is cut off ends its tasks too, and will offer their results when it is back.
    for worker in (us, asia):
        worker.run("touch", "/tmp/go")
    wait(lambda: coordinator.attempt("dorami", "health").returncode == 0, "the new coordinator")
    coordinator.run("dorami", "wait", job)

    results = json_lines(coordinator.run("dorami", "results", job, "--json"))
    assert [result["input"] for result in results] == [str(n) for n in range(1, 25)]
    histories = collections.Counter()
    for n, result in enumerate(results, 1):
        began = re.fullmatch(rf"{n} began in (\w+)\n{n} squared is {n * n}\n", result["output"])
        assert began and result["worker"] == before["us"], result
        histories[began[1], result["attempts"]] += 1
    assert histories == {("us", 1): 16, ("eu", 2): 4, ("asia", 2): 4}
    report(f"Tasks by where they began and their attempts: {dict(histories)}")

    run("docker", "network", "connect", f"{project.name}_asia", asia.id)
    project.up("--force-recreate", "--no-deps", "worker-eu")
    after = names(project)
    assert after["asia"] == before["asia"] and after["eu"] != before["eu"]
    assert json_lines(coordinator.run("dorami", "results", job, "--json")) == results
    assert coordinator.run("dorami", "run", "--region=eu", "--", "printenv", "DORAMI_WORKER") == after["eu"]


def test_a_stopped_and_a_killed_worker_each_fire_their_alert(project, prometheus):
    workers = names(project)
    wait(lambda: set(prometheus.by("worker", "dorami_worker_slots")) == set(workers.values()), "a scrape")
    counts = "region:dorami_worker_slots:count"
    wait(lambda: prometheus.by("region", counts) == dict.fromkeys(RTT_MS, 1), "the rules to see every worker")
    wait(lambda: not prometheus.gone_workers("pending|firing"), "no alert")

    stopped, killed = project["worker-us"], project["worker-asia"]
    run("docker", "stop", stopped.id)
    run("docker", "kill", killed.id)
    assert stopped.inspect()["State"]["ExitCode"] == 0
    wait(lambda: prometheus.gone_workers() == {workers["us"], workers["asia"]}, "both alerts")
    assert set(prometheus.by("worker", 'count by (worker) ({__name__=~"dorami_.*", worker!=""})')) == {workers["eu"]}

    run("docker", "start", stopped.id, killed.id)
    assert names(project) == workers
    wait(lambda: not prometheus.gone_workers(), "the alerts to end")


def test_every_query_of_the_dashboard_returns_data(project, prometheus, report):
    project["coordinator"].run("dorami", "map", "--range=1..50", "--", "true")
    silent = queries = dashboard_queries()

    def all_answered():
        nonlocal silent
        silent = [query for query in silent if not prometheus.has_numbers(query)]
        print("no data yet:", silent)
        return not silent

    wait(all_answered, "data for every query")
    assert set(prometheus.get("label/region/values")) == set(RTT_MS)
    assert {rule["health"] for group in prometheus.get("rules")["groups"] for rule in group["rules"]} == {"ok"}
    report(f"Dashboard queries with data: {len(queries)} of {len(queries)}")


def test_tokens_are_rotated_with_no_restart(project, prometheus):
    workers = [project[f"worker-{region}"] for region in RTT_MS]
    starts = [worker.inspect()["State"]["StartedAt"] for worker in workers]
    joins = [worker.logs().count("joined") for worker in workers]
    coordinator = project["coordinator"]
    # A worker whose old token ends before it has the new one would exit, so they are held still meanwhile.
    ids = [worker.id for worker in workers]
    run("docker", "pause", *ids)
    for role in ("worker", "metrics"):
        coordinator.run("dorami", "token", "rotate", role, "--overlap=0s")
    rotated_at = time.time()
    project.run("run", "--rm", "-T", "--no-deps", "tokens")
    run("docker", "unpause", *ids)

    for worker, count in zip(workers, joins, strict=True):
        wait(lambda worker=worker, count=count: worker.logs().count("joined") > count, "a link with the new token")
        wait(worker.is_healthy, "the worker's health check")
    assert [worker.inspect()["State"]["StartedAt"] for worker in workers] == starts
    wait(lambda: prometheus.by("job", f"up == 1 and timestamp(up) > {rotated_at}"), "a scrape")
