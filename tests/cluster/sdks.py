"""What the tests of the SDKs and the examples share."""

import subprocess
import sys

import pytest

from harness import BUILD, PATIENCE, ROOT

PYTHON_SDK = ROOT / "client/python"
PYTHON_PATH = {"PYTHONPATH": f"{PYTHON_SDK}:{ROOT / 'tests/cluster'}", "PYTHONDONTWRITEBYTECODE": "1"}

only_without_sanitizers = pytest.mark.skipif(
    "-fsanitize" in (BUILD / "CMakeCache.txt").read_text(), reason="slow, and runs no C++ that other tests don't"
)


def probe_command(kind):
    """`kind` is "cpp" or "python", a dash, and the way that it serves."""
    language, way = kind.split("-")
    if language == "cpp":
        return [str(BUILD / "sdk_probe"), "serve", way]
    return [sys.executable, "-m", "dorami", "serve", f"probe:{way}"]


def run_client(cluster, *command, code=0, env=None, cwd=None):
    """Runs a program that can reach the cluster, and checks its exit code."""
    done = subprocess.run(
        [str(word) for word in command],
        env=cluster.client_env() | (env or {}),
        cwd=cwd or cluster.folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=2 * PATIENCE,
    )
    assert done.returncode == code, done.stdout + done.stderr
    return done
