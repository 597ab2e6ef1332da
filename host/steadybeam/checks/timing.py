"""Times an engine from outside, block by block and stage by stage."""

import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadybeam.constants import RATE
from steadybeam.engine import Engine
from steadybeam.inputs import Block
from steadybeam.kernels.stopwatch import Stage


class BlockTimes(NamedTuple):
    processor_s: NDArray[np.float64]
    clock_s: NDArray[np.float64]
    """Also counts the time in which other programs had the core."""


def time_blocks(engine: Engine, blocks: Sequence[Block], paced: bool = False) -> BlockTimes:
    """Paced, it sleeps for as long as each block lasts, so that each finds the caches cold as in a live run."""
    engine.warm_up(playback=blocks[0].playback is not None)
    times_s = np.empty((2, len(blocks)))
    for index, block in enumerate(blocks):
        if paced:
            time.sleep(len(block.audio) / RATE)
        clock_s, processor_s = time.perf_counter(), time.thread_time()
        engine.feed(block)
        times_s[:, index] = time.thread_time() - processor_s, time.perf_counter() - clock_s
    return BlockTimes(*times_s)


def time_stages(engine: Engine, blocks: Sequence[Block]) -> dict[str, NDArray[np.float64]]:
    """Each stage's processor time in each block after the first. The stopwatch keeps running, so use a spare engine."""
    time_blocks(engine, blocks[:1])
    engine.stopwatch.start()
    totals_s = [engine.stopwatch.spent_s]
    for block in blocks[1:]:
        engine.feed(block)
        engine.stopwatch.lap(Stage.REST_OF_THE_ENGINE)
        totals_s.append(engine.stopwatch.spent_s)
    names = (stage.name.lower().replace("_", " ").replace("stft", "STFT") for stage in Stage)
    return {name: row for name, row in zip(names, np.diff(totals_s, axis=0).T, strict=True) if row.any()}
