"""A kernel that a live run reaches for the first time would stall it for seconds."""

import subprocess
import sys

import numpy as np
import pytest
from numba.core.dispatcher import Dispatcher

from steadybeam import Bearing, Block, Engine, Floor, ImuSamples, MicArray, Orientations, TalkerId
from steadybeam.bundled import load_voice
from steadybeam.constants import HOP, RATE

MICS = np.array([[0.04, 0, 0], [0, 0.04, 0], [-0.04, 0, 0], [0, -0.04, 0]])


def eventful_run(engine, motion):
    """Two talkers and playback, in every form of block, with gaps, new targets, overload and dying microphones."""
    mics, rng = len(engine.array.mics), np.random.default_rng(0)
    first, second, playback = (load_voice(voice)[: 2 * RATE] for voice in range(3))
    audio = np.column_stack([np.roll(first, mic % 3) + np.roll(second, -(mic // 2))[::-1] for mic in range(mics)])
    audio += 0.3 * np.roll(playback, 900)[:, None] + rng.normal(0, 1e-3, audio.shape)
    frozen = audio[:HOP].copy()
    frozen.flags.writeable = False

    time_s = np.arange(2000) / 100
    turning = np.outer(time_s > 1.5, (0, 0, 0.5))
    gravity, field = np.tile((0, 0, 9.81), (2000, 1)), np.tile((20.0, 0, -40), (2000, 1))
    poses = ImuSamples(time_s, turning, gravity, field) if motion == "imu" else Orientations.from_yaw(time_s, time_s)
    engine.process(audio, None, poses)
    engine.process(audio, playback)
    engine.process(audio, np.column_stack([playback, second]))
    for block in (audio[:1], frozen, audio[:HOP], np.asfortranarray(audio[:999]), audio[::2], audio.astype(float)):
        engine.process(block, block[:, 0])
    engine.process(np.int16(3000 * audio[:HOP]), np.int16(3000 * playback[:HOP]))
    for gap, target in ((100, Bearing(40)), (RATE, TalkerId(1)), (0, Floor())):
        engine.feed(Block(engine.position + gap, audio[: RATE // 2], target=target))
    engine.shed(True)
    engine.process(audio[:RATE])
    engine.shed(False)
    for alive in (3, 1, 0):
        engine.process(audio * (np.arange(mics) < alive), playback)
    engine.finish()


def kernels_first_reached_after_warming_up(method, mics):
    engines = {
        motion: Engine(MicArray(MICS[:mics]), method=method, all_talkers=motion == "imu")
        for motion in ("imu", "orientations")
    }
    for engine in engines.values():
        engine.warm_up(playback=True)
    late, compile_or_load = [], Dispatcher.compile
    Dispatcher.compile = lambda kernel, types: (
        late.append(f"{kernel.__name__}{types}") or compile_or_load(kernel, types)
    )
    for motion, engine in engines.items():
        eventful_run(engine, motion)
    return late


@pytest.mark.parametrize(
    ("method", "mics"), [("steady", 4), ("steady", 2), ("steady", 1), ("zohourian", 4), ("giacobello", 2)]
)
def test_warming_up_covers_every_kernel_that_a_run_reaches(method, mics):
    """In a new process, since this one has loaded kernels for other tests."""
    assert subprocess.check_output([sys.executable, __file__, method, str(mics)], text=True).strip() == ""


if __name__ == "__main__":
    print(*kernels_first_reached_after_warming_up(sys.argv[1], int(sys.argv[2])), sep="\n")
