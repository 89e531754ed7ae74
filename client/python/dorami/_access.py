"""Finds the coordinator and the token by the rules of docs/cli.md."""

from __future__ import annotations

import fcntl
import ipaddress
import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import urlsplit

from ._errors import AccessError, Error, Unavailable

_DEFAULT_PORT = 7420
_LONGEST_FILE = 4096


@dataclass(frozen=True)
class Url:
    host: str
    port: int
    tls: bool

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'https' if self.tls else 'http'}://{host}:{self.port}"


@dataclass(frozen=True)
class Token:
    text: str = field(repr=False)
    fingerprint: str


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _parse_url(text: str) -> Url:
    try:
        parts = urlsplit(text if "://" in text else f"https://{text}")
        host, port = parts.hostname or "127.0.0.1", _DEFAULT_PORT if parts.port is None else parts.port
        if parts.scheme not in ("http", "https") or not parts.netloc or port == 0:
            raise ValueError("write https://host:port")
        if parts.path not in ("", "/") or parts.query or parts.fragment or "@" in parts.netloc:
            raise ValueError("write https://host:port, and no more")
        if parts.scheme == "http" and not _is_loopback(host):
            raise ValueError("plain http:// is for loopback only; use https://")
    except ValueError as error:
        raise Error(f"bad URL {text!r}: {error}") from None
    return Url(host, port, parts.scheme == "https")


def _parse_urls(text: str) -> list[Url]:
    return [_parse_url(piece.strip()) for piece in text.split(",")]


def _parse_token(text: str, source: object) -> Token:
    match = re.fullmatch(r"dorami-[a-z]+-([0-9a-f]{64})-[0-9A-Za-z]{1,128}", text.lstrip("\ufeff").strip())
    if not match:
        raise AccessError(
            f"{source} does not hold a Dorami token: copy the whole of a .token file from the coordinator's data folder"
        )
    return Token(match[0], match[1])


def _read(file: Path) -> str:
    try:
        with file.open(encoding="utf-8", errors="surrogateescape") as text:
            return text.read(_LONGEST_FILE).rstrip("\r\n")
    except OSError as error:
        raise AccessError(f"can't read {file}: {error.strerror}") from None


def _is_in_use(data: Path) -> bool:
    try:
        with (data / "lock").open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def _discover_folder() -> Path:
    if os.environ.get("DORAMI_WORKER"):
        raise AccessError("inside a task no cluster is discovered; give Client a url and a token_file")
    state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "dorami"
    if (state / "up").exists() and _is_in_use(announced := Path(_read(state / "up"))):
        return announced
    return state / "coordinator"


class Access:
    """What the caller and the environment say about the coordinator."""

    def __init__(self, urls: str | None, token: str | None, token_file: Path | None, data: Path | None) -> None:
        # An empty URL is most likely an unset variable of the caller's, and must not quietly mean the local cluster.
        text = os.environ.get("DORAMI_URL") or None if urls is None else urls
        self.urls = [] if text is None else _parse_urls(text)
        self._token = None if token is None else _parse_token(token, "the token")
        self._token_file = token_file
        if token is None and token_file is None:
            if file := os.environ.get("DORAMI_TOKEN_FILE"):
                self._token_file = Path(file)
            elif variable := os.environ.get("DORAMI_TOKEN"):
                self._token = _parse_token(variable, "DORAMI_TOKEN")
        folder = data or os.environ.get("DORAMI_DATA")
        self._data = Path(folder) if folder else None

    def find(self) -> tuple[list[Url], Token]:
        """Reads the files afresh. Raises Unavailable if a local coordinator may yet start."""
        urls = self.urls
        token = _parse_token(_read(self._token_file), self._token_file) if self._token_file else self._token
        if urls and token:
            return urls, token
        data = self._data or _discover_folder()
        if not urls:
            if not (data / "url").exists():
                raise Unavailable(f"no coordinator is running with its data in {data}")
            urls = _parse_urls(_read(data / "url"))
        if not token:
            if not (data / "admin.token").exists():
                raise AccessError("no token: give Client a token_file, or set DORAMI_TOKEN_FILE or DORAMI_TOKEN")
            token = _parse_token(_read(data / "admin.token"), data / "admin.token")
        # A job is followed at the cluster that took it, even if another `dorami up` starts meanwhile.
        self._data = data
        # Anyone may have taken the port since the file was written. Over TLS they fail the check and get no secret.
        return [replace(url, tls=True) for url in urls], token
