"""A handler on the bare protocol that does what each input says. Its argument is its first line, as JSON."""

import json
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

GREETING = json.loads(sys.argv[1])
SCRATCH = Path(os.environ["SCRATCH"])
writing = threading.Lock()
inboxes = {}
waiting = {}


def say(**line):
    with writing:
        print(json.dumps(line), flush=True)


def record(name, text):
    with (SCRATCH / name).open("a") as file:
        print(text, file=file)


def ask(task, **request):
    say(id=task["id"], **request)
    return inboxes[task["id"]].get()


def run(task):
    key, value = task["id"], task.get("input")
    word, _, rest = value.partition(" ") if isinstance(value, str) else ("", "", "")
    record("runs", value)
    if word in ("segfault", "exit", "garbage", "stranger", "deaf"):
        print(f"last words of {word}", file=sys.stderr, flush=True)
    match word:
        case "segfault":
            signal.raise_signal(signal.SIGSEGV)
        case "exit":
            os._exit(0)
        case "garbage":
            with writing:
                print("hello \x1b[2J", flush=True)
            time.sleep(600)
        case "stranger":
            return say(id=key + 100_000, output=1)
        case "twice":
            say(id=key, output="first")
        case "deaf":
            time.sleep(600)
        case "freeze":
            signal.raise_signal(signal.SIGSTOP)
        case "sleep":
            time.sleep(float(rest))
        case "await":
            while not (SCRATCH / rest).exists():
                time.sleep(0.01)
        case "listen":
            inboxes[key].get()
            record("cancels", value)
            value = "partial"
        case "fail":
            return say(id=key, error="no good", details="Traceback:\n  here")
        case "later" if task["attempt"] == 1:
            return say(id=key, error="busy", retry_after=0.2)
        case "task":
            value = task
        case "pid":
            value = os.getpid()
        case "file":
            value = Path(rest).read_text()
        case "write":
            Path(rest).write_text(rest)
        case "large":
            value = "x" * int(rest)
        case "stray":
            value = subprocess.Popen(["sleep", "600"], start_new_session=True).pid
        case "talk":
            print("on stderr", file=sys.stderr, flush=True)
            say(id=key, log="in a line")
            say(id=key, progress=[1, 2])
        case "spawn":
            say(id=key, spawn=json.loads(rest))
        case "resume" if "checkpoint" not in task:
            say(id=key, spawn=["kept"])
            assert ask(task, checkpoint={"at": 5}) == {"id": key, "saved": True}
            say(id=key, spawn=["dropped"])
            return os._exit(3) if rest == "crash" else say(id=key, error="once")
        case "resume":
            value = task["checkpoint"]
        case "outputs":
            value = ask(task, input_of=rest)
    say(id=key, output=value)


def serve(order):
    while True:
        if task := waiting.pop(order.get(), None):
            run(task)


def main():
    record("starts", os.getpid())
    order = queue.SimpleQueue()
    for _ in range(GREETING["ready"]):
        threading.Thread(target=serve, args=[order], daemon=True).start()
    say(**GREETING)
    for line in map(json.loads, sys.stdin):
        key = line["id"]
        if "attempt" in line:
            inboxes[key], waiting[key] = queue.SimpleQueue(), line
            order.put(key)
        elif ("cancel" in line or "recall" in line) and waiting.pop(key, None):
            say(id=key, cancelled=True)
        elif "recall" not in line:
            inboxes[key].put(line)


main()
