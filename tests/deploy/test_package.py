"""The .deb and `cmake --install`, from build/release."""

import subprocess

import pytest
from containers import json_lines, run, started, wait

from harness import BUILD, ROOT

ADMIN = "dorami {} --data /var/lib/dorami"
# Docker has given the container a cgroup of its own, but read-only.
BOOT = """
cgroup=/sys/fs/cgroup
[ ! -d $cgroup/systemd ] || cgroup=$cgroup/systemd
mount -o remount,bind,rw $cgroup
exec env container=docker /lib/systemd/systemd --unit=basic.target
"""


def install(host, package):
    run("docker", "cp", package, f"{host.id}:/root/dorami.deb")
    host.shell("apt-get update; DEBIAN_FRONTEND=noninteractive apt-get install -y /root/dorami.deb")


def task(host, script):
    return host.attempt("dorami", "run", "--data", "/var/lib/dorami", "--", "sh", "-c", script)


def wait_for_worker(host):
    wait(lambda: host.attempt(*"dorami health --data /var/lib/dorami".split()).returncode == 0, "the coordinator")
    wait(lambda: '"ready"' in host.shell(ADMIN.format("workers --json")), "the worker")


def test_an_installed_build_runs_a_job_outside_the_checkout(tmp_path):
    prefix = tmp_path / "prefix"
    run("cmake", "--install", BUILD, "--prefix", prefix)
    assert str(ROOT) not in run("readelf", "--dynamic", prefix / "bin/dorami")
    place = {"cwd": tmp_path, "env": {"PATH": f"{prefix}/bin:/usr/bin:/bin", "XDG_STATE_HOME": str(tmp_path)}}
    with subprocess.Popen(["dorami", "up", "--listen", "127.0.0.1:0"], stdout=subprocess.PIPE, **place) as up:
        try:
            assert b"Dorami is up" in up.stdout.readline()
            script = 'readlink -f "$(command -v dorami)"'
            assert run("dorami", "run", "--", "sh", "-c", script, **place) == str(prefix / "bin/dorami")
        finally:
            up.terminate()
    assert up.returncode == 0

    complete = """source "$1"; COMP_WORDS=(dorami worker --reg) COMP_CWORD=2
        $(complete -p dorami | sed 's/.*-F \\([^ ]*\\).*/\\1/') dorami --reg worker; echo "${COMPREPLY[@]}" """
    assert run("bash", "-c", complete, "bash", prefix / "share/bash-completion/completions/dorami") == "--region"
    assert "run-as" in (prefix / "share/zsh/vendor-completions/_dorami").read_text()
    assert "run-as" in (prefix / "share/fish/vendor_completions.d/dorami.fish").read_text()


def test_the_package_installs_in_a_clean_container_and_runs_a_job(images, package):
    with started(images.base, "sleep", "infinity") as host:
        install(host, package)
        run("docker", "exec", "-d", host.id, "dorami", "up", "--data", "/var/lib/dorami")
        wait_for_worker(host)
        assert host.shell("seq 3 | " + ADMIN.format("map -k") + " -- expr 7 '*' {}") == "7\n14\n21"
        assert host.shell("dpkg --verify dorami") == ""


@pytest.fixture(scope="module")
def host(images, package):
    """A container that systemd has booted, with the package installed. The units' confinement needs SYS_ADMIN."""
    options = "--cap-add=SYS_ADMIN --security-opt=apparmor=unconfined --cgroupns=private --tmpfs=/run --tmpfs=/run/lock"
    with started(*options.split(), "--tty", images.systemd, "sh", "-ec", BOOT) as host:
        wait(lambda: host.attempt("systemctl", "is-active", "basic.target").returncode == 0, "systemd")
        install(host, package)
        yield host
        print(host.attempt("journalctl", "-u", "dorami*", "--no-pager").stdout)


def state(host, question):
    return host.attempt("systemctl", question, "dorami-coordinator", "dorami-worker").stdout.split()


class TestServices:
    """Each test goes on from the one before."""

    def test_nothing_starts_by_itself(self, host):
        assert state(host, "is-enabled") == ["disabled", "disabled"]
        assert state(host, "is-active") == ["inactive", "inactive"]
        done = host.attempt("systemd-analyze", "verify", "dorami-coordinator.service", "dorami-worker.service")
        assert (done.returncode, done.stderr) == (0, "")

    def test_they_run_a_job_and_listen_on_loopback(self, host):
        host.shell("systemctl enable --now dorami-coordinator")
        wait(lambda: host.attempt("test", "-e", "/var/lib/dorami/url").returncode == 0, "the first start")
        host.shell("install -m 640 -g dorami-worker /var/lib/dorami/worker.token /etc/dorami/worker.token")
        host.shell("systemctl enable --now dorami-worker")
        wait_for_worker(host)
        assert task(host, "dorami checkpoint save 1 && id -un").stdout == "dorami-worker\n"
        sockets = [line.split() for line in host.shell("cat /proc/net/tcp*").splitlines()]
        assert [fields[1] for fields in sockets if fields[3] == "0A"] == [f"0100007F:{7420:04X}"]

    def test_a_task_cannot_read_the_coordinators_secrets(self, host):
        for name in ("admin.token", "store.db"):
            done = task(host, f"cat /var/lib/dorami/{name}")
            assert (done.returncode, done.stdout) == (1, "") and "Permission denied" in done.stderr
        assert task(host, "grep NoNewPrivs /proc/self/status").stdout.split() == ["NoNewPrivs:", "1"]

    def test_an_upgrade_drains_the_worker_and_keeps_the_settings(self, host):
        host.shell("echo 'region: kept' >> /etc/dorami/worker.yaml")
        script = "touch ~/began; until [ -e ~/go ]; do sleep 0.1; done; echo whole"
        job = host.shell(ADMIN.format("run --detach") + f" -- sh -c '{script}'")
        wait(lambda: host.attempt("test", "-e", "/var/lib/dorami-worker/began").returncode == 0, "the task")
        run("docker", "exec", "-d", host.id, "sh", "-c", "dpkg -i /root/dorami.deb && touch /root/upgraded")
        wait(lambda: "draining" in host.shell("journalctl -u dorami-worker"), "the drain")
        host.shell("touch /var/lib/dorami-worker/go")
        wait(lambda: host.attempt("test", "-e", "/root/upgraded").returncode == 0, "the upgrade")
        wait_for_worker(host)
        (result,) = json_lines(host.shell(ADMIN.format(f"results {job} --json")))
        assert (result["output"], result["attempts"]) == ("whole\n", 1)
        assert task(host, "echo $DORAMI_REGION").stdout == "kept\n"

    def test_run_as_hides_the_worker_token_too(self, host):
        assert task(host, "test -r /etc/dorami/worker.token").returncode == 0
        host.shell("sed -n 's/^#   //p' /usr/share/dorami/run-as.conf | sh -e")
        wait_for_worker(host)
        assert task(host, "dorami checkpoint save 1 && id -un").stdout == "dorami-worker\n"
        assert task(host, "test -r /etc/dorami/worker.token").returncode == 1
        assert host.attempt(*ADMIN.format("run --timeout 0.2s").split(), "--", "sleep", "600").returncode == 124

    def test_a_purge_stops_them_and_keeps_the_store(self, host):
        assert "still holds" in host.shell("dpkg --purge dorami")
        assert state(host, "is-active") == ["inactive", "inactive"]
        host.shell("test -s /var/lib/dorami/store.db; test ! -e /etc/dorami/worker.token")
        assert host.shell("find /etc/systemd -type l -name 'dorami*'") == ""
