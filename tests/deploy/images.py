"""The images of one test run. All descend from one base, made from the mirror that this machine's apt uses."""

import fcntl
import os
import platform
import shutil
import subprocess
import time

from containers import DOCKER, Project, attempt, run

from harness import BUILD, ROOT


def install(packages):
    return (
        "RUN apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "
        f"{packages} && rm -rf /var/lib/apt/lists/*\n"
    )


def make_package(folder):
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder)
    (package,) = folder.glob("dorami_*.deb")
    return package


def apt_mirror(suite):
    mirrors = run("apt-get", "indextargets", "--format", "$(REPO_URI)", "Origin: Debian", f"Release: {suite}").split()
    assert mirrors, f"apt knows no Debian mirror for {suite}: run apt-get update"
    return mirrors[0]


class Images:
    """Each is made when a test first needs it, and once among all the processes that share `folder`."""

    def __init__(self, name, folder, compose, report):
        """With no `compose` to build it, the product's image holds this machine's build, and nothing is compiled."""
        self.name, self.folder, self._compose, self._report = name, folder, compose, report
        self.base = self._once("base", self._make_base)

    @property
    def product(self):
        return self._once("product", self._compile if self._compose else self._wrap)

    @property
    def variables(self):
        """What points the compose files at these images."""
        return self._variables | {"DORAMI_WORKER_IMAGE": self.product, "PROMETHEUS_IMAGE": self.prometheus}

    @property
    def prometheus(self):
        """Has the user, folder and entry point of prom/prometheus."""
        layout = 'RUN install -d -o nobody /prometheus\nUSER nobody\nWORKDIR /prometheus\nENTRYPOINT ["prometheus"]\n'
        return self._once("prometheus", lambda: self._derive("prometheus", install("prometheus") + layout))

    @property
    def systemd(self):
        return self._once("systemd", lambda: self._derive("systemd", install("systemd")))

    @staticmethod
    def remove(name):
        """Children inherit the base's label, so this also takes the stages that have no name."""
        run("docker", "image", "prune", "--all", "--force", f"--filter=label=dorami.test={name}")

    @property
    def _variables(self):
        return {
            "DORAMI_BASE_IMAGE": self.base,
            "DORAMI_IMAGE": f"{self.name}:product",
            "DORAMI_PROXY_IMAGE": f"{self.name}:delay-proxy",
        }

    def _once(self, tag, make):
        with (self.folder / f"{tag}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            made, failed = self.folder / f"{tag}.made", self.folder / f"{tag}.failed"
            assert not failed.exists(), f"the {tag} image could not be made: see the first test that needed it"
            if not made.exists():
                start = time.monotonic()
                failed.touch()
                make()
                failed.rename(made)
                self._report(f"The {tag} image took {time.monotonic() - start:.0f} s")
        return f"{self.name}:{tag}"

    def _make_base(self):
        base = f"{self.name}:base"
        if attempt("docker", "image", "inspect", base).returncode == 0:
            return
        as_root = [] if os.geteuid() == 0 else ["sudo"]
        suite, root = platform.freedesktop_os_release()["VERSION_CODENAME"], self.folder / "root"
        run(*as_root, "debootstrap", "--variant=minbase", suite, root, apt_mirror(suite), timeout=1200)
        # As in Debian's own image, dpkg does not wait for the disk.
        run(*as_root, "tee", root / "etc/dpkg/dpkg.cfg.d/unsafe-io", input="force-unsafe-io\n")
        pack = [*as_root, "tar", "-c", "-C", root, "--exclude=*.deb", "--exclude=./var/lib/apt/lists/*", "."]
        with subprocess.Popen(pack, stdout=subprocess.PIPE) as tar:
            label = f"--change=LABEL dorami.test={self.name}"
            run("docker", "import", label, "-", base, stdin=tar.stdout, input=None)
        run(*as_root, "rm", "-rf", "--one-file-system", root)

    def _derive(self, tag, steps, context=None, start=""):
        context = context or self.folder / tag
        context.mkdir(exist_ok=True)
        (context / "Dockerfile").write_text((start or f"FROM {self.base}\n") + steps)
        run("docker", "build", "--force-rm", "-t", f"{self.name}:{tag}", context, timeout=900)

    def _compile(self):
        """From a clone, so that the build can lean on no file that git lacks. Uncommitted changes come along."""
        clone = self.folder / "clone"
        commit = run("git", "stash", "create", cwd=ROOT) or run("git", "rev-parse", "HEAD", cwd=ROOT)
        run("git", "clone", "--quiet", "--shared", "--no-checkout", ROOT, clone)
        run("git", "checkout", "--quiet", commit, cwd=clone)
        project = Project(self._compose, clone / "docker/compose.yaml", **self._variables)
        project.run("build", "--force-rm", timeout=3600)

    def _wrap(self):
        """The real Dockerfile's last stage, around what this machine has built."""
        context = self.folder / "context"
        (context / "docker").mkdir(parents=True)
        shutil.copy(DOCKER / "share-token", context / "docker")
        shutil.copy(make_package(self.folder / "package"), context / "dorami.deb")
        shutil.copy(BUILD / "delay_proxy", context)
        last_stage = (DOCKER / "Dockerfile").read_text().partition(" AS runtime\n")[2]
        self._derive(
            "product", last_stage, context, f"FROM {self.base} AS build\nCOPY dorami.deb /\nFROM {self.base}\n"
        )
        self._derive("delay-proxy", 'COPY delay_proxy /\nUSER 65534\nENTRYPOINT ["/delay_proxy"]\n', context)
