"""A real cluster on loopback: coordinator, workers and delay proxies, each a process of its own."""

import contextlib
import http.client
import json
import os
import re
import signal
import subprocess
import time
import uuid
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("DORAMI_BUILD", ROOT / "build/release"))
DORAMI = str(BUILD / "dorami")
# A sanitizer keeps freed memory for a while.
IS_SANITIZED = BUILD.name in ("asan", "tsan")
PATIENCE = int(os.environ.get("DORAMI_TEST_PATIENCE", 90))
CRASH = re.compile(r"Sanitizer|runtime error:|invariant|terminate called")


def until(condition, what="a condition", timeout=PATIENCE, every=0.02):
    """Returns the first true value of `condition`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(every)
    return value


def lines(path):
    return path.read_text().splitlines() if path.exists() else []


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


class Server:
    """A process that can be killed, frozen and started again with the same arguments."""

    def __init__(self, args, log, env):
        self.args, self.log, self.env = args, log, env
        self.start()

    def start(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(self.args, env=self.env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def peak_mib(self):
        return int(Path(f"/proc/{self.process.pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024

    def exit_code(self):
        return self.process.wait(PATIENCE)


class Proxy:
    def __init__(self, port, rtt_ms):
        args = [BUILD / "delay_proxy", "--listen", "127.0.0.1:0", "--to", f"127.0.0.1:{port}", "--rtt", str(rtt_ms)]
        self.process = subprocess.Popen(args, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1)
        self.port = int(self.process.stdout.readline())

    def order(self, command):
        print(command, file=self.process.stdin)
        assert self.process.stdout.readline() == "ok\n"


class Cluster:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.data = self.folder / "coordinator"
        self.servers, self.others = [], []
        # Every process of this cluster inherits the mark, tasks too, so that none can be left behind unseen.
        self.mark = uuid.uuid4().hex
        self.env = {key: value for key, value in os.environ.items() if not key.startswith("DORAMI_")}
        self.env.update(XDG_STATE_HOME=str(self.folder / "state"), CLUSTER_MARK=self.mark, SCRATCH=str(self.folder))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in [server.process for server in self.servers] + self.others:
            process.kill()
            process.wait()
        logs = {log.name: log.read_text(errors="replace") for log in self.folder.glob("*.log")}
        self.logs = "\n".join(f"--- {name}\n{text[-3000:]}" for name, text in logs.items())
        until(lambda: not self.processes(), "the cluster's processes to end", timeout=20)
        assert not any(CRASH.search(text) for text in logs.values()), self.logs

    def processes(self):
        """The ids of the live processes that came from this cluster."""
        found = []
        for entry in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if self.mark.encode() in (entry / "environ").read_bytes():
                    found.append(int(entry.name))
        return found

    def serve(self, name, *args, env=None):
        server = Server([DORAMI, *map(str, args)], self.folder / f"{name}.log", self.env | (env or {}))
        self.servers.append(server)
        return server

    def start(self, *options):
        (self.data / "url").unlink(missing_ok=True)
        self.coordinator = self.serve("coordinator", "coordinator", "--data", self.data, *options, "--listen", ":0")
        until(lambda: (self.data / "url").exists() or self.coordinator.process.poll() is not None, "the coordinator")
        self.url = (self.data / "url").read_text().strip()
        self.port = int(self.url.rpartition(":")[2])
        self.coordinator.args[-1] = f":{self.port}"
        return self

    def restart(self, down_for=0):
        self.coordinator.kill()
        time.sleep(down_for)
        self.coordinator.start()
        until(self.is_up, "the coordinator to come back")

    def is_up(self):
        try:
            return self.http("GET", "/healthz")[0] == 200
        except OSError:
            return False

    def worker(self, name, *options, slots=4, rtt_ms=None, env=None, wait=True):
        """With `rtt_ms` it joins through a proxy of its own, which it has as `link`."""
        link = None if rtt_ms is None else Proxy(self.port, rtt_ms)
        if link:
            self.others.append(link.process)
        args = ["--join", f"https://127.0.0.1:{link.port if link else self.port}", "--name", name, "--slots", slots]
        args += ["--token-file", self.data / "worker.token", "--data", self.folder / f"worker-{name}", *options]
        worker = self.serve(name, "worker", *args, env=env)
        worker.name, worker.link = name, link
        if wait:
            until(lambda: self.workers().get(name, {}).get("rtt_ms") is not None, f"worker {name} to join")
        return worker

    def token(self, role):
        return (self.data / f"{role}.token").read_text().strip()

    def client_env(self):
        access = {"DORAMI_URL": self.url, "DORAMI_TOKEN_FILE": str(self.data / "admin.token")}
        return self.env | access | {"PATH": f"{BUILD}:{self.env['PATH']}"}

    def spawn(self, *args, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL} | options
        process = subprocess.Popen([DORAMI, *map(str, args)], env=self.client_env(), cwd=self.folder, **options)
        self.others.append(process)
        return process

    def cli(self, *args, stdin=b"", code=0, env=None):
        """Runs the client, and checks its exit code."""
        done = subprocess.run(
            [DORAMI, *map(str, args)],
            input=stdin,
            env=self.client_env() | (env or {}),
            cwd=self.folder,
            capture_output=True,
            timeout=2 * PATIENCE,
        )
        done.out, done.err = done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace")
        assert done.returncode == code, f"exit code {done.returncode}: {done.err}"
        return done

    def detach(self, command, *args, **options):
        return self.cli(command, "--detach", *args, **options).out.strip()

    def http(self, method, target, body=None, token=None, headers=None):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)) as connection:
            headers = (headers or {}) | ({"Authorization": f"Bearer {token}"} if token else {})
            connection.request(method, target, json.dumps(body) if isinstance(body, dict) else body, headers)
            response = connection.getresponse()
            return response.status, response.read()

    def api(self, method, target, body=None, status=200, headers=None):
        got, reply = self.http(method, target, body, self.token("admin"), headers)
        assert got == status, reply
        return json.loads(reply) if reply else None

    def pages(self, target):
        after = ""
        while after is not None:
            page = self.api("GET", f"{target}?after={after}")
            yield from page["items"]
            after = page["next"]

    def status(self, job):
        return self.api("GET", f"/v1/jobs/{job}")

    def count(self, job, state):
        return self.status(job)["tasks"][state]

    def results(self, job):
        return list(self.pages(f"/v1/jobs/{job}/results"))

    def workers(self):
        return {worker["name"]: worker for worker in self.api("GET", "/v1/workers")["items"]}

    def metric(self, series):
        text = self.http("GET", "/metrics", token=self.token("metrics"))[1].decode()
        return next((float(line.split()[-1]) for line in text.splitlines() if line.startswith(series + " ")), None)
