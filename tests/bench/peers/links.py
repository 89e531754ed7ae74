"""Puts a peer's worker as far away as one of Dorami's."""

from harness import Proxy


def port_at(stack, port, rtt_ms):
    """A port that leads to `port` with that round trip, until `stack` closes. With None it is `port` itself."""
    if rtt_ms is None:
        return port
    link = Proxy(port, rtt_ms)
    stack.enter_context(link.process)
    stack.callback(link.process.kill)
    return link.port
