"""The playback reference from a sound server's monitor, which runs on a clock of its own."""

import logging
import time

import numpy as np
from numpy.typing import NDArray

from steadybeam.constants import RATE
from steadybeam.sources.arrival_clock import ArrivalClock
from steadybeam.sources.capture import Capture
from steadybeam.sources.devices import find_monitor
from steadybeam.sources.live import LiveSource, polled

log = logging.getLogger(__name__)

_LEAD_S = 0.010
"""The reference is read this far ahead, since the canceller cannot remove an echo that comes before it."""
_SLIP_S = 0.010
"""Drift is left to the canceller, which follows it to a fraction of a sample, until the streams are this far apart."""
_PATIENCE_S = 0.1
"""The longest that microphones are held back for a reference that is late."""
_RING = 4 * RATE


class PlaybackMonitor:
    """Gives each block of microphones the stretch of playback that reached this computer at the same time."""

    def __init__(self, monitor: str | LiveSource = "default") -> None:
        """`monitor` names a sink of PipeWire or PulseAudio, or is any source of stereo blocks."""
        self._source = polled(Capture(find_monitor(monitor), side=True) if isinstance(monitor, str) else monitor)
        self._clock = ArrivalClock()
        self._ring = np.zeros((_RING, 2), np.float32)
        self._end = 0
        self._heard_s = -np.inf
        self._shift: int | None = None
        """The reference's sample index minus the microphones'."""

    def take(self, start: int, count: int, start_host_s: float) -> NDArray[np.float32]:
        """[sample, 2], for the microphones' samples from `start`. Silence stands in for what is missing."""
        self._store(0)
        if not self._end or not count:
            return np.zeros((count, 2), np.float32)
        shift = round(self._clock.to_sender(start_host_s + _LEAD_S) * RATE) - start
        if self._shift is None or abs(shift - self._shift) > _SLIP_S * RATE:
            log.debug("the playback reference is now %d samples from the microphones", shift)
            self._shift = shift
        indices = np.arange(count) + start + self._shift
        deadline_s = min(self._heard_s, time.monotonic()) + _PATIENCE_S
        while self._end <= indices[-1] and (left_s := deadline_s - time.monotonic()) > 0 and not self._source.finished:
            self._store(left_s)
        present = (indices < self._end) & (indices >= max(self._end - _RING, 0))
        return self._ring[indices % _RING] * present[:, None]

    def close(self) -> None:
        self._source.close()

    def _store(self, timeout_s: float) -> None:
        for block, arrival_s in self._source.take(timeout_s):
            end = block.start + len(block.audio)
            if block.start > self._end:
                self._ring[np.arange(max(self._end, block.start - _RING), block.start) % _RING] = 0
            self._ring[np.arange(block.start, end) % _RING] = block.audio
            self._end, self._heard_s = end, arrival_s
            self._clock.observe(end / RATE, arrival_s)
