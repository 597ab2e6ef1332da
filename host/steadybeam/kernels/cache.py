"""Compiled kernels on disk. A file that is stale, cut or cannot be written only means compiling again.

Numba's own cache watches only a kernel's own file, so after an update it would serve stale callees and constants.
"""

import contextlib
import hashlib
import os
import pickle
import re
import sys
import time
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.serialize import dumps
from numba.misc.appdirs import user_cache_dir

from steadybeam.kernels.linking import Executable
from steadybeam.kernels.processor import CHECKS_BOUNDS, UNIT

_TOOLS = sys.version, numba.__version__, llvmlite.__version__, np.__version__
_IMPORT = re.compile(r"^(?:from ([\w.]+) import (\([^)]*|.*)|import ([\w.]+))", re.MULTILINE)
_SUPERSEDED_S = 24 * 3600
"""Another version's file is deleted at this age. Until then, two installs can share a folder."""


def _digest(*parts: object) -> str:
    return hashlib.blake2s(repr(parts).encode(), digest_size=8).hexdigest()


def _file_of(module: str, package: str) -> Path | None:
    """Of a module of ours or of `package`, without importing it."""
    top, *below = module.split(".")
    if top not in ("steadybeam", package):
        return None
    if loaded := getattr(sys.modules.get(module), "__file__", None):  # A namespace package has no file to start from.
        return Path(loaded)
    path = Path(sys.modules[top].__file__ or "").parent.joinpath(*below)
    return next(filter(Path.is_file, (path.with_suffix(".py"), path / "__init__.py")), None) if below else None


@cache
def _source(module: str, package: str) -> tuple[int, list[str]]:
    """A checksum of a module's source, and every name in its imports that may be a module."""
    file = _file_of(module, package)
    if file is None:
        return 0, []
    source = file.read_bytes()
    names = []
    for parent, members, plain in _IMPORT.findall(source.decode()):
        names += [parent or plain, *(f"{parent}.{member}" for member in re.findall(r"\w+", members))]
    return zlib.crc32(source), [name for name in names if name.partition(".")[0] in ("steadybeam", package)]


@cache
def _stamp(module: str) -> str:
    """Of all the source that a module's kernels can draw on: its own, and whatever that imports."""
    package = module.partition(".")[0]
    reached, waiting = {module}, [module]
    while waiting:
        new = set(_source(waiting.pop(), package)[1]) - reached
        reached |= new
        waiting += new
    return _digest(_TOOLS, [_source(name, package)[0] for name in sorted(reached)])


class KernelCache(NullCache):
    """One file for each signature and processor: a checksum, then the pickled `Executable`."""

    def __init__(self, function: Callable, role: str) -> None:
        self._function, self._role = function, role
        self._stamp = _stamp(function.__module__)  # Now, while the source on disk is what was imported.

    def _paths(self, arguments: Any, context: Any) -> list[Path]:
        """In the order of preference."""
        function = self._function
        closure = [dumps(cell.cell_contents) for cell in function.__closure__ or ()]
        key = _digest(self._role, arguments, closure, context.codegen().magic_tuple(), UNIT, CHECKS_BOUNDS)
        name = f"{function.__module__}.{function.__qualname__}.{key}.{self._stamp}.kernel"
        chosen = vars(numba.config)["CACHE_DIR"]
        beside = Path(function.__code__.co_filename).with_name("__pycache__")
        folders = [chosen] if chosen else [beside, user_cache_dir("steadybeam", appauthor=False)]
        return [Path(folder, re.sub("[<>]", "", name)) for folder in folders]

    def load_overload(self, signature: Any, context: Any) -> Any:
        for path in self._paths(signature, context):
            executable = _read(path)
            # Types of the same name and layout share a file name.
            if executable and executable.signature.args == tuple(signature):
                return executable.load()
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        pickled = dumps(result.library.executable)
        for path in self._paths(signature, result.target_context):
            with contextlib.suppress(OSError):
                return _write(path, pickled)


def _checksum(pickled: bytes) -> bytes:
    return zlib.crc32(pickled).to_bytes(4)


def _read(path: Path) -> Executable | None:
    try:
        stored = path.read_bytes()
        return pickle.loads(stored[4:]) if stored[:4] == _checksum(stored[4:]) else None
    except (OSError, EOFError, AttributeError, ImportError):  # The last two: an argument's class has since moved.
        return None


def _write(path: Path, pickled: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    for other in path.parent.glob(f"{path.name.rsplit('.', 2)[0]}.*"):
        if other.stat().st_mtime < time.time() - _SUPERSEDED_S:
            other.unlink()
    partial = path.with_suffix(f".{os.getpid()}")
    try:
        partial.write_bytes(_checksum(pickled) + pickled)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
