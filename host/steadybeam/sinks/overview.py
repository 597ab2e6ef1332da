"""What the picture and the summary need of a whole run, gathered in memory that does not grow with its length."""

import math
from collections import defaultdict, deque
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from steadybeam.constants import HOP, HOP_S, RATE
from steadybeam.inputs import Block
from steadybeam.results import SPEAKING, TRACK_ROW, EchoStatus, Interferer, Result, TargetStatus, apart_deg
from steadybeam.turns.hindsight import Hindsight

MOMENTS = 520
"""Of the tracks and the levels: one for every two pixels."""
_SAME_PLACE_DEG = 20


@dataclass
class TalkerTotals:
    speaking_s: float = 0.0
    target_s: float = 0.0
    """Of the time spent speaking."""
    direction: complex = 0j
    """The sum over that time of the unit vector towards the talker, in the world's horizontal plane."""
    ambiguous_s: float = 0.0

    def add(self, more: "TalkerTotals") -> None:
        for name, value in vars(more).items():
            setattr(self, name, getattr(self, name) + value)


@dataclass
class InterfererTotals:
    kind: str
    world_azimuth_deg: float
    sounding_s: float = 0.0


class Overview:
    """What a result says only of its end, such as the target's state, is taken to hold for all of it."""

    def __init__(self, samples: int) -> None:
        self.samples = samples
        self.frames_per_moment = max(1, math.ceil(samples / HOP / MOMENTS))
        self.input, self.output, self.playback = (Levels(samples) for _ in range(3))
        self.talkers: dict[int, TalkerTotals] = {}
        self.hindsight = Hindsight()
        self.interferers: list[InterfererTotals] = []
        self.target = TargetStatus()
        """The newest."""
        self.target_s: dict[str, float] = defaultdict(float)
        """By state."""
        self.motion_span_s: tuple[float, float] | None = None
        self.echoes: dict[str, deque[EchoStatus]] = {}
        """By state, the newest statuses."""
        self.echo_s: dict[str, float] = defaultdict(float)
        self._rows = [np.empty(0, TRACK_ROW)]

    @property
    def duration_s(self) -> float:
        return self.samples / RATE

    @property
    def tracks(self) -> NDArray[np.void]:
        """The rows of one frame in every `frames_per_moment`."""
        return np.concatenate(self._rows)

    def add_block(self, block: Block) -> None:
        self.input.add(block.start, block.audio[:, 0])
        if block.playback is not None:
            self.playback.add(block.start, block.playback[:, 0])
        if block.motion is not None and len(time_s := block.motion.time_s):
            self.motion_span_s = (self.motion_span_s or time_s)[0], time_s[-1]

    def add_result(self, result: Result) -> None:
        self.output.add(result.start, result.audio)
        self.hindsight.add(result)
        length_s = len(result.audio) / RATE
        self.target = result.target
        self.target_s[result.target.state] += length_s
        for interferer in result.interferers:
            self._totals_of(interferer).sounding_s += length_s * interferer.sounding
        if echo := result.echo:
            self.echoes.setdefault(echo.state, deque(maxlen=MOMENTS)).append(echo)
            self.echo_s[echo.state] += length_s

    def _totals_of(self, interferer: Interferer) -> InterfererTotals:
        for totals in self.interferers:
            is_near = apart_deg(totals.world_azimuth_deg, interferer.world_azimuth_deg) < _SAME_PLACE_DEG
            if totals.kind == interferer.kind and is_near:
                return totals
        self.interferers.append(InterfererTotals(interferer.kind, interferer.world_azimuth_deg))
        return self.interferers[-1]

    def add_tracks(self, rows: NDArray[np.void]) -> None:
        frames = np.rint(rows["time_s"] / HOP_S).astype(np.int64)
        self._rows.append(rows[frames % self.frames_per_moment == 0])
        ids, speaking = np.ascontiguousarray(rows["id"]), rows["activity"] >= SPEAKING
        azimuth_rad = np.radians(rows["world_azimuth_deg"].astype(np.float32))
        weights = speaking, rows["target"], np.cos(azimuth_rad), np.sin(azimuth_rad), rows["ambiguous"]
        sums_s = HOP_S * np.array([np.bincount(ids, weight * speaking) for weight in weights])
        for talker in np.flatnonzero(np.bincount(ids)).tolist():
            speaking_s, target_s, x, y, ambiguous_s = sums_s[:, talker].tolist()
            totals = TalkerTotals(speaking_s, target_s, complex(x, y), ambiguous_s)
            self.talkers.setdefault(talker, TalkerTotals()).add(totals)

    def settle(self) -> dict[int, int]:
        """At the end, leaves only people among the talkers, as in turns.rttm. Gives `Hindsight.people`."""
        people, by_id, self.talkers = self.hindsight.people(), self.talkers, {}
        for talker, totals in by_id.items():
            if person := people.get(talker):
                self.talkers.setdefault(person, TalkerTotals()).add(totals)
        return people


class Levels:
    """Of one signal, in each of MOMENTS."""

    def __init__(self, samples: int) -> None:
        self.peaks = np.zeros(MOMENTS, np.float32)
        self.energies = np.zeros(MOMENTS)
        """Of the difference over four samples, which is deaf to offsets and rumble, and keenest at 2 kHz."""
        self._samples = samples

    def add(self, start: int, audio: NDArray[np.float32]) -> None:
        # Every seventh sample finds a level well enough.
        step, width = 7, self._samples / MOMENTS
        audio, start = audio[max(-start, 0) : max(self._samples - start, 0)], max(start, 0)
        if not len(some := audio[::step]):
            return
        moments = np.arange(int(start / width), min(int((start + step * (len(some) - 1)) / width) + 1, MOMENTS))
        firsts = (np.maximum(moments * width - start, 0) // step).astype(np.int64)
        self.peaks[moments] = np.maximum(self.peaks[moments], np.maximum.reduceat(np.abs(some), firsts))
        later = audio[4::step]
        self.energies[moments] += np.add.reduceat(np.append(np.square(later - some[: len(later)]), 0), firsts)
