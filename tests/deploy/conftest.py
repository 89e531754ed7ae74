import os
import shutil
import tempfile
from pathlib import Path

import pytest
from containers import attempt, run
from images import Images, make_package

from harness import lines


def pytest_addoption(parser):
    parser.addoption("--compose", action="append", default=[], help="a further Compose program to check with")
    parser.addoption("--run-with", help="the Compose program for every test that starts containers")
    parser.addoption("--no-engine", action="store_true", help="skip whatever needs a Docker engine")
    parser.addoption("--host-binary", action="store_true", help="put build/release in the image, and compile nothing")
    parser.addoption("--keep-images", action="store_true", help="keep them as dorami-test-kept, for the next run")


def is_the_first_process(config):
    """With `-n`, it starts others, which run the tests."""
    return not hasattr(config, "workerinput")


def shared_folder():
    return Path(os.environ["DORAMI_TEST_FOLDER"])


def pytest_configure(config):
    if is_the_first_process(config):
        os.environ["DORAMI_TEST_FOLDER"] = tempfile.mkdtemp(prefix="dorami-test-")


def pytest_terminal_summary(terminalreporter):
    for line in dict.fromkeys(lines(shared_folder() / "report")):
        terminalreporter.write_line(line)


def pytest_unconfigure(config):
    if not is_the_first_process(config):
        return
    if (shared_folder() / "base.made").exists() and not config.getoption("keep_images"):
        Images.remove(images_name(config))
    shutil.rmtree(shared_folder())


def images_name(config):
    return "dorami-test-kept" if config.getoption("keep_images") else shared_folder().name.replace("_", "x")


@pytest.fixture(scope="session")
def report():
    """Prints a line after the tests."""
    with (shared_folder() / "report").open("a", buffering=1) as file:
        yield lambda line: file.write(line + "\n")


@pytest.fixture(scope="session")
def composes(pytestconfig, report):
    """This machine's Compose programs, and then those that were named."""
    own = [["docker", "compose"], ["docker-compose"]]
    found = [one for one in own if shutil.which(one[0]) and attempt(*one, "version").returncode == 0]
    found += [[path] for path in pytestconfig.getoption("compose")]
    if not found:
        pytest.skip("THERE IS NO COMPOSE")
    report("Compose programs: " + ", ".join(" ".join(one) for one in found))
    return found


@pytest.fixture(scope="session")
def compose(pytestconfig, composes):
    chosen = pytestconfig.getoption("run_with")
    return [chosen] if chosen else composes[0]


@pytest.fixture(scope="session")
def package(tmp_path_factory):
    return make_package(tmp_path_factory.mktemp("package"))


@pytest.fixture(scope="session")
def images(pytestconfig, composes, report):
    if pytestconfig.getoption("no_engine"):
        pytest.skip("THERE IS NO DOCKER ENGINE")
    report("NOT RUN: Grafana, for want of an image. Its dashboard's queries are sent to Prometheus directly.")
    compiler = None if pytestconfig.getoption("host_binary") else composes[0]
    return Images(images_name(pytestconfig), shared_folder(), compiler, report)


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    """A folder with two unrelated pairs for dorami.example: fullchain.pem and privkey.pem, other.pem and other.key."""
    folder = tmp_path_factory.mktemp("tls")
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=dorami.example".split()
    for certificate, key in (("fullchain.pem", "privkey.pem"), ("other.pem", "other.key")):
        run(*request, "-addext", "subjectAltName=DNS:dorami.example", "-out", certificate, "-keyout", key, cwd=folder)
        (folder / key).chmod(0o644)
    folder.chmod(0o755)
    return folder
