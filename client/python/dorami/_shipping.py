"""Works out which files must travel with a job."""

from __future__ import annotations

import ast
import hashlib
import inspect
import os
import sys
import sysconfig
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from ._errors import ShippingError
from ._handler import Handler

SDK_FOLDER = Path(__file__).resolve().parent

_MOST_FILES = 20_000
_LONGEST_PATH = 512
_BLOCK = 1 << 18


class Bundle:
    """Local files, by their place in the job's folder."""

    def __init__(self) -> None:
        self._sources: dict[str, Path] = {}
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

    def _insert(self, source: Path, place: str) -> None:
        known = self._sources.setdefault(place, source)
        if not known.samefile(source):
            raise ShippingError(f"can't ship {source}: {known} also goes to '{place}'")
        if len(self._sources) > _MOST_FILES:
            raise ShippingError(f"can't ship {source}: a job ships at most {_MOST_FILES} files")

    def read(self) -> Iterator[bytes]:
        """The files' bytes end to end. It fills `listing` from those same bytes, so a file may change meanwhile."""
        for place, source in sorted(self._sources.items()):
            if place.endswith("/"):
                self.listing.append({"path": place})
                continue
            digest = hashlib.sha256()
            with source.open("rb") as file:
                while block := file.read(_BLOCK):
                    digest.update(block)
                    yield block
                size = file.tell()
            executable = bool(source.stat().st_mode & 0o100)
            self.listing.append({"path": place, "size": size, "sha256": digest.hexdigest(), "executable": executable})


def _is_kept(entry: Path) -> bool:
    return entry.name != "__pycache__" and not entry.name.startswith(".")


def _is_source(entry: Path) -> bool:
    return _is_kept(entry) and (entry.suffix == ".py" or entry.is_dir())


def _parse(file: Path) -> ast.Module:
    try:
        return ast.parse(file.read_bytes())
    except (SyntaxError, ValueError):  # Nothing can import it, so it needs nothing.
        return ast.Module([], [])


def _imported_names(file: Path) -> Iterator[str]:
    """From the source and not from sys.modules, which lacks what a function imports when it runs."""
    for node in ast.walk(_parse(file)):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and node.level == 0:
            yield node.module.partition(".")[0]


def _add_modules(bundle: Bundle, root: Path, names: list[str], follow: bool) -> None:
    """Adds those of the modules and packages that lie in `root` and, with `follow`, all there that they import."""
    seen = {"dorami"}
    while names:
        name = names.pop()
        if name in seen:
            continue
        seen.add(name)
        folder, file = root / name, root / f"{name}.py"
        is_package = (folder / "__init__.py").is_file()
        if file.is_file() and not is_package:
            bundle.add_tree(file, Path(file.name))
            sources = [file]
        elif sources := list(folder.rglob("*.py")):
            bundle.add_tree(folder, Path(name), _is_kept if is_package else _is_source)
        if follow:
            names += [imported for source in sources for imported in _imported_names(source)]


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
    return code is not None and any(
        isinstance(node, ast.If)
        and ast.unparse(node.test) == "__name__ == '__main__'"
        and node.lineno < code.co_firstlineno <= (node.body[-1].end_lineno or 0)
        for node in _parse(file).body
    )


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

    bundle.add_tree(SDK_FOLDER, Path("dorami"), _is_source)
    if spec is None or spec.name == "__main__":
        bundle.add_tree(file, Path(file.name))
        _add_modules(bundle, file.resolve().parent, list(_imported_names(file)), follow=True)
        return ["python3", "-m", "dorami", "serve", f"./{file.name}:{name}"]
    if file.is_file():
        root = file.absolute().parents[spec.name.count(".") + (file.stem == "__init__")]
        top = spec.name.partition(".")[0]
        if root.name in ("site-packages", "dist-packages"):
            # An installed package with compiled parts is for the worker to have, like all that it depends on.
            if not any((root / top).rglob("*.so")):
                _add_modules(bundle, root, [top], follow=False)
        elif not root.is_relative_to(sysconfig.get_path("stdlib")):
            _add_modules(bundle, root, [top], follow=True)
    return ["python3", "-m", "dorami", "serve", f"{spec.name}:{name}"]
