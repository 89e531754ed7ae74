import shutil

import pytest
from containers import attempt, run, unique
from images import Images, make_package

# Those that need the product's image come last, since it is still being compiled.
ORDER = ["test_files", "test_package", "test_image", "test_one_machine", "test_hosts", "test_high_availability_compose"]
REPORT = pytest.StashKey[list]()


def pytest_addoption(parser):
    parser.addoption("--compose", action="append", default=[], help="a further Compose program to check with")
    parser.addoption("--run-with", help="the Compose program for every test that starts containers")
    parser.addoption("--no-engine", action="store_true", help="skip whatever needs a Docker engine")
    parser.addoption("--host-binary", action="store_true", help="put build/release in the image, and compile nothing")
    parser.addoption("--keep-images", action="store_true", help="keep them as dorami-test-kept, for the next run")


def pytest_configure(config):
    config.stash[REPORT] = []


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: ORDER.index(item.path.stem))


def pytest_terminal_summary(terminalreporter, config):
    for line in config.stash[REPORT]:
        terminalreporter.write_line(line)


@pytest.fixture(scope="session")
def report(pytestconfig):
    """Prints a line after the tests."""
    return pytestconfig.stash[REPORT].append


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
def images(pytestconfig, tmp_path_factory, composes, package, report):
    if pytestconfig.getoption("no_engine"):
        pytest.skip("THERE IS NO DOCKER ENGINE")
    keep = pytestconfig.getoption("keep_images")
    images = Images(
        "dorami-test-kept" if keep else unique("images"),
        tmp_path_factory.mktemp("images"),
        composes[0],
        package if pytestconfig.getoption("host_binary") else None,
    )
    yield images
    images.finish()
    report(f"Seconds to make the images: {images.seconds}")
    report("NOT RUN: Grafana, for want of an image. Its dashboard's queries are sent to Prometheus directly.")
    if not keep:
        images.remove()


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
