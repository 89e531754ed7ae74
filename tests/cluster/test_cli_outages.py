"""The client with several URLs, and with answers that get lost."""

import contextlib
import socket
import threading
from pathlib import Path

from harness import PATIENCE, until


@contextlib.contextmanager
def losing_answers(port, until_event):
    """A relay to the coordinator that passes requests on, and cuts the connection at each answer until the event."""
    listener = socket.create_server(("127.0.0.1", 0))

    def relay(client):
        with contextlib.suppress(OSError), client, socket.create_connection(("127.0.0.1", port)) as server:
            request = b""
            while not request.endswith(b"}}}") and (part := client.recv(65536)):
                request += part
            server.sendall(request)
            answer = server.recv(65536)
            if until_event.is_set():
                client.sendall(answer)

    def accept():
        with contextlib.suppress(OSError):
            while True:
                relay(listener.accept()[0])

    thread = threading.Thread(target=accept)
    thread.start()
    try:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
    finally:
        listener.shutdown(socket.SHUT_RDWR)
        thread.join()
        listener.close()


def test_a_first_submit_whose_answer_is_lost_makes_one_job_across_a_restart(empty):
    mended = threading.Event()
    with losing_answers(empty.port, mended) as url:
        client = empty.spawn("run", "--detach", "--url", url, "--", "true")
        until(lambda: empty.api("GET", "/v1/jobs")["items"], "the job")
        empty.restart(down_for=2)
        mended.set()
        printed = client.communicate(timeout=PATIENCE)[0].decode()
    assert client.returncode == 0
    assert [job["id"] for job in empty.api("GET", "/v1/jobs")["items"]] == [printed.strip()]


def test_map_prints_each_result_once_when_its_coordinator_moves_to_another_url(cluster):
    with socket.create_server(("127.0.0.1", 0)) as free:
        other = free.getsockname()[1]
    urls = f"https://127.0.0.1:{other},{cluster.url}"
    script = '[ "$1" -le 100 ] || until [ -e "$SCRATCH/go" ]; do sleep 0.05; done; echo "$1"'
    client = cluster.spawn("map", "--url", urls, "--range", "1..200", "--", "sh", "-c", script, "sh", "{}")
    printed = [client.stdout.readline() for _ in range(50)]

    cluster.coordinator.kill()
    cluster.one.kill()
    cluster.port, cluster.coordinator.args[-1] = other, f":{other}"
    cluster.restart()
    (cluster.folder / "go").touch()
    cluster.worker("one")
    printed += client.stdout.readlines()
    assert client.wait(PATIENCE) == 0
    assert sorted(map(int, printed)) == list(range(1, 201))


def test_a_stores_password_shows_in_no_message_and_not_in_ps(bare):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        store = f"postgresql://user:hunter2@127.0.0.1:{silent.getsockname()[1]}/db"
        bare.url = "https://127.0.0.1:1"
        for words in (["init", store], ["init", "--store", store.partition("//")[2]], ["init", f"--stor={store}"]):
            assert "hunter2" not in bare.cli(*words, code=2).err
        server = bare.serve("waiting", "coordinator", "--data", bare.data, "--listen", ":0", "--store", store)
        silent.settimeout(PATIENCE)
        with silent.accept()[0]:
            arguments = Path(f"/proc/{server.process.pid}/cmdline").read_bytes()
    assert b"postgresql://user:" in arguments
    assert b"hunter2" not in arguments + server.log.read_bytes()
