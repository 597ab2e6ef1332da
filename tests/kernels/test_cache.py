import errno
import importlib
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numba
import pytest

from steadybeam.kernels import cache

SOURCES = {
    "__init__.py": "",
    "unrelated.py": "",
    "tuning.py": "GAIN = 2\n",
    "inner.py": """
from steadybeam.kernels.compiled import inlined, kernel
from toy import (
    tuning,
)

@kernel
def total(x):
    result = x[0]
    for n in range(1, len(x)):
        result += x[n] * x[n - 1] / 3
    return result

@kernel
def scaled(x):
    return x * tuning.GAIN

@inlined
def shifted(x):
    return scaled(x) + 1
""",
    "outer.py": """
import toy.inner
from steadybeam.kernels.compiled import kernel

@kernel
def answer(x):
    return toy.inner.shifted(x)

@kernel
def head_total(x):
    return toy.inner.total(x[:999])
""",
}


class Toy:
    """A package whose one kernel draws on a kernel, a helper and a constant from other files."""

    def __init__(self, root):
        self.root = root
        (root / "toy").mkdir(parents=True)
        for name, source in SOURCES.items():
            self.write(name, source)

    def write(self, name, source):
        (self.root / "toy" / name).write_text(source)

    @property
    def files(self):
        return list(self.root.rglob("*.kernel"))

    def start(self):
        """As a new process would: the answer for 10, and whether it had to be compiled."""
        for forgetful in (cache._source, cache._stamp):
            forgetful.cache_clear()
        sys.path.insert(0, str(self.root))
        try:
            answer = importlib.import_module("toy.outer").answer
            return answer(10), bool(answer.stats.cache_misses)
        finally:
            del sys.path[0]
            for name in [name for name in sys.modules if name.partition(".")[0] == "toy"]:
                del sys.modules[name]


@pytest.fixture
def toy(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setattr(cache, "user_cache_dir", lambda *_, **__: tmp_path / "install" / "home")
    return Toy(tmp_path / "install")


def test_a_kernel_is_compiled_again_only_when_something_that_it_draws_on_changes(toy):
    assert toy.start() == (21, True)
    toy.write("unrelated.py", "NEW = 1\n")
    assert toy.start() == (21, False)
    toy.write("tuning.py", "GAIN = 3\n")
    assert toy.start() == (31, True)
    toy.write("inner.py", SOURCES["inner.py"].replace("+ 1", "+ 2"))
    assert toy.start() == (32, True)
    assert toy.start() == (32, False)


def test_the_cache_moves_with_the_install(toy):
    toy.start()
    toy.root = Path(shutil.move(toy.root, toy.root.with_name("tracking")))
    assert toy.start() == (21, False)


def test_old_versions_are_cleared_away(toy):
    toy.start()
    old = toy.files
    for file in old:
        os.utime(file, (0, 0))
    toy.write("tuning.py", "GAIN = 3\n")
    toy.start()
    assert len(toy.files) == len(old)
    assert not set(toy.files) & set(old)


@pytest.mark.parametrize(
    "damage",
    [lambda _: b"", lambda whole: whole[: len(whole) // 2], lambda whole: whole[:900] + bytes(512) + whole[1412:]],
    ids=["empty", "cut", "a sector of zeros"],
)
def test_a_damaged_file_is_replaced(toy, damage):
    toy.start()
    for file in toy.files:
        file.write_bytes(damage(file.read_bytes()))
    assert toy.start() == (21, True)
    assert toy.start() == (21, False)


def test_a_full_disk_costs_only_time_and_never_serves_old_code(toy, monkeypatch):
    def write_part(path, contents):
        with path.open("wb") as file:
            file.write(contents[:100])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    toy.start()
    toy.write("tuning.py", "GAIN = 3\n")
    before = set(filter(Path.is_file, toy.root.rglob("*")))
    monkeypatch.setattr(Path, "write_bytes", write_part)
    assert [toy.start(), toy.start()] == [(31, True)] * 2
    assert set(filter(Path.is_file, toy.root.rglob("*"))) == before


def test_a_read_only_install_uses_the_users_cache(toy):
    toy.write("__pycache__", "A file in the folder's place stops root too.")
    assert [toy.start(), toy.start()] == [(21, True), (21, False)]
    assert {file.parent.name for file in toy.files} == {"home"}


def test_the_run_that_compiles_gives_the_same_bits_as_later_ones_which_need_only_the_callers_file(toy):
    script = "import numpy, toy.outer as o; x = numpy.sin(numpy.arange(999, dtype='f')); print(o.head_total(x).hex())"
    script += "; print(len(o.head_total.stats.cache_misses))"
    options = {"cwd": toy.root, "env": os.environ | {"NUMBA_CACHE_DIR": ""}, "text": True}
    first = subprocess.check_output([sys.executable, "-c", script], **options).split()
    (callee,) = (file for file in toy.files if "inner" in file.name)
    callee.unlink()
    later = subprocess.check_output([sys.executable, "-c", script], **options).split()
    assert (first[1], later[1]) == ("1", "0")
    assert first[0] == later[0]


def test_a_module_in_a_namespace_package_is_stamped_by_its_source(tmp_path, monkeypatch):
    stamps = []
    for name, source in ("spaced.one", "A = 1"), ("spaced.two", "A = 2"):
        (file := tmp_path / name).write_text(source)
        monkeypatch.setitem(sys.modules, "spaced", SimpleNamespace(__file__=None))
        monkeypatch.setitem(sys.modules, name, SimpleNamespace(__file__=str(file)))
        stamps.append(cache._stamp(name))
    assert stamps[0] != stamps[1]
