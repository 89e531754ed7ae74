"""What the benchmarks run through the Python SDK. It is a module of its own, since it travels with each job."""

import time


def echo(text):
    return text


def nap(_):
    began = time.monotonic()
    time.sleep(0.001)
    return [began, time.monotonic()]
