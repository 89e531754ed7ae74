"""Celery: prefork workers of four processes, with Redis as the broker and for the results."""

import asyncio
import contextlib
import json
import os
import subprocess
import sys
from pathlib import Path

import redis.asyncio
from celery import Celery as App

import works
from peers.links import port_at
from peers.redis_list import redis_server
from peers.running import running


class Celery:
    """Hears every result on one subscription. That is cheaper than `AsyncResult.get`, and many can wait at once."""

    def __init__(self, url):
        self.app, self.waiting = App(broker=url), {}

    async def listen(self, subscription):
        async for message in subscription.listen():
            result = json.loads(message["data"])
            self.waiting.pop(result["task_id"]).set_result(result["result"])

    def send(self, work, text):
        result = asyncio.Future()
        self.waiting[self.app.send_task(work.__name__, [text]).id] = result
        return result

    async def one(self, work, text):
        assert await self.send(work, text) == text

    async def batch(self, work, texts):
        assert await asyncio.gather(*[self.send(work, text) for text in texts]) == texts


@contextlib.asynccontextmanager
async def start(rtts, for_batches, durable=False):
    """If `durable`, it acknowledges late, and its Redis syncs each write."""
    # Celery's own variables would override its broker.
    for name in [name for name in os.environ if name.startswith("CELERY_")]:
        del os.environ[name]
    with contextlib.ExitStack() as stack:
        port = stack.enter_context(redis_server(durable))
        for number, rtt_ms in enumerate(rtts):
            url = f"redis://127.0.0.1:{port_at(stack, port, rtt_ms)}"
            env = os.environ | {"CELERY_BROKER_URL": url, "CELERY_RESULT_BACKEND": url}
            env |= {"PEER_DURABLE": "yes"} if durable else {}
            command = [sys.executable, "-m", "celery", "--app", "peers.celery_worker", "worker", "-n", f"w{number}"]
            command += ["--concurrency", works.SLOTS, "--without-gossip", "--without-mingle", "--without-heartbeat"]
            command += ["--prefetch-multiplier", 64] if for_batches and rtt_ms is None else []
            stack.enter_context(running(*command, env=env, cwd=Path(works.__file__).parent, stderr=subprocess.DEVNULL))
        url = f"redis://127.0.0.1:{port}"
        async with redis.asyncio.from_url(url) as store, store.pubsub(ignore_subscribe_messages=True) as results:
            while int(await store.get("ready") or 0) < len(rtts):
                await asyncio.sleep(0.05)
            await results.psubscribe("celery-task-meta-*")
            celery = Celery(url)
            listener = asyncio.create_task(celery.listen(results))
            yield celery
            listener.cancel()
