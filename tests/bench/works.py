"""The tasks that every scheduler is given. A task that gives its input back can have its result checked."""

import subprocess
import time

SLOTS = 4
NAP_SECONDS = 0.02


def echo(text):
    return text


def true(text):
    subprocess.run(["/bin/true", text], check=True)
    return text


def nap(text):
    time.sleep(NAP_SECONDS)
    return text


def timed_wink(_):
    began = time.monotonic()
    time.sleep(0.001)
    return [began, time.monotonic()]


def inputs(count):
    """Distinct, and of 16 bytes each."""
    return [f"{number:016}" for number in range(count)]
