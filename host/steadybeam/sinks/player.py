"""Output to a device that plays by a clock of its own."""

from abc import abstractmethod
from collections import deque

import numpy as np
from numpy.typing import NDArray

from steadybeam.constants import HOP, RATE
from steadybeam.inputs import Block
from steadybeam.results import Result
from steadybeam.sinks.level import Gain, Level, peak
from steadybeam.sinks.live import ReconnectingSink

_MAX_DELAY_S = 0.25
_WATCH = RATE // HOP
"""Results. A reserve that none of these has needed is only delay."""
_SPARE_S = 0.004
_URGENT_S = 0.02
"""More needless delay than this is cut at once. Less waits for a quiet moment, where the cut cannot be heard."""
_QUIET = 0.1


class Player(ReconnectingSink):
    """Keeps as much audio queued as the jitter of the moment needs, so neither drift nor a stall makes delay grow."""

    def __init__(self, name: str, gain_db: Gain) -> None:
        self._level = Level(gain_db)
        self._reserves_s: deque[float] = deque(maxlen=_WATCH)
        self._peaks: deque[float] = deque(maxlen=_WATCH)
        self._excess = 0
        peak(np.zeros(1, np.float32))  # Loads the kernel before the audio waits for it.
        super().__init__(name, _MAX_DELAY_S, required=True)

    @abstractmethod
    def _queued_s(self) -> float:
        """What the device has yet to take."""

    @abstractmethod
    def _play(self, audio: NDArray[np.float32]) -> None:
        """Queues it, without waiting."""

    def _deliver_at_once(self, block: Block, result: Result) -> bool:
        if self._connected and len(result.audio):
            self._send(block, result)
        return self._connected

    def _send(self, block: Block, result: Result) -> None:
        queued_s = self._queued_s()
        room = max(round((_MAX_DELAY_S - queued_s) * RATE), 0)
        audio = self._level.apply(result, block.audio.shape[1])[max(len(result.audio) - room, 0) :]
        self._skipped += len(result.audio) - len(audio)
        if len(audio):
            self._peaks.append(peak(audio))
            self._play(self._trim(audio if self._peaks[-1] <= 1 else audio.clip(-1, 1), queued_s))

    def _trim(self, audio: NDArray[np.float32], queued_s: float) -> NDArray[np.float32]:
        if not self._excess:
            self._reserves_s.append(queued_s)
            needless_s = min(self._reserves_s) if queued_s > _SPARE_S and len(self._reserves_s) == _WATCH else 0.0
            if needless_s > _URGENT_S or (needless_s > _SPARE_S and self._peaks[-1] <= _QUIET * max(self._peaks)):
                self._excess = round(needless_s * RATE)
                self._reserves_s = deque((reserve_s - needless_s for reserve_s in self._reserves_s), _WATCH)
        cut = min(self._excess, len(audio))
        self._excess -= cut
        self._skipped += cut
        return audio[cut:]
