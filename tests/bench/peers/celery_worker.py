"""What Celery's workers import. Their broker and backend come from the environment."""

import os

from celery import Celery
from celery.signals import worker_ready

import works

app = Celery()
app.conf.task_acks_late = "PEER_DURABLE" in os.environ
for work in (works.echo, works.true, works.nap):
    app.task(name=work.__name__)(work)


@worker_ready.connect
def say_ready(**_):
    app.backend.client.incr("ready")
