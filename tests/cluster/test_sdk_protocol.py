"""Both SDKs' end of the handler protocol, with the test in the worker's place, so that it decides every order."""

import json
import os
import subprocess

import pytest

from harness import PATIENCE
from sdks import PYTHON_PATH, probe_command

IN_ORDER = ["cpp-plain", "python-plain"]
AT_ONCE = ["cpp-several", "python-several", "python-awaiting"]


class Pipes:
    def __init__(self, process):
        self.process = process
        self.ready = self.read()

    def write(self, *messages):
        self.process.stdin.write("".join(json.dumps(message) + "\n" for message in messages))
        self.process.stdin.flush()

    def read(self):
        return json.loads(self.process.stdout.readline())

    def answers(self, count):
        """By id, each with the `log` that came before it."""
        answers, logs = {}, {}
        while len(answers) < count:
            message = self.read()
            if "log" in message:
                logs[message["id"]] = logs.get(message["id"], "") + message["log"]
            elif message.keys() & {"output", "error", "cancelled"}:
                assert message["id"] not in answers
                answers[message["id"]] = message | {"log": logs.get(message["id"], "")}
        return answers


def task(id, act, **order):
    return {"id": id, "attempt": 1, "input": {"act": act, **order}}


@pytest.fixture
def pipes(kind):
    env = os.environ | PYTHON_PATH | {"DORAMI_WORKER": "w"}
    # `timeout` turns a handler that hangs into a failure.
    command = ["timeout", str(PATIENCE), *probe_command(kind)]
    with subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        yield Pipes(process)
    assert process.returncode == 0


@pytest.mark.parametrize("kind", IN_ORDER + AT_ONCE)
def test_each_task_gets_its_own_answer_and_its_own_log(pipes):
    texts = {id: f'é"\\ {id}' for id in range(1, 5)}
    pipes.write(*(task(id, "fail" if id == 3 else "print", text=text) for id, text in texts.items()))
    answers = pipes.answers(4)
    assert texts[3] in answers.pop(3)["error"]
    for id, answer in answers.items():
        text = texts[id]
        assert answer == {"id": id, "output": text, "log": f"out {text}\nerr {text}\nunfinished {text}"}


@pytest.mark.parametrize("kind", IN_ORDER)
def test_an_answer_does_not_wait_for_the_next_task_and_a_waiting_task_can_be_cancelled(pipes):
    assert (pipes.ready["ready"], pipes.ready["ahead"]) == (1, 1024)
    pipes.write(task(1, "echo", text="a"), task(2, "sleep", number=600), task(3, "crash"), task(4, "echo", text="d"))
    assert pipes.answers(1)[1]["output"] == "a"
    pipes.write({"id": 3, "cancel": True})
    assert pipes.answers(1)[3]["cancelled"]
    pipes.write({"id": 1, "cancel": True}, {"id": 2, "cancel": True})
    answers = pipes.answers(2)
    assert "output" not in answers[2]
    assert answers[4]["output"] == "d"


@pytest.mark.parametrize("kind", IN_ORDER)
def test_a_recall_takes_only_tasks_that_wait(pipes):
    pipes.write(task(1, "count", number=1), task(2, "crash"))
    assert "checkpoint" in pipes.read()
    pipes.write({"id": 1, "recall": True}, {"id": 2, "recall": True})
    assert pipes.read() == {"id": 2, "cancelled": True}
    pipes.write({"id": 1, "error": "the disk is full"})
    assert "the disk is full" in pipes.answers(1)[1]["error"]


@pytest.mark.parametrize("kind", AT_ONCE)
def test_a_slow_task_holds_up_no_other(pipes):
    pipes.write(task(1, "sleep", number=600), task(2, "echo", text="b"))
    assert pipes.answers(1)[2]["output"] == "b"
    pipes.write({"id": 1, "cancel": True})
    assert "output" not in pipes.answers(1)[1]


@pytest.mark.parametrize("kind", IN_ORDER + AT_ONCE)
def test_a_checkpoint_waits_for_the_workers_word(pipes):
    pipes.write(task(1, "count", number=1))
    saved = pipes.read()["checkpoint"]
    pipes.write({"id": 1, "cancel": True})
    assert "output" not in pipes.answers(1)[1]

    pipes.write(task(2, "count", number=2) | {"attempt": 2, "checkpoint": saved})
    assert "checkpoint" in pipes.read()
    pipes.write({"id": 2, "saved": True})
    assert pipes.answers(1)[2]["output"] == [1, 2]


@pytest.mark.parametrize("kind", IN_ORDER + AT_ONCE)
def test_a_handler_ends_when_its_worker_goes_away(pipes):
    pipes.write(task(1, "sleep", number=600))
    assert pipes.read() == {"id": 1, "progress": [1, 3]}
    pipes.process.stdin.close()
    assert pipes.process.wait() == 0


@pytest.mark.parametrize("kind", ["cpp-wrapped", "python-wrapped", "python-wrapped_awaiting"])
def test_middleware_nests_around_each_attempt(pipes):
    pipes.write(task(1, "echo", text="a"), task(2, "fail", text="b"))
    answers = pipes.answers(2)
    assert answers[1]["log"] == 'outer before\ninner before\ninner after "a"\nouter after "a"\n'
    assert answers[2]["log"].startswith("outer before\ninner before\ninner error b\nouter error b\n")
