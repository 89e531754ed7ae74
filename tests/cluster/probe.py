"""Functions for the tests of the Python SDK. The handlers do what tests/support/sdk_probe.cpp does."""

import asyncio
import os
import signal
import sys

import dorami


def act_at_once(order, context):
    act, text, number = order["act"], order.get("text", ""), order.get("number", 0)
    if act == "fail":
        raise ValueError(text)
    if act == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    if act == "where":
        return [context.job, context.step, context.index]
    if act == "later" and context.attempt == 1:
        context.retry_after(number)
    if act == "print":
        print("out", text)
        print("err", text, file=sys.stderr)
        print("unfinished", text, end="")
    if act == "sleep":
        context.progress(1, 3)
    if act == "split" and number > 0:
        context.spawn(*({"act": "split", "text": text + half, "number": number - 1} for half in "lr"))
    return text


def attempts_so_far(context):
    return [*(context.last_checkpoint or []), context.attempt]


def fail_unless_last(order, context):
    if len(attempts_so_far(context)) < order["number"]:
        raise RuntimeError("not there yet")
    return attempts_so_far(context)


def plain(order, context):
    output = act_at_once(order, context)
    if order["act"] == "sleep":
        context.sleep(order["number"])
    if order["act"] == "count":
        context.checkpoint(attempts_so_far(context))
        return fail_unless_last(order, context)
    return context.outputs_of(output) if order["act"] == "gather" else output


@dorami.handler
async def awaiting(order, context):
    output = act_at_once(order, context)
    if order["act"] == "sleep":
        await asyncio.sleep(order["number"])
    if order["act"] == "count":
        await context.checkpoint(attempts_so_far(context))
        return fail_unless_last(order, context)
    return await context.outputs_of(output) if order["act"] == "gather" else output


class Narrate(dorami.Middleware):
    def __init__(self, name):
        self.name = name

    def before(self, context):
        context.log(f"{self.name} before")

    def after(self, context, output):
        context.log(f'{self.name} after "{output}"')

    def on_error(self, context, error):
        context.log(f"{self.name} error {error}")


several = dorami.handler(concurrency=4)(plain)
wrapped = dorami.handler(middleware=[Narrate("outer"), Narrate("inner")])(plain)
wrapped_awaiting = dorami.handler(middleware=[Narrate("outer"), Narrate("inner")])(awaiting.function)


def echo(value):
    return value


def reciprocal(number):
    return 1 / number


def as_set(value):
    return {value}


def repeat(count):
    return "é" * count


def leave(how):
    if how == "fork":
        return os.waitpid(os.fork() or sys.exit(0), 0)[1]
    raise {"exit": SystemExit, "interrupt": KeyboardInterrupt}[how]


leave_on_threads = dorami.handler(concurrency=2)(leave)


def read(path):
    with open(path) as file:
        return file.read()
