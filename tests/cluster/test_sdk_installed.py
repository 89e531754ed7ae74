"""Both SDKs, installed outside the checkout."""

import shutil
import sys

import pytest

from harness import BUILD, ROOT
from sdks import PYTHON_SDK, only_without_sanitizers, run_client

pytestmark = only_without_sanitizers

# With the system's setuptools and wheel, so that no package index is asked.
PIP = [sys.executable, "-m", "pip", "--disable-pip-version-check", "--no-cache-dir", "--quiet"]
OFFLINE = ["--no-index", "--no-build-isolation"]


def test_cpp_through_find_package(cluster):
    source = shutil.copytree(ROOT / "examples/cpp", cluster.folder / "source")
    run_client(cluster, "cmake", "--install", BUILD, "--component", "sdk", "--prefix", "prefix")
    for file in (cluster.folder / "prefix").rglob("*.cmake"):
        assert str(ROOT) not in file.read_text()
    run_client(
        cluster, "cmake", "-S", source, "-B", "out", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={cluster.folder}/prefix"
    )
    run_client(cluster, "cmake", "--build", "out", "--target", "primes")
    assert run_client(cluster, "out/primes", 1000).stdout == "168\n"


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_python_through_pip(cluster, source):
    repository = cluster.folder / "repository"
    copy = shutil.copytree(PYTHON_SDK, repository / "client/python")
    if source == "wheel":
        run_client(cluster, *PIP, "wheel", *OFFLINE, copy)
        [package] = cluster.folder.glob("dorami-*.whl")
    else:
        git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
        for command in (["init"], ["add", "."], ["commit", "-m", "The SDK"]):
            run_client(cluster, *git, *command, cwd=repository)
        package = f"git+file://{repository}#subdirectory=client/python"
    site = cluster.folder / "site-packages"
    run_client(cluster, *PIP, "install", *OFFLINE, "--target", site, package)
    shutil.rmtree(repository)

    assert (site / "dorami/py.typed").exists()
    script = shutil.copy(ROOT / "examples/python/count_words.py", cluster.folder)
    (cluster.folder / "text").write_text("a b a")
    assert run_client(cluster, sys.executable, script, "text", env={"PYTHONPATH": str(site)}).stdout == "2 a\n1 b\n"
