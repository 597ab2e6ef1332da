"""What `steadybeam run` and its dashboard cost: time to start and stop, processor, memory, and a click's delay."""

import argparse
import json
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from typing import Any

import soundfile
from websockets.sync.client import ClientConnection, connect

from benchmarks import speex
from benchmarks.common import parse_timing_options, print_table
from benchmarks.live_scene import Run, write_scene
from steadybeam.constants import RATE

SOUNDS: dict[str, dict[str, Any]] = {"Quiet room": {"talkers": 0}, "Two talkers": {}, "With music": {"music": True}}
CASES: list[tuple[int, str, list[int | None]]] = [
    (6, "Quiet room", [None]),
    (6, "Two talkers", [None, 1, 8]),
    (6, "With music", [None]),
    (2, "Two talkers", [None]),
    (16, "Two talkers", [None]),
]
"""Microphones, sound, and numbers of viewers. None is no dashboard."""


def click_s(viewer: ClientConnection, number: int) -> float:
    """From a command until the status that shows it."""
    command, state = ({"floor": True}, "open") if number % 2 else ({"talker": 999}, "lost")
    began_s = time.monotonic()
    viewer.send(json.dumps(command))
    for message in viewer:
        if isinstance(message, str) and json.loads(message).get("target", {}).get("state") == state:
            break
    return time.monotonic() - began_s


def measure(scene: Path, viewers: int | None, seconds: float, peer_load: float) -> list[str]:
    began_s = time.monotonic()
    arguments = ["--replay", scene, "--stdout", *(["--web", 0] if viewers is not None else [])]
    with Run(scene.with_name("run"), arguments) as run, ExitStack() as stack:
        run.wait_for_audio()
        start_s = time.monotonic() - began_s
        pages = [stack.enter_context(connect(run.socket_url, proxy=None, max_queue=None)) for _ in range(viewers or 0)]
        for page in pages:
            page.send('{"listen": "after"}')
        before_s = run.processor_s
        time.sleep(seconds)
        load, memory_mb = (run.processor_s - before_s) / seconds, run.memory_mb
        click = f"{1000 * median(click_s(pages[0], number) for number in range(9)):.0f}" if pages else ""
        began_s = time.monotonic()
        run.process.terminate()
        run.finish()
    stop_s = time.monotonic() - began_s
    return [
        f"{100 * load:.1f}",
        f"{load / peer_load:.2f}",
        f"{memory_mb:.0f}",
        f"{start_s:.2f}",
        f"{stop_s:.2f}",
        click,
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=10)
    seconds = parse_timing_options(parser).seconds
    rows = []
    for mics, sound, audiences in CASES:
        with tempfile.TemporaryDirectory() as folder:
            scene = write_scene(Path(folder, "scene"), seconds + 5, mics=mics, turn_deg=90, **SOUNDS[sound])
            peer = speex.cost(soundfile.read(scene / "mics.wav", int(seconds * RATE))[0], paced=True)
            for viewers in audiences:
                dashboard = "off" if viewers is None else f"{viewers} listening"
                rows.append([str(mics), sound, dashboard, *measure(scene, viewers, seconds, peer)])
    header = [
        "Microphones",
        "Scene",
        "Dashboard",
        "% of a core",
        "Times SpeexDSP",
        "MB",
        "First audio s",
        "Stop s",
        "Click ms",
    ]
    print_table("A live run, beside SpeexDSP's echo canceller paced in real time", header, rows)


if __name__ == "__main__":
    main()
