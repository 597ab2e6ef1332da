"""The half that is emulated: `python -m benchmarks.arm.guest JOB [DESCRIPTOR]`. Without a counter, it only compiles."""

import os
import pickle
import re
import sys
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numba.core.registry import cpu_target

from steadybeam import Block, Engine, Floor, MicArray
from steadybeam.inputs import Target


class Case(NamedTuple):
    array: MicArray
    lead_in: list[Block]
    counted: list[Block]
    target: Target = Floor()

    def led_in(self) -> Engine:
        engine = Engine(self.array)
        engine.follow(self.target)
        for block in self.lead_in:
            engine.feed(block)
        return engine


def snapshot(descriptor: int) -> np.ndarray:
    """[entry, address or count]. The operating system does the copying, so it adds nothing to the counts."""
    entries = int.from_bytes(os.pread(descriptor, 8, 0), "little")
    return np.frombuffer(os.pread(descriptor, 16 * entries, 16), np.uint64).reshape(-1, 2)


def owners() -> list[tuple[int, str]]:
    """Where each kernel starts, and each file of other code."""
    engine, starts = cpu_target.target_context.codegen()._engine, []
    for symbol in engine._defined_symbols:
        if found := re.match(r"_ZN(7cpython)?10steadybeam(\w+?)B\d+v\d", symbol):
            name = "Python and NumPy" if found[1] else ".".join(re.findall(r"[^\d]+", found[2]))
            starts.append((engine.get_function_address(symbol), name))
    files = [line for line in Path("/proc/self/maps").read_text().splitlines() if "/" in line]
    return sorted(starts + [(int(line.split("-")[0], 16), "Python and NumPy") for line in files])


def count(case: Case, descriptor: int) -> tuple[Counter[str], np.ndarray]:
    """Instructions per block by their owner, and the output."""
    engine = case.led_in()
    before = snapshot(descriptor)
    results = [engine.feed(block) for block in case.counted]
    addresses, counts = snapshot(descriptor).T.astype(np.int64)
    counts[: len(before)] -= before[:, 1].astype(np.int64)
    starts, names = zip(*owners(), strict=True)
    spent: Counter[str] = Counter()
    for owner, total in enumerate(np.bincount(np.searchsorted(starts[1:], addresses, "right"), counts)):
        spent[names[owner]] += round(total / len(results))
    return +spent, np.concatenate([result.audio for result in results])


if __name__ == "__main__":
    job = Path(sys.argv[1])
    cases = [Case(*case) for case in pickle.loads(job.read_bytes())]
    Engine(cases[0].array).warm_up(playback=True)
    if sys.argv[2:]:
        job.write_bytes(pickle.dumps([count(case, int(sys.argv[2])) for case in cases]))
