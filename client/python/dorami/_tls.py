"""Connects to a coordinator that the token vouches for.

A token holds only the SHA-256 of the cluster's CA. A first handshake, which trusts and sends nothing, fetches that CA.
Every real connection then has OpenSSL verify the server's chain with it as the only trust anchor.
"""

from __future__ import annotations

import hashlib
import socket
import ssl
from collections.abc import Iterator

from ._access import Url
from ._errors import AccessError

_HANDSHAKE_RECORD = 22
_CERTIFICATE_MESSAGE = 11
_LONGEST_HANDSHAKE = 1 << 18

_trusting: dict[str, ssl.SSLContext] = {}


def _new_context() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    # The CA signs only this cluster's coordinators, under whatever name they are reached.
    context.check_hostname = False
    # The first asks for the cluster's certificate, where a coordinator also has one for browsers.
    context.set_alpn_protocols(["dorami", "http/1.1"])
    return context


def _frames(data: bytes, head: int, length: int) -> Iterator[tuple[int, bytes]]:
    """Gives the first byte and the body of each frame, whose `head` bytes end in `length` bytes of its body's size."""
    at = 0
    while at + head <= len(data):
        end = at + head + int.from_bytes(data[at + head - length : at + head], "big")
        yield data[at], data[at + head : end]
        at = end


def _shown_certificates(url: Url, timeout: float) -> list[bytes]:
    """Before 3.13, `ssl` shows only a chain's first certificate. TLS 1.2 sends them all in the clear."""
    context = _new_context()
    context.verify_mode = ssl.CERT_NONE
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    incoming, outgoing, received = ssl.MemoryBIO(), ssl.MemoryBIO(), b""
    session = context.wrap_bio(incoming, outgoing, server_hostname=url.host)
    with socket.create_connection((url.host, url.port), timeout) as connection:
        while True:
            try:
                session.do_handshake()
                break
            except ssl.SSLWantReadError:
                connection.sendall(outgoing.read())
            data = connection.recv(1 << 16)
            if not data or len(received) > _LONGEST_HANDSHAKE:
                raise ConnectionError("the TLS handshake broke off")
            incoming.write(data)
            received += data
    handshake = b"".join(body for kind, body in _frames(received, 5, 2) if kind == _HANDSHAKE_RECORD)
    chain = next((body for kind, body in _frames(handshake, 4, 3) if kind == _CERTIFICATE_MESSAGE), b"")
    return [certificate for _, certificate in _frames(chain[3:], 3, 3)]


def _stranger(url: Url) -> AccessError:
    return AccessError(
        f"{url} is not the coordinator that this token is for: the token's CA did not sign its certificate"
    )


def _context_for(url: Url, fingerprint: str, timeout: float) -> ssl.SSLContext:
    if fingerprint not in _trusting:
        shown = {hashlib.sha256(each).hexdigest(): each for each in _shown_certificates(url, timeout)}
        if fingerprint not in shown:
            raise _stranger(url)
        context = _new_context()
        context.load_verify_locations(cadata=shown[fingerprint])
        _trusting[fingerprint] = context
    return _trusting[fingerprint]


def connect(url: Url, fingerprint: str, timeout: float) -> socket.socket:
    """Over TLS it raises AccessError, with nothing sent, unless that CA signed the server's certificate."""
    context = _context_for(url, fingerprint, timeout) if url.tls else None
    connection = socket.create_connection((url.host, url.port), timeout)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    try:
        return context.wrap_socket(connection, server_hostname=url.host) if context else connection
    except ssl.SSLCertVerificationError:
        raise _stranger(url) from None
