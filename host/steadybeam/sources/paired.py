"""Microphones, with motion and playback that come from elsewhere."""

import logging
from contextlib import ExitStack
from dataclasses import replace

import numpy as np

from steadybeam.constants import RATE
from steadybeam.errors import SteadybeamError
from steadybeam.inputs import Block, Motion
from steadybeam.sources.arrival_clock import ArrivalClock
from steadybeam.sources.live import Arrival, LiveSource, PolledSource, polled
from steadybeam.sources.motion import join_motion, select_motion
from steadybeam.sources.motion_feeds import MotionFeed
from steadybeam.sources.reference import PlaybackMonitor
from steadybeam.system.reminder import Reminder

log = logging.getLogger(__name__)


class Paired(PolledSource):
    """Puts `motion` and `playback` on the microphones' timeline, in place of any that their source has.

    If either fails, the microphones go on without it.
    """

    def __init__(
        self, mics: LiveSource, *, motion: MotionFeed | None = None, playback: PlaybackMonitor | None = None
    ) -> None:
        self.mics = mics
        self._motion = motion
        self._playback = playback
        self._source = polled(mics)
        self._reminder = Reminder(log)
        self._clock = ArrivalClock()
        self._newest_motion_s = 0.0

    def take(self, timeout_s: float | None) -> list[Arrival]:
        arrivals = self._source.take(timeout_s)
        for block, arrival_s in arrivals:
            self._clock.observe((block.start + len(block.audio)) / RATE, arrival_s)
        return [Arrival(self._pair(block), arrival_s) for block, arrival_s in arrivals]

    @property
    def finished(self) -> bool:
        return self._source.finished

    def close(self) -> None:
        with ExitStack() as parts:
            parts.callback(self._source.close)
            if self._motion:
                parts.callback(self._motion.close)
            if self._playback:
                parts.callback(self._playback.close)

    def _pair(self, block: Block) -> Block:
        playback, motion = block.playback, block.motion
        try:
            if self._playback:
                playback = self._playback.take(block.start, len(block.audio), self._clock.to_host(block.start / RATE))
        except (SteadybeamError, OSError) as error:
            self._reminder.warn("going on without the playback reference: %s", error)
            playback = np.zeros((len(block.audio), 2), np.float32)
        try:
            if self._motion:
                motion = self._restamp(join_motion(self._motion.take()))
        except (SteadybeamError, OSError) as error:
            self._reminder.warn("going on without motion: %s", error)
            motion = None
        return Block(block.start, block.audio, playback, motion, block.target, block.ignored_deg)

    def _restamp(self, motion: Motion | None) -> Motion | None:
        """Leaves out samples from before the audio, and those that a better estimate of a clock puts in the past."""
        if motion is None:
            return None
        time_s = self._clock.to_sender(motion.time_s)
        newest_s = np.maximum.accumulate(np.r_[self._newest_motion_s, time_s])
        self._newest_motion_s = newest_s[-1]
        forwards = time_s > newest_s[:-1]
        return select_motion(replace(motion, time_s=time_s), forwards) if forwards.any() else None
