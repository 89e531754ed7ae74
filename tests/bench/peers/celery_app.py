"""Celery's worker imports this. As a program, `celery_app.py MEASURE COUNT` is its client, and prints JSON."""

import json
import os
import sys
import time

from celery import Celery

app = Celery("celery_app", broker=os.environ["PEER_REDIS"], backend=os.environ["PEER_REDIS"])
app.conf.task_acks_late = bool(os.environ["PEER_DURABLE"])


@app.task(name="echo")
def echo(text):
    return text


def batch(count):
    inputs = [f"{number:016}" for number in range(count)]
    began = time.perf_counter()
    results = [echo.delay(text) for text in inputs]
    assert [result.get(timeout=60) for result in results] == inputs
    return time.perf_counter() - began


def one_at_a_time(count):
    return [batch(1) for _ in range(count)]


if __name__ == "__main__":
    one_at_a_time(50)
    print(json.dumps({"batch": batch, "one_at_a_time": one_at_a_time}[sys.argv[1]](int(sys.argv[2]))))
