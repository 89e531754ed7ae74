"""docker/high-availability, as docs/high-availability.md walks through it."""

from containers import Project, free_port, wait
from monitor import Prometheus


def test_a_job_outlives_a_coordinator_and_then_the_primary(images, compose):
    ports = {name: free_port() for name in ("DORAMI_PORT_A", "DORAMI_PORT_B", "PROMETHEUS_PORT")}
    env = images.variables | ports | {"DORAMI_DATABASE_IMAGE": f"{images.name}:database", "DATABASE_PASSWORD": "it's@"}
    with Project(compose, "high-availability/compose.yaml", **env) as project:
        project.run("build", "--force-rm", "database-a", timeout=900)
        project.up()
        prometheus = Prometheus(ports["PROMETHEUS_PORT"])
        wait(lambda: sorted(prometheus.by("instance", "dorami_leader").values()) == [0, 1], "both to be scraped")
        (leader,) = (one.partition(":")[0] for one in prometheus.by("instance", "dorami_leader == 1"))
        (survivor,) = (project[name] for name in {"coordinator-a", "coordinator-b"} - {leader})
        job = survivor.run(
            "dorami", "map", "--detach", "--range", "1..40", "--", "sh", "-c", "sleep 1; echo $1", "sh", "{}"
        )

        project.run("kill", leader)
        wait(lambda: survivor.attempt("dorami", "health", "--ready").returncode == 0, "the standby to lead")
        project.run("stop", "database-a")
        project["database-b"].run("pg_ctl", "promote")
        wait(lambda: survivor.attempt("dorami", "wait", job).returncode == 0, "the job")
        assert survivor.run("dorami", "results", job).split() == [str(number) for number in range(1, 41)]
