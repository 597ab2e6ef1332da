"""The engine's last stage: turns track rows into events, and cuts each utterance's audio out of the output."""

from collections import deque
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from steadybeam.constants import HOP, RATE
from steadybeam.errors import SteadybeamError
from steadybeam.kernels.compiled import Floats
from steadybeam.results import TRACK_ROW, Turn, Voice
from steadybeam.turns.endpoints import END, START, Endpointer, endpoint

_OUTPUT = 0
"""Stands for the engine's output among the talkers' ids."""
_OWN_MARGINS_S, _OUTPUT_MARGINS_S = (0.6, 0.5), (0.3, 0.2)
"""Before and after an utterance. The output holds the neighbouring turns too, so less of it is taken."""
_UNCONFIRMED_S = 3.0
"""Audio this old may still turn out to begin an utterance."""


class _Correction(NamedTuple):
    sample: int
    former_id: int
    id: int


class TurnDetector:
    def __init__(self, pause_s: float, all_talkers: bool) -> None:
        if not 0.1 <= pause_s <= 5:
            raise SteadybeamError(f"pause_s is {pause_s}; give the silence that ends a turn, from 0.1 to 5 seconds")
        self.endpointer = Endpointer(pause_s)
        self._all_talkers = all_talkers
        self._lead_s, self._tail_s = _OWN_MARGINS_S if all_talkers else _OUTPUT_MARGINS_S
        self._recent: deque[tuple[int, int, bytearray]] = deque()
        """(id, first sample, audio), in stretches of a second: joining a long turn's hops would take milliseconds."""
        self._growing: dict[int, tuple[int, bytearray]] = {}
        """The end and the audio of each id's newest stretch."""
        self._corrections: deque[_Correction] = deque(maxlen=256)
        self._given: deque[tuple[int, int]] = deque(maxlen=64)
        """(id, end) of the newest utterances' audio, so that no word is given twice."""
        self._trim_at = 0
        self._starts_s: dict[int, float] = {}

    def keep(self, start: int, output: Floats, voices: list[Voice]) -> None:
        """Takes the audio of the frames that the endpointer has just seen. The output begins at sample `start`."""
        if self._all_talkers:
            for voice in voices:
                self._append(voice.id, voice.start, voice.audio)
        else:
            self._append(_OUTPUT, start, output)
        if start > self._trim_at:
            self._trim_at = start + RATE
            self._growing.clear()
            oldest = (min(self._starts_s.values(), default=start / RATE) - _UNCONFIRMED_S) * RATE
            while self._recent and self._recent[0][1] + len(self._recent[0][2]) // 4 < oldest:
                self._recent.popleft()

    def take(self) -> list[Turn]:
        """What the endpointer has found since the last call."""
        return [turn for event in self.endpointer.take() if (turn := self._note(*event))]

    def finish(self, samples: int, flushed: list[Turn]) -> list[Turn]:
        """Adds the ends of the utterances in progress to the last turns of an input of this length."""
        endpoint(self.endpointer.state, np.empty(0, TRACK_ROW), (samples + HOP) / RATE, False)
        return [_within(turn, samples) for turn in flushed + self.take()]

    def _append(self, talker: int, start: int, audio: Floats) -> None:
        end, stretch = self._growing.get(talker, (None, None))
        if stretch is None or start != end:
            stretch = bytearray()
            self._recent.append((talker, start, stretch))
        stretch += audio.tobytes()
        self._growing[talker] = start + len(audio), stretch

    def _note(
        self,
        kind: int,
        number: int,
        talker: int,
        former_id: int,
        in_output: bool,
        time_s: float,
        start_s: float,
        end_s: float,
        *azimuths_deg: float,
    ) -> Turn | None:
        now = round(time_s * RATE) - HOP
        if kind == START:
            self._starts_s[number] = start_s
            return Turn(number, talker, time_s, start_s, None, azimuths_deg[0], azimuths_deg[1])
        if kind == END:
            del self._starts_s[number]
            turn = Turn(number, talker, time_s, start_s, end_s, azimuths_deg[0], azimuths_deg[1])
            if self._all_talkers or in_output:
                given = max((end for whose, end in self._given if whose == talker), default=0)
                first = max(round((start_s - self._lead_s) * RATE), given)
                last = max(min(round((end_s + self._tail_s) * RATE), now), first)
                self._given.append((talker, last))
                audio = self._voice(talker, first, last) if self._all_talkers else self._cut(_OUTPUT, first, last)
                turn = replace(turn, audio=audio, audio_start=first)
            return turn
        # The new id's stream fades in over a hop, and the old one's out.
        self._corrections.append(_Correction(now - HOP, former_id, talker))
        return None

    def _voice(self, talker: int, first: int, last: int) -> Floats:
        """A track's speech, under whichever ids it had."""
        for sample, former_id, corrected_id in reversed(self._corrections):
            if corrected_id == talker and first < sample < last:
                return np.concatenate([self._voice(former_id, first, sample), self._cut(talker, sample, last)])
        return self._cut(talker, first, last)

    def _cut(self, talker: int, first: int, last: int) -> Floats:
        cut = np.zeros(last - first, np.float32)
        for whose, start, stretch in self._recent:
            if whose == talker and start < last:
                part = np.frombuffer(stretch, np.float32)[max(first - start, 0) : last - start]
                cut[max(start - first, 0) :][: len(part)] = part
        return cut


def _within(turn: Turn, samples: int) -> Turn:
    """Without what the silence that flushes the engine has added."""
    return replace(
        turn,
        time_s=min(turn.time_s, samples / RATE),
        end_s=turn.end_s and min(turn.end_s, samples / RATE),
        audio=None if turn.audio is None else turn.audio[: max(samples - turn.audio_start, 0)],
    )
