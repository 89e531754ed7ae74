"""Works out which files must travel with a job."""

from __future__ import annotations

import ast
import base64
import functools
import hashlib
import inspect
import os
import sys
import sysconfig
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from ._errors import ShippingError
from ._handler import Handler

SDK_FOLDER = Path(__file__).resolve().parent

_MOST_FILES = 20_000
_LONGEST_PATH = 512
_BLOCK = 1 << 18
_SOURCES_REMEMBERED = 1024


class Bundle:
    """Local files, by their place in the job's folder."""

    def __init__(self) -> None:
        self._sources: dict[str, Path] = {}
        self._has_sdk = False
        self.listing: list[dict[str, Any]] = []

    def __bool__(self) -> bool:
        return bool(self._sources)

    def add(self, path: str | os.PathLike[str]) -> None:
        """As `--file` does: a path below the working folder keeps its place, and any other takes its last name."""
        source = Path(os.path.normpath(path))
        is_outside = source.is_absolute() or source.parts[:1] == ("..",)
        self.add_tree(source, Path(Path(os.path.abspath(source)).name) if is_outside else source)

    def add_tree(self, source: Path, place: Path, wanted: Callable[[Path], bool] = lambda _: True) -> None:
        if len(str(place)) >= _LONGEST_PATH:
            raise ShippingError(f"can't ship {source}: its path is longer than {_LONGEST_PATH} bytes")
        if source.is_file():
            self._insert(source, str(place))
        elif not source.is_dir():
            raise ShippingError(
                f"can't ship {source}: {'not a file or a folder' if source.exists() else 'no such file'}"
            )
        elif entries := sorted(source.iterdir()):
            for entry in filter(wanted, entries):
                self.add_tree(entry, place / entry.name, wanted)
        elif place.parts:
            self._insert(source, f"{place}/")

    def add_sdk(self) -> None:
        self._has_sdk = True
        for place, source in _sdk()[0]._sources.items():
            self._insert(source, place)

    def _insert(self, source: Path, place: str) -> None:
        known = self._sources.setdefault(place, source)
        if known is not source and not known.samefile(source):
            raise ShippingError(f"can't ship {source}: {known} also goes to '{place}'")
        if len(self._sources) > _MOST_FILES:
            raise ShippingError(f"can't ship {source}: a job ships at most {_MOST_FILES} files")

    def read(self) -> Iterator[bytes]:
        """The files' bytes end to end. It fills `listing` from those same bytes, so a file may change meanwhile."""
        sdk, content = _sdk() if self._has_sdk else (Bundle(), b"")
        self.listing += sdk.listing
        yield content
        for place in sorted(self._sources.keys() - sdk._sources.keys()):
            source = self._sources[place]
            if place.endswith("/"):
                self.listing.append({"path": place})
                continue
            digest = hashlib.sha256()
            try:
                with open(source, "rb", buffering=0) as file:
                    while block := file.read(_BLOCK):
                        digest.update(block)
                        yield block
                    size, executable = file.tell(), bool(os.fstat(file.fileno()).st_mode & 0o100)
            except OSError as error:
                raise ShippingError(f"can't ship {source}: {error.strerror}") from None
            self.listing.append({"path": place, "size": size, "sha256": digest.hexdigest(), "executable": executable})

    def in_base64(self, content: bytearray) -> tuple[bytes, bytes]:
        """`content` is what `read` gave. It is encoded in two parts, since the SDK at its start is always the same."""
        start = _sdk_in_base64() if self._has_sdk else b""
        return start, base64.b64encode(content[len(start) // 4 * 3 :])


def _is_kept(entry: Path) -> bool:
    return entry.name != "__pycache__" and not entry.name.startswith(".")


def _is_source(entry: Path) -> bool:
    return _is_kept(entry) and (entry.suffix == ".py" or entry.is_dir())


@functools.cache
def _sdk() -> tuple[Bundle, bytes]:
    """The SDK's files and their bytes. They are read once, as they are imported once."""
    bundle = Bundle()
    bundle.add_tree(SDK_FOLDER, Path("dorami"), _is_source)
    return bundle, b"".join(bundle.read())


@functools.cache
def _sdk_in_base64() -> bytes:
    """Less the last byte or two, if those would need padding."""
    content = _sdk()[1]
    return base64.b64encode(content[: len(content) // 3 * 3])


@functools.cache
def _is_in_stdlib(folder: Path) -> bool:
    return folder.is_relative_to(sysconfig.get_path("stdlib"))


class _Outline(NamedTuple):
    # From the source and not from sys.modules, which lacks what a function imports when it runs.
    imports: tuple[str, ...]
    # The lines under each `if __name__ == "__main__":`.
    guarded: tuple[range, ...]


@functools.lru_cache(_SOURCES_REMEMBERED)
def _outline(source: bytes) -> _Outline:
    """Parsing takes longer than a small job does. It is remembered by content, so no edit can be missed."""
    try:
        module = ast.parse(source)
    except (SyntaxError, ValueError):  # Nothing can import it, so it needs nothing.
        return _Outline((), ())
    imports: list[str] = []
    for node in ast.walk(module):
        if isinstance(node, ast.Import):
            imports += (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and node.level == 0:
            imports.append(node.module)
    guarded = tuple(
        range(node.lineno + 1, (node.body[-1].end_lineno or 0) + 1)
        for node in module.body
        if isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'"
    )
    return _Outline(tuple(name.partition(".")[0] for name in imports), guarded)


def _add_modules(bundle: Bundle, root: Path, names: list[str], follow: bool) -> None:
    """Adds those of the modules and packages that lie in `root` and, with `follow`, all there that they import."""
    seen = {"dorami"}
    while names:
        name = names.pop()
        if name in seen:
            continue
        seen.add(name)
        # Most names are those of installed modules, and this passes over them many times faster than Path does.
        if not (os.access(f"{root}/{name}", os.F_OK) or os.access(f"{root}/{name}.py", os.F_OK)):
            continue
        folder, file = root / name, root / f"{name}.py"
        is_package = (folder / "__init__.py").is_file()
        if file.is_file() and not is_package:
            bundle.add_tree(file, Path(file.name))
            sources = [file]
        elif sources := list(folder.rglob("*.py")):
            bundle.add_tree(folder, Path(name), _is_kept if is_package else _is_source)
        if follow:
            names += [imported for source in sources for imported in _outline(source.read_bytes()).imports]


def _name_in(module: ModuleType, function: Callable[..., Any]) -> str | None:
    name: str = getattr(function, "__qualname__", "")
    found: object = module
    for part in name.split("."):
        found = getattr(found, part, None)
    if found is function:
        return name
    return next((name for name, value in vars(module).items() if value is function), None)


def _is_under_main_guard(file: Path, function: Callable[..., Any]) -> bool:
    code = getattr(inspect.unwrap(function), "__code__", None)
    return code is not None and any(code.co_firstlineno in lines for lines in _outline(file.read_bytes()).guarded)


def ship(function: Callable[..., Any], bundle: Bundle) -> list[str]:
    """Adds the SDK and the function's code to `bundle`, and returns the command that serves the function."""

    def refuse(why: str) -> ShippingError:
        return ShippingError(f"can't ship {getattr(function, '__qualname__', function)}: {why}")

    module = sys.modules.get(getattr(function, "__module__", None) or "")
    name = module and _name_in(module, function)
    if not module or not name:
        raise refuse(
            "a worker finds a function by its name, so define it with `def` at the top level of a file, "
            "and put what else it needs in its input"
        )
    if inspect.isgeneratorfunction(function.function if isinstance(function, Handler) else function):
        raise refuse("a task has one output, so return a list in place of `yield`")
    spec, file = module.__spec__, Path(getattr(module, "__file__", None) or "")
    if spec is None and not file.is_file():
        raise refuse("it has no source file, as in a notebook or at the prompt; move it to a module and import that")
    if module.__name__ == "__main__" and _is_under_main_guard(file, function):
        raise refuse('a worker does not run what is under `if __name__ == "__main__":`; define it above that')

    bundle.add_sdk()
    if spec is None or spec.name == "__main__":
        bundle.add_tree(file, Path(file.name))
        _add_modules(bundle, file.resolve().parent, list(_outline(file.read_bytes()).imports), follow=True)
        return ["python3", "-m", "dorami", "serve", f"./{file.name}:{name}"]
    if file.is_file():
        root = file.absolute().parents[spec.name.count(".") + (file.stem == "__init__")]
        top = spec.name.partition(".")[0]
        if root.name in ("site-packages", "dist-packages"):
            # An installed package with compiled parts is for the worker to have, like all that it depends on.
            if not any((root / top).rglob("*.so")):
                _add_modules(bundle, root, [top], follow=False)
        elif not _is_in_stdlib(root):
            _add_modules(bundle, root, [top], follow=True)
    return ["python3", "-m", "dorami", "serve", f"{spec.name}:{name}"]
