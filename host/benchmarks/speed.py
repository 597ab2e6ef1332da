"""The engine's processor time by block size, array and method; its slowest blocks; and how long commands take.

python -m benchmarks.speed [--avx2] [SECTION ...]
"""

import argparse
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

import steadybeam
from benchmarks import speex
from benchmarks.common import parse_timing_options, print_table, ring
from steadybeam.bundled import EXAMPLES
from steadybeam.checks.timing import time_blocks
from steadybeam.cli import COMMANDS
from steadybeam.constants import HOP, METHODS, RATE
from steadybeam.engine import Engine
from steadybeam.simulate import Rendering, load_scene, render

ROUNDS = 3
LOAD = ["ms per s", "Times SpeexDSP", "With music: ms per s", "Times SpeexDSP"]
FIRST_START = """
import time, steadybeam
steadybeam.Engine(steadybeam.load_array("respeaker-6")).warm_up(playback=True)
print(time.process_time())
"""


@cache
def demo(mics: int, music: bool) -> Rendering:
    scene = load_scene(EXAMPLES["demo"], ring(mics)).scene
    loudspeaker = replace(scene.loudspeaker, spans_s=None) if music and scene.loudspeaker else None
    return render(replace(scene, loudspeaker=loudspeaker))


def load(mics: int = 6, block: int = RATE, method: str = "steady", all_talkers: bool = False) -> Iterator[str]:
    """The cells under LOAD. Each time is the least of a few rounds, in which the engine and SpeexDSP take turns."""

    def cost(scene: Rendering) -> float:
        engine = Engine(ring(mics), method=method, all_talkers=all_talkers)
        return time_blocks(engine, list(scene.blocks(block))).processor_s.sum() * RATE / len(scene.mixture)

    quiet, music = demo(mics, False), demo(mics, True)
    *costs, peer = np.min([(cost(quiet), cost(music), speex.cost(quiet.mixture)) for _ in range(ROUNDS)], axis=0)
    for ours in costs:
        yield from (f"{1000 * ours:.1f}", f"{ours / peer:.2f}")


def blocks() -> None:
    rows = [[f"{ms:,} ms", *load(block=ms * RATE // 1000)] for ms in (1, 4, 16, 100, 1000, 10_000)]
    print_table("By block size, with six microphones", ["Block", *LOAD], rows)


def arrays() -> None:
    rows = [[str(mics), *load(mics)] for mics in (2, 4, 6, 8, 16)]
    print_table("By microphones, in blocks of 1 s", ["Microphones", *LOAD], rows)


def methods() -> None:
    rows = [[f"`{method}`", *load(method=method)] for method in METHODS]
    rows.insert(1, ["`steady`, all talkers", *load(all_talkers=True)])
    print_table("By method, with six microphones, in blocks of 1 s", ["Method", *LOAD], rows)


def tail() -> None:
    """Talkers and music come in late, and halfway the echo's delay jumps, so that it is searched again."""
    scene = load_scene(EXAMPLES["demo"], ring(6)).scene
    assert scene.loudspeaker
    talkers = [replace(talker, spans_s=[(4 + 5 * n, 30), (34 + 5 * n, 64)]) for n, talker in enumerate(scene.talkers)]
    loudspeaker = replace(scene.loudspeaker, spans_s=[(1, 64)], delay_s=0.2)
    rendering = render(replace(scene, seconds=64, talkers=talkers, loudspeaker=loudspeaker))
    assert rendering.playback is not None
    rendering.playback[32 * RATE :] = np.roll(rendering.playback, RATE // 8, axis=0)[32 * RATE :]
    hops = list(rendering.blocks(HOP))
    at_once, paced = (time_blocks(Engine(ring(6)), hops, paced) for paced in (False, True))
    times_s = {
        "Back to back, of the processor": at_once.processor_s,
        "Paced, of the processor": paced.processor_s,
        "Paced, by the clock": paced.clock_s,
    }
    rows = [
        [name, *(f"{1000 * time_s:.2f}" for time_s in np.percentile(times, (50, 99, 99.9, 100)))]
        for name, times in times_s.items()
    ]
    title = f"Milliseconds per block of 16 ms, with six microphones and music, over {len(hops):,} blocks"
    print_table(title, ["", "Median", "99 %", "99.9 %", "Worst"], rows)


def start() -> None:
    rows = []
    for name, read_only in (("Writable", False), ("Read-only", True)):
        with tempfile.TemporaryDirectory() as scratch:
            package = Path(scratch, "steadybeam")
            shutil.copytree(Path(steadybeam.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
            for module in package.rglob("__init__.py") if read_only else ():
                module.with_name("__pycache__").touch()  # A file in the cache's place stops root too.
            environment = os.environ | {"XDG_CACHE_HOME": scratch, "NUMBA_CACHE_DIR": ""}
            command = [sys.executable, "-c", FIRST_START]
            times_s = [float(subprocess.check_output(command, cwd=scratch, env=environment)) for _ in range(2)]
            rows.append([name, *(f"{time_s:.1f}" for time_s in times_s)])
    print_table("Processor seconds until the engine is ready, with playback", ["Install", "First", "Second"], rows)


def command_s(*words: str) -> tuple[float, float]:
    """By the clock, and of the processor: the lesser of two runs."""

    def now_s() -> np.ndarray:
        return np.array([time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])])

    marks_s = [now_s()]
    for _ in range(2):
        subprocess.run([Path(sys.executable).with_name("steadybeam"), *words], stdout=subprocess.DEVNULL, check=True)
        marks_s.append(now_s())
    return tuple(np.diff(marks_s, axis=0).min(axis=0))


def commands() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        times_s = {"The slowest `--help`": max(command_s(name, "--help") for name in COMMANDS)}
        times_s |= {"`demo`": command_s("demo", "--out", f"{scratch}/demo"), "`bench`": command_s("bench")}
        for seconds, mics in ((3, 2), (24, 6), (300, 16)):
            scene = Path(scratch, "scene.toml")
            talkers = '[[talker]]\nsound = "cori"\n[[talker]]\nsound = "john"\nazimuth_deg = 90\n'
            head = f"mics = {ring(mics).mics.tolist()}\nseconds = {seconds}\nyaw_deg = [[0, 0], [300, 9000]]\n"
            scene.write_text(f'{head}{talkers}[loudspeaker]\nsound = "music"\n')
            name = f"`simulate`: {seconds} s, {mics} microphones, turning, two talkers and music"
            times_s[name] = command_s("simulate", str(scene), "--out", f"{scratch}/simulated")
    rows = [[name, *(f"{time_s:.2f}" for time_s in pair_s)] for name, pair_s in times_s.items()]
    print_table("Commands, once compiled", ["Command", "Clock s", "Processor s"], rows)


def main() -> None:
    sections = {section.__name__: section for section in (blocks, arrays, methods, tail, start, commands)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"of {', '.join(sections)} (default: all)")
    chosen = parse_timing_options(parser).sections or sections
    if unknown := set(chosen) - set(sections):
        parser.error(f"there is no section {min(unknown)}; choose from {', '.join(sections)}")
    for name in chosen:
        sections[name]()


if __name__ == "__main__":
    main()
