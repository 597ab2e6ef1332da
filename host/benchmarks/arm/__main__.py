"""Runs the engine as a Cortex-A72 under QEMU, with Debian's arm64 Python and the aarch64 wheels.

Prints the instructions that a block of 16 ms takes, and how far the output is from this machine's. Needs Debian 12's
qemu-user, mmdebstrap and gcc. The first run compiles under emulation, which takes minutes.
"""

import argparse
import os
import pickle
import subprocess
import tempfile
from collections import Counter
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import numpy as np

from benchmarks.arm.counter import ENTRIES, build_plugin
from benchmarks.arm.guest import Case
from benchmarks.common import print_table, ring
from steadybeam.bundled import load_voice
from steadybeam.constants import HOP, HOP_S
from steadybeam.inputs import Bearing
from steadybeam.simulate import Loudspeaker, Room, Scene, Source, make_music, render

WHEELS = ("imufusion", "llvmlite", "numba", "numpy", "soxr")
"""All that the engine imports."""
PROCESSOR = "cortex-a72"
LEAD_IN_S, COUNTED_S = 3, 2
REPOSITORY = Path(__file__).parents[3]


def cases() -> dict[str, Case]:
    array, seconds = ring(6), LEAD_IN_S + COUNTED_S
    talkers = [Source(load_voice(0), 30), Source(load_voice(1), 150)]
    speech = Scene(array.mics, seconds, talkers, Room(rt60_s=0.35), yaw_deg=[(1, 0), (seconds, 90)])
    scenes = {
        "Quiet room": replace(speech, talkers=[replace(talkers[0], spans_s=[(0, 0.1)])]),
        "Two talkers": speech,
        "With echo": replace(speech, loudspeaker=Loudspeaker(make_music(seconds, 0))),
    }
    blocks, split = {name: list(render(scene).blocks(HOP)) for name, scene in scenes.items()}, round(LEAD_IN_S / HOP_S)
    unlocked = {name: Case(array, each[:split], each[split:-1]) for name, each in blocks.items()}
    return unlocked | {"Two talkers, one locked": unlocked["Two talkers"]._replace(target=Bearing(30))}


def install(folder: Path) -> None:
    if not (folder / "root").exists():
        options = ["--quiet", "--variant=extract", "--architectures=arm64", "--include=python3,libstdc++6"]
        subprocess.run(["mmdebstrap", *options, "bookworm", folder / "root"], check=True)
    options = ["--quiet", "--python-platform=aarch64-manylinux_2_36", "--python-version=3.11", "--only-binary=:all:"]
    wheels = [f"{name}=={version(name)}" for name in WHEELS]
    subprocess.run(["uv", "pip", "install", *options, "--target", folder / "site", *wheels], check=True)


def emulate(folder: Path, chosen: list[Case]) -> list[tuple[Counter[str], np.ndarray]]:
    path = os.pathsep.join(map(str, (folder / "site", REPOSITORY / "host", REPOSITORY / "protocol")))
    environment = os.environ | {"PYTHONPATH": path, "NUMBA_CACHE_DIR": str(folder / "kernels")}
    # LLVM would look it up in /proc/cpuinfo, which QEMU leaves as the host's.
    environment["NUMBA_CPU_NAME"] = PROCESSOR
    qemu = ["qemu-aarch64", "-cpu", PROCESSOR, "-L", str(folder / "root")]
    job = folder / "job.pickle"
    job.write_bytes(pickle.dumps([tuple(case) for case in chosen]))
    guest = [str(folder / "root/usr/bin/python3"), "-m", "benchmarks.arm.guest", str(job)]
    subprocess.run([*qemu, *guest], env=environment, check=True)
    with tempfile.TemporaryFile() as table:
        table.truncate(16 * ENTRIES)
        plugin, descriptor = ["-plugin", str(build_plugin(folder, table.fileno()))], table.fileno()
        subprocess.run([*qemu, *plugin, *guest, str(descriptor)], env=environment, pass_fds=[descriptor], check=True)
    return pickle.loads(job.read_bytes())


def difference_db(case: Case, emulated: np.ndarray) -> str:
    engine = case.led_in()
    native = np.concatenate([engine.feed(block).audio for block in case.counted])
    difference = np.sum((emulated - native) ** 2)
    return f"{10 * np.log10(difference / np.sum(native**2)):.0f}" if difference else "None"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=REPOSITORY / "out" / "arm", help="keeps the emulated system")
    parser.add_argument("--depth", type=int, default=1, help="1 for a row for each folder, 3 for each kernel")
    given = parser.parse_args()
    folder, chosen = given.folder.resolve(), cases()
    folder.mkdir(parents=True, exist_ok=True)
    install(folder)
    counts, outputs = zip(*emulate(folder, list(chosen.values())), strict=True)

    parts: dict[str, np.ndarray] = {"All": np.array([spent.total() for spent in counts])}
    for name in set().union(*counts):
        part = ".".join(name.split(".")[: max(given.depth, 2 * name.startswith("kernels"))])
        parts[part] = parts.get(part, 0) + np.array([spent[name] for spent in counts])
    ranked = sorted(parts, key=lambda part: -parts[part].sum())
    rows = [[part, *(f"{count / 1000:,.0f}" for count in parts[part])] for part in ranked if parts[part].max() > 2000]
    rows.append(["Output's difference from this machine's, dB", *map(difference_db, chosen.values(), outputs)])
    print_table("Thousands of instructions per block of 16 ms, with six microphones", ["", *chosen], rows)


if __name__ == "__main__":
    main()
