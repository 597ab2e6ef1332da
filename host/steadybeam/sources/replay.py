"""A recording that arrives as it would from a device."""

import time
from collections import deque
from dataclasses import replace

from steadybeam.constants import HOP, RATE
from steadybeam.files.recording import Recording
from steadybeam.inputs import Block
from steadybeam.sources.files import read_blocks
from steadybeam.sources.live import Arrival, PolledSource

_READ_SAMPLES = 64 * HOP
"""Reading a hop at a time would cost half as much as the engine."""
_MOST_HOPS = 1000
"""At once, after the process was held up."""
_LONGEST_SLEEP_S = 0.1
"""So that a long gap does not hide a `close` from another thread."""


class Replay(PolledSource):
    """In real time, with the recording's gaps, motion and choices. A stray row of motion does not end it."""

    def __init__(self, recording: Recording) -> None:
        self._blocks = read_blocks(replace(recording, forgiving=True), _READ_SAMPLES)
        self._ahead: deque[Arrival] = deque()
        self._start_s = 0.0
        self._finished = False

    def take(self, timeout_s: float | None) -> list[Arrival]:
        self._start_s = self._start_s or time.monotonic()
        if self._finished or not (self._ahead or self._read()):
            return []
        now_s = time.monotonic()
        if (wait_s := self._ahead[0].time_s - now_s) > 0:
            patience_s = _LONGEST_SLEEP_S if timeout_s is None or timeout_s > _LONGEST_SLEEP_S else timeout_s
            is_due = wait_s <= patience_s
            time.sleep(wait_s if is_due else patience_s)
            return [self._ahead.popleft()] if is_due else []
        arrivals: list[Arrival] = []
        while len(arrivals) < _MOST_HOPS and (self._ahead or self._read()) and self._ahead[0].time_s <= now_s:
            arrivals.append(self._ahead.popleft())
        return arrivals

    @property
    def finished(self) -> bool:
        return self._finished

    def close(self) -> None:
        self._finished = True

    def _read(self) -> bool:
        """Returns whether there was more."""
        if block := next(self._blocks, None):
            self._ahead += [Arrival(hop, self._start_s + (hop.start + len(hop.audio)) / RATE) for hop in _hops(block)]
        else:
            self._finished = True
        return block is not None


def _hops(block: Block) -> list[Block]:
    """The first one brings the block's motion and choices."""
    audio, playback = block.audio, block.playback
    hops = [replace(block, audio=audio[:HOP], playback=None if playback is None else playback[:HOP])]
    for at in range(HOP, len(audio), HOP):
        hops.append(
            Block(block.start + at, audio[at : at + HOP], None if playback is None else playback[at : at + HOP])
        )
    return hops
