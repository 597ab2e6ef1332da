"""Turns a device's callbacks into an unbroken timeline at 16 kHz."""

import logging
import threading
import time
from contextlib import nullcontext, suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadybeam.constants import HOP, RATE
from steadybeam.errors import SteadybeamError
from steadybeam.inputs import Block
from steadybeam.sources.arrival_clock import ArrivalClock
from steadybeam.sources.devices import InputDevice
from steadybeam.sources.live import CLOSE_TIMEOUT_S, Arrival, PolledSource
from steadybeam.spectral.resampler import Resampler
from steadybeam.spectral.samples import FLOAT32, NO_PLAYBACK, are_bounded
from steadybeam.system.backlog import Backlog

log = logging.getLogger(__name__)

WATCHDOG_S = 2.5
"""A device that says nothing for this long is lost. An idle sound server may take 2 s over its first samples."""
_WATCHDOG_LOOKS = 5
_RETRY_S = 0.5
_LIMIT_S = 5.0
_NO_PLAYBACK = NO_PLAYBACK[FLOAT32]


class _Chunk(NamedTuple):
    audio: NDArray[np.float32]
    delivered: int
    """The samples that the device has delivered, these included."""
    overruns: int
    """So far. A total survives when chunks are dropped from the queue."""
    arrival_s: float


class Capture(PolledSource):
    """Every channel of a device. It outlives overruns, hangs and unplugging, each of which leaves a gap.

    Its consumer is woken once the engine has a hop to work on. A `side` input is passed on as it comes, and is waited
    for even if it is missing at the start.
    """

    def __init__(self, device: InputDevice, *, side: bool = False) -> None:
        self.device = device
        self.overruns = 0
        """The times that the device lost samples or was lost itself."""
        self._side = side
        self._closed = threading.Event()
        self._watchdog = threading.Thread(target=self._watch, name="watchdog", daemon=True)
        # The device's thread fills these.
        self._delivered, self._delivered_s = 0, 0.0
        self._pieces: list[NDArray[np.float32]] = []
        self._chunks: Backlog[_Chunk] = Backlog(_LIMIT_S * device.rate)
        # The consumer's thread places the chunks on the timeline. All but the position count at the device's rate.
        self._clock = ArrivalClock()
        self._placed_overruns: int | None = None
        self._lost = self._end = self._position = 0
        self._resampler = Resampler(device.rate, RATE, device.channels)
        are_bounded(_NO_PLAYBACK, _NO_PLAYBACK)  # Loads the kernel before the audio waits for it.

    def take(self, timeout_s: float | None) -> list[Arrival]:
        if self._watchdog.ident is None and not self._closed.is_set():
            self._start()
        return [Arrival(self._place(chunk), chunk.arrival_s) for chunk in self._chunks.take(timeout_s)]

    @property
    def finished(self) -> bool:
        return self._chunks.finished

    def close(self) -> None:
        self._closed.set()
        self._chunks.close()
        if self._watchdog.is_alive() and self._watchdog is not threading.current_thread():
            self._watchdog.join(CLOSE_TIMEOUT_S)

    def _start(self) -> None:
        with suppress(SteadybeamError) if self._side else nullcontext():
            self.device.start(self._deliver)
            log.info("Listening to %s: %d channels at %d Hz.", self.device.name, self.device.channels, self.device.rate)
        self._watchdog.start()

    def _block(self, start: int, audio: NDArray[np.float32]) -> Block:
        return Block(start, audio)

    def _deliver(self, audio: NDArray[np.float32], overran: bool) -> int:
        if overran:
            self._hand_over()
            self.overruns += 1
        completes_hop = len(audio) >= self._missing()
        self._pieces.append(audio.copy())
        self._delivered, self._delivered_s = self._delivered + len(audio), time.monotonic()
        if completes_hop:
            self._hand_over()
        return self._missing()

    def _missing(self) -> int:
        """The device's samples that the next hand-over waits for."""
        hop = HOP * self.device.rate
        return 0 if self._side else -(((self._lost + self._delivered) * RATE % hop - hop) // RATE)

    def _hand_over(self) -> None:
        if pieces := self._pieces:
            self._pieces = []
            audio = pieces[0] if len(pieces) == 1 else np.concatenate(pieces)
            self._chunks.put(_Chunk(audio, self._delivered, self.overruns, self._delivered_s), len(audio))

    def _place(self, chunk: _Chunk) -> Block:
        """Only the clock can tell how much a device lost."""
        rate, audio = self.device.rate, chunk.audio
        if self._placed_overruns not in (None, chunk.overruns):
            self._lost = max(self._lost, round(self._clock.to_sender(chunk.arrival_s) * rate) - chunk.delivered)
        self._placed_overruns = chunk.overruns
        end = chunk.delivered + self._lost
        self._clock.observe(end / rate, chunk.arrival_s)
        if end - len(audio) != self._end:
            self._resampler.reset()
            self._position = max(self._position, (end - len(audio)) * RATE // rate)
        self._end = end
        if not are_bounded(audio, _NO_PLAYBACK):  # A float stream can carry anything.
            audio.fill(0)
        audio = self._resampler.convert(audio)
        self._position += len(audio)
        return self._block(self._position - len(audio), audio)

    def _watch(self) -> None:
        """It counts its looks and not the time, since a device is not lost when this whole process was held up."""
        seen, silent_looks, lost = self._delivered, 0, False
        try:
            while not self._closed.wait(WATCHDOG_S / _WATCHDOG_LOOKS):
                silent_looks, seen = silent_looks + 1 if self._delivered == seen else 0, self._delivered
                if lost and not silent_looks:
                    log.info("%s is back", self.device.name)
                    lost = False
                elif silent_looks == _WATCHDOG_LOOKS:
                    if not lost:
                        log.warning("%s gives no audio; waiting for it to come back", self.device.name)
                    self._restart(count=not lost)
                    silent_looks, lost = 0, True
        finally:
            self._chunks.close()
            self.device.stop()

    def _restart(self, count: bool) -> None:
        self.device.stop()
        self._hand_over()
        self.overruns += count
        while not self._closed.wait(_RETRY_S):
            with suppress(SteadybeamError, OSError):
                return self.device.start(self._deliver)
