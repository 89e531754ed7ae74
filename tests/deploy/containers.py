"""Docker and Compose, driven as an operator would."""

import contextlib
import json
import os
import socket
import subprocess
import uuid

from harness import ROOT, until

DOCKER = ROOT / "docker"
# The user's own settings, in variables or in an .env file, must not reach the compose files.
NO_SETTINGS = ROOT / "tests/deploy/empty.env"
ENVIRONMENT = {key: value for key, value in os.environ.items() if not key.startswith(("DORAMI_", "COMPOSE_"))}


def attempt(*args, env=None, timeout=300, **options):
    options.setdefault("input", "")
    environment = ENVIRONMENT | {key: str(value) for key, value in (env or {}).items()}
    return subprocess.run(args, env=environment, capture_output=True, text=True, timeout=timeout, **options)


def run(*args, **options):
    """The output of a command that must succeed."""
    done = attempt(*args, **options)
    assert done.returncode == 0, f"{args} exited with {done.returncode}:\n{done.stdout[-4000:]}{done.stderr[-4000:]}"
    return done.stdout.strip()


def wait(condition, what):
    return until(condition, what, every=0.3)


def unique(word):
    return f"dorami-test-{word}-{uuid.uuid4().hex[:8]}"


def free_port(host="127.0.0.1"):
    with socket.create_server((host, 0)) as server:
        return server.getsockname()[1]


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


class Container:
    def __init__(self, id_):
        self.id = id_

    def inspect(self):
        return json.loads(run("docker", "inspect", self.id))[0]

    def run(self, *args, **options):
        return run("docker", "exec", "-i", self.id, *args, **options)

    def attempt(self, *args, **options):
        return attempt("docker", "exec", "-i", self.id, *args, **options)

    def shell(self, script):
        return self.run("sh", "-ec", script)

    def logs(self):
        done = attempt("docker", "logs", self.id)
        return done.stdout + done.stderr

    def is_healthy(self):
        return self.inspect()["State"]["Health"]["Status"] == "healthy"

    def workers(self):
        """Of the coordinator in this container: those that are ready and measured."""
        listed = json_lines(self.run("dorami", "workers", "--json"))
        return [worker for worker in listed if worker["state"] == "ready" and worker["rtt_ms"] is not None]


@contextlib.contextmanager
def started(*args):
    container = Container(run("docker", "run", "-d", *args))
    try:
        yield container
    finally:
        print(container.logs()[-4000:])
        run("docker", "rm", "-fv", container.id)


class Project:
    """A compose project of a name of its own. Leaving its `with` removes all that it made."""

    def __init__(self, program, *files, **env):
        self.name, self.env = unique("project"), env
        self.args = [
            *program,
            "-p",
            self.name,
            f"--env-file={NO_SETTINGS}",
            *(f"--file={DOCKER / one}" for one in files),
        ]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        print(self.attempt("logs", "--no-color", "--tail=60").stdout)
        if left := self.ids():
            run("docker", "rm", "-fv", *left)
        self.run("down", "--volumes")

    def run(self, *args, **options):
        return run(*self.args, *args, env=self.env, **options)

    def attempt(self, *args):
        return attempt(*self.args, *args, env=self.env)

    def up(self, *args):
        """With no service named, starts all but Grafana, of which there is no image without a registry."""
        self.run("up", "-d", *(args or set(self.run("config", "--services").split()) - {"grafana"}))

    def ids(self, *labels):
        filters = [f"--filter=label=com.docker.compose.{label}" for label in (f"project={self.name}", *labels)]
        return run("docker", "ps", "-aq", *filters).split()

    def all(self, service):
        return [Container(id_) for id_ in self.ids(f"service={service}")]

    def __getitem__(self, service):
        (container,) = self.all(service)
        return container
