"""Decides when the engine must do less."""

import logging
import math

log = logging.getLogger(__name__)

_AVERAGING_S = 2.0
_MAX_RATIO = 2.0
"""One block counts for no more than this, so that a single stall is not taken for overload."""
_SHED_ABOVE = 0.8
_RESUME_BELOW = 0.4
_FIRST_REST_S = 10.0
_WORDS = ("back to full processing", "shedding some work", "shedding all it can, which separates less")
_MOST_SHED = len(_WORDS) - 1


class LoadMeter:
    def __init__(self) -> None:
        self.load = 0.0
        """The share of real time that the engine takes, waiting for the processor included."""
        self.level = 0
        """How much work to shed, for `Engine.shed`."""
        self._rest_s = _FIRST_REST_S
        self._eased = False
        self._since_change_s = math.inf

    @property
    def shedding(self) -> bool:
        return self.level > 0

    def add(self, busy_s: float, audio_s: float) -> None:
        if busy_s > _MAX_RATIO * audio_s:
            busy_s = _MAX_RATIO * audio_s
        self.load += (busy_s - self.load * audio_s) / (_AVERAGING_S + audio_s)
        self._since_change_s += audio_s
        if self.load > _SHED_ABOVE and self.level < _MOST_SHED and self._since_change_s > _AVERAGING_S:
            # Each relapse doubles the wait, so a processor that is just too slow does not keep changing the sound.
            self._rest_s *= 2 if self._eased else 1
            self._step(+1)
            log.warning("the processor is overloaded (%.0f %%); %s", 100 * self.load, _WORDS[self.level])
        elif self.level and self.load < _RESUME_BELOW and self._since_change_s > self._rest_s:
            self._step(-1)
            log.info("the load has fallen; %s", _WORDS[self.level])

    def _step(self, change: int) -> None:
        self.level += change
        self._eased, self._since_change_s = change < 0, 0.0
