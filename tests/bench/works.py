"""The tasks that every scheduler is given. Each takes a text and gives it back, so that its result can be checked."""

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


def inputs(count):
    """Distinct, and of 16 bytes each."""
    return [f"{number:016}" for number in range(count)]
