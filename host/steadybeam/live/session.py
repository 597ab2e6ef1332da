"""The live loop."""

import logging
import math
import time
from collections import deque
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from steadybeam.constants import RATE
from steadybeam.engine import Engine
from steadybeam.errors import SteadybeamError, counted
from steadybeam.inputs import Block, Floor, Target
from steadybeam.live.overload import LoadMeter
from steadybeam.results import Result
from steadybeam.sinks.live import Sink
from steadybeam.sources.live import LiveSource, PolledSource, polled
from steadybeam.sources.motion import join_motion, select_motion
from steadybeam.system.reminder import Reminder

log = logging.getLogger(__name__)

MAX_BACKLOG_S = 0.5
"""Audio that has waited longer is dropped. A shorter stall is caught up with."""
_POLL_S = 0.1
_GRACE_S = 3.0
"""How long a run whose time is up waits for the rest of its audio."""
_RECENT_BLOCKS = 16
_CHOICES = ("target", "ignored_deg")
"""The fields of a block that hold from then on."""


@dataclass
class Tally:
    """Every sample of the timeline is one of the first three."""

    processed: int = 0
    lost: int = 0
    """Never given by the source: overruns, damaged packets, an unplugged device."""
    dropped: int = 0
    """Given up, so that delay would not grow."""
    gaps: int = 0

    def __str__(self) -> str:
        return (
            f"{self.processed / RATE:.3f} s processed, {self.lost / RATE:.3f} s lost by the input,"
            f" {self.dropped / RATE:.3f} s dropped under overload, {counted(self.gaps, 'gap')}"
        )


class Session:
    """Feeds a source to an engine in real time. Any thread may call `follow`, `ignore` and `stop`."""

    def __init__(self, source: LiveSource, engine: Engine, *, max_backlog_s: float = MAX_BACKLOG_S) -> None:
        """Compiles or loads the kernels, before capture starts."""
        self.target: Target = Floor()
        """The last that the source or `follow` chose."""
        self.meter = LoadMeter()
        self.recent: deque[tuple[Block, Result]] = deque(maxlen=_RECENT_BLOCKS)
        self.fed_s = time.monotonic()
        """When audio last came, on the monotonic clock."""
        self.faults: list[str] = []
        self.stopped = False
        self._sinks: Sequence[Sink] = ()
        self._max_backlog = max_backlog_s * RATE
        self._requested: dict[str, Any] = {}
        self._reminder = Reminder(log)
        self.restart(source, engine)

    def restart(self, source: LiveSource, engine: Engine) -> None:
        """Makes the next `run` begin a new timeline."""
        engine.warm_up(playback=True)
        self.engine = engine
        self.tally = Tally()
        self.source = source
        self._position = self._shed = 0

    def follow(self, target: Target) -> None:
        """Changes the target from the next block on. Unlike `Engine.follow`, it reaches a recording too."""
        self._requested["target"] = target

    def ignore(self, azimuths_deg: Sequence[float]) -> None:
        """Replaces the ignored bearings from the next block on. Unlike `Engine.ignore`, it reaches a recording too."""
        self._requested["ignored_deg"] = tuple(azimuths_deg)

    def stop(self) -> None:
        """Makes `run` return soon. It takes no lock, so a signal handler may call it."""
        self.stopped = True

    def run(self, sinks: Sequence[Sink], duration_s: float | None = None) -> Tally:
        """Until the source ends, `duration_s` of its timeline has passed, or `stop`. It closes only the source."""
        self._sinks = sinks
        end = math.inf if duration_s is None else round(duration_s * RATE)
        self.fed_s = time.monotonic()
        with closing(polled(self.source)) as source:
            try:
                self._feed_from(source, end)
            finally:
                if self._position:
                    self._publish(self._empty(self._position), self.engine.finish())
        return self.tally

    def _feed_from(self, source: PolledSource, end: float) -> None:
        waiting: deque[Block] = deque()
        while self._position < end and not self.stopped:
            for block, self.fed_s in source.take(0 if waiting else _POLL_S):
                waiting.append(block if block.start + len(block.audio) <= end else self._cut(block, end))
            if len(waiting) > 1:
                self._drop_backlog(waiting)
            if waiting:
                self._feed(waiting.popleft())
            elif source.finished:
                return
            elif time.monotonic() - self.fed_s > (end - self._position) / RATE + _GRACE_S:
                self._feed(self._empty(int(end)))

    def _cut(self, block: Block, end: float) -> Block:
        if block.start >= end:
            return self._empty(int(end))
        count = int(end) - block.start
        playback = None if block.playback is None else block.playback[:count]
        return replace(block, audio=block.audio[:count], playback=playback)

    def _drop_backlog(self, waiting: deque[Block]) -> None:
        """Keeps the newest block, and hands it the others' motion and choices, so that no turn is missed."""
        dropped = sum(len(block.audio) for block in waiting) - len(waiting[-1].audio)
        if dropped <= self._max_backlog:
            return
        choices = {name: value for block in waiting for name, value in _choices(block).items()}
        motion = join_motion(block.motion for block in waiting)
        newest = replace(waiting[-1], motion=motion, **choices)
        waiting.clear()
        waiting.append(newest)
        self.tally.dropped += dropped
        log.warning("fell %.1f s behind; dropped that audio so that the delay does not grow", dropped / RATE)

    def _feed(self, block: Block) -> None:
        while self._requested:
            block = replace(block, **dict([self._requested.popitem()]))
        if block.start > self._position:
            self._count_gap(block.start)
        samples, began_s = len(block.audio), time.monotonic()
        try:
            result = self.engine.feed(block)
        except SteadybeamError as error:
            block, result = self._feed_in_parts(block)
            self._reminder.warn("ignoring input at %.2f s: %s", block.start / RATE, error)
        self.meter.add(time.monotonic() - began_s, samples / RATE)
        if self.meter.level != self._shed:
            self._shed = self.meter.level
            self.engine.shed(self._shed)
        self.target = block.target or self.target
        self.tally.processed += samples
        self._position = block.start + samples
        self._publish(block, result)

    def _feed_in_parts(self, block: Block) -> tuple[Block, Result]:
        """No side input may end the audio. Returns the block as the engine took it, which is what a recording needs."""
        motion = block.motion
        if motion is not None:
            each = np.arange(len(motion.time_s))
            good = np.array([self._offer(motion=select_motion(motion, each == index)) for index in each], bool)
            motion = select_motion(motion, good) if good.any() else None
        choices = {name: value for name, value in _choices(block).items() if self._offer(**{name: value})}
        taken = Block(block.start, block.audio, block.playback, **choices)
        return replace(taken, motion=motion), self.engine.feed(taken)

    def _offer(self, **side_input: Any) -> bool:
        with suppress(SteadybeamError):
            self.engine.feed(replace(self._empty(self._position), **side_input))
            return True
        return False

    def _count_gap(self, end: int) -> None:
        self.tally.gaps += 1
        lost = end - self.tally.processed - self.tally.dropped - self.tally.lost
        self.tally.lost += lost
        if lost:
            log.warning("the input lost %.0f ms at %.2f s", 1000 * lost / RATE, self._position / RATE)

    def _publish(self, block: Block, result: Result) -> None:
        self.recent.append((block, result))
        for sink in self._sinks:
            sink.write(block, result)

    def _empty(self, start: int) -> Block:
        return Block(start, np.zeros((0, len(self.engine.array.mics)), np.float32))


def _choices(block: Block) -> dict[str, Any]:
    return {name: value for name in _CHOICES if (value := getattr(block, name)) is not None}
