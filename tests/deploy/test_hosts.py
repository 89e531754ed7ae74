"""The per-host compose files, as separate projects that share only a URL and a token."""

import socket
import ssl
from concurrent.futures import ThreadPoolExecutor

import pytest
from containers import DOCKER, Project, free_port, json_lines, run, unique, wait
from monitor import Prometheus


@pytest.fixture(scope="module")
def address(images):
    """An address of this machine that containers reach and no other machine does: that of an empty network."""
    network = run("docker", "network", "create", unique("address"))
    yield run("docker", "network", "inspect", "--format={{(index .IPAM.Config 0).Gateway}}", network)
    run("docker", "network", "rm", network)


@pytest.fixture(scope="module")
def main(images, compose, address, certificates):
    """Its tokens are made, but nothing runs yet."""
    files = ["coordinator-host/compose.yaml", "coordinator-host/own-certificate.yaml"]
    env = {"DORAMI_BIND": address, "DORAMI_PORT": free_port(address), "PROMETHEUS_PORT": free_port()}
    with Project(compose, *files, **images.variables, **env, TLS_FOLDER=certificates) as project:
        project.run("run", "--rm", "-T", "coordinator", "init")
        yield project


@pytest.fixture
def worker_host(images, main, tmp_path):
    def make(program, region, role="worker", **env):
        file = tmp_path / f"{region}.token"
        file.touch(mode=0o600)
        file.write_text(
            main.run("run", "--rm", "-T", "--entrypoint=cat", "coordinator", f"/var/lib/dorami/{role}.token")
        )
        url = f"https://{main.env['DORAMI_BIND']}:{main.env['DORAMI_PORT']}"
        env = images.variables | {"DORAMI_URL": url, "DORAMI_REGION": region, "WORKER_TOKEN_FILE": file} | env
        return Project(program, "worker-host/compose.yaml", **env)

    return make


def test_hosts_work_together(images, main, worker_host, compose, composes):
    tools = f"{images.name}:tools"
    run("docker", "build", "--force-rm", "-t", tools, f"--build-arg=DORAMI_IMAGE={images.product}", DOCKER / "tools")
    with (
        worker_host(compose, "north", WORKER_CPUS=1) as north,
        worker_host(composes[-1], "south", DORAMI_WORKER_IMAGE=tools, DORAMI_LABEL="jq=yes") as south,
    ):
        north.up("--scale=worker=2")
        south.up()
        early = north.all("worker")[0]
        wait(lambda: "waiting for a coordinator" in early.logs(), "the worker to wait")
        main.up()
        coordinator = main["coordinator"]

        workers = wait(lambda: len(found := coordinator.workers()) == 3 and found, "three workers")
        assert early.inspect()["RestartCount"] == 0
        slots = {f"north-{one.id}": 1 for one in north.all("worker")}
        slots[f"south-{south['worker'].id}"] = int(south["worker"].run("nproc"))
        assert {worker["name"]: worker["slots"] for worker in workers} == slots
        for container in north.all("worker") + south.all("worker"):
            details = container.inspect()
            assert not details["HostConfig"]["PortBindings"]
            assert not any(mount["RW"] for mount in details["Mounts"])
            assert not set(details["NetworkSettings"]["Networks"]) & {f"{main.name}_default"}

        assert coordinator.run("dorami", "map", "-k", "--range=1..3", "--region=north", "--", "echo") == "1\n2\n3"
        assert coordinator.run("dorami", "run", "--label=jq=yes", "--", "jq", "-n", "6 * 7") == "42"
        prometheus = Prometheus(main.env["PROMETHEUS_PORT"])
        wait(lambda: prometheus.by("worker", "dorami_worker_slots") == slots, "a scrape of all three")

        # Recreating a container drains it, so its task runs once.
        script = "touch /tmp/began; until [ -e /tmp/go ]; do sleep 0.1; done"
        job = coordinator.run("dorami", "run", "--detach", "--region=south", "--", "sh", "-c", script)
        old = south["worker"]
        wait(lambda: "began" in old.run("ls", "/tmp"), "the task")
        assert old.inspect()["Config"]["StopTimeout"] > 35
        with ThreadPoolExecutor() as background:
            recreated = background.submit(south.up, "--force-recreate")
            wait(lambda: "draining" in old.logs(), "the drain")
            old.attempt("touch", "/tmp/go")
            recreated.result()
        (result,) = json_lines(coordinator.run("dorami", "results", job, "--json"))
        assert (result["state"], result["attempts"]) == ("succeeded", 1)
        name = coordinator.run("dorami", "run", "--region=south", "--", "printenv", "DORAMI_WORKER")
        assert name == f"south-{south['worker'].id}" != result["worker"]


def test_other_clients_get_the_operators_certificate(main, certificates):
    main.up()
    trust = ssl.create_default_context(cafile=certificates / "fullchain.pem")
    with (
        socket.create_connection((main.env["DORAMI_BIND"], main.env["DORAMI_PORT"]), timeout=60) as plain,
        trust.wrap_socket(plain, server_hostname="dorami.example") as tls,
    ):
        tls.sendall(b"GET /readyz HTTP/1.1\r\nHost: dorami.example\r\n\r\n")
        assert tls.recv(4096).startswith(b"HTTP/1.1 200")


def test_workers_are_not_given_the_admin_token_by_mistake(worker_host, compose):
    with worker_host(compose, "north", role="admin") as host:
        assert host.attempt("up", "-d").returncode != 0
        (line,) = host["tokens"].logs().splitlines()
        assert "give a copy of the coordinator's worker.token" in line


def test_a_forgotten_token_is_named_and_no_folder_takes_its_place(worker_host, composes, tmp_path):
    absent = tmp_path / "absent.token"
    with worker_host(composes[-1], "north", WORKER_TOKEN_FILE=absent) as host:
        done = host.attempt("up", "-d")
        assert done.returncode != 0 and f"does not exist: {absent}" in done.stderr
        assert not absent.exists()


def test_a_backup_is_restored_on_a_new_host(images, main, compose, tmp_path):
    main.up()
    job = main["coordinator"].run("dorami", "run", "--detach", "--region=nowhere", "--", "true")
    env = main.env | {"DORAMI_BIND": "127.0.0.1", "DORAMI_PORT": free_port()}
    with Project(compose, "coordinator-host/compose.yaml", **env) as new:
        backup = tmp_path / "dorami.backup"
        run("sh", "-c", '"$@" exec -T coordinator dorami backup - >"$0"', backup, *main.args, env=main.env)
        run("sh", "-c", '"$@" run --rm -T coordinator restore /dev/stdin <"$0"', backup, *new.args, env=env)
        new.up("coordinator")
        wait(lambda: job in new["coordinator"].attempt("dorami", "jobs").stdout, "the job")
        token = ["cat", "/var/lib/dorami/worker.token"]
        assert new["coordinator"].run(*token) == main["coordinator"].run(*token)
