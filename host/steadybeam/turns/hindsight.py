"""Who spoke when, judged at the end of a run: which ids were people, and which utterances made one turn."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from steadybeam.constants import RATE
from steadybeam.results import Result, Turn, apart_deg

_BRIDGED_S = 1.5
"""Someone who goes on within this time, and was not interrupted, has kept their turn."""
_PROVISIONAL_S = 6.0
"""Shorter turns, with their pauses and overlaps, may not have held enough clear speech to show whose voice it is."""
_STRAY_S = 0.6
_REVERBERATION_S = 0.5
_BROKEN_OFF_S = 0.3
_SAME_PLACE_DEG = 15


class Segment(NamedTuple):
    start_s: float
    end_s: float
    id: int


class Hindsight:
    def __init__(self) -> None:
        self.utterances: list[Segment] = []
        self._first_ids: dict[int, int] = {}
        self._heirs: dict[int, int] = {}
        """For an id whose last act was to be corrected, the id that it became."""
        self._doubted: set[int] = set()
        """Ids whose only utterance broke off where music or noise then turned up."""
        self._spoken: set[int] = set()
        self._interferers_s: dict[int, float] = {}
        """When one was first known, by whole degrees in the world."""

    def add(self, result: Result) -> None:
        for interferer in result.interferers:
            if interferer.kind != "ignored":
                self._interferers_s.setdefault(round(interferer.world_azimuth_deg), result.start / RATE)
        for turn in result.turns:
            if turn.end_s is None:
                self._first_ids[turn.number] = turn.id
                continue
            self.utterances.append(Segment(turn.start_s, turn.end_s, turn.id))
            self._heirs.pop(turn.id, None)
            # Towards a newer id, a correction says that these are two people.
            if (first_id := self._first_ids.pop(turn.number, turn.id)) > turn.id:
                self._heirs[first_id] = turn.id
            self._doubted.discard(turn.id)
            if (
                turn.id not in self._spoken
                and turn.time_s < turn.end_s + _BROKEN_OFF_S
                and self._unmasked(turn, result)
            ):
                self._doubted.add(turn.id)
            self._spoken.add(turn.id)

    def _unmasked(self, turn: Turn, result: Result) -> bool:
        """Whether its place has just been found to hold an interferer. Someone may speak in front of a known one."""
        found_s = [
            time_s
            for azimuth_deg, time_s in self._interferers_s.items()
            if apart_deg(azimuth_deg, turn.world_azimuth_deg) < _SAME_PLACE_DEG
        ]
        return min(found_s, default=-1) == result.start / RATE

    def people(self) -> dict[int, int]:
        """For each id that spoke, whose speech that was: mostly its own, or 0 for nobody's."""
        by_id = defaultdict(list)
        for utterance in self.utterances:
            by_id[utterance.id].append(utterance)
        table = np.array(self.utterances)
        people: dict[int, int] = {}
        for talker, utterances in sorted(by_id.items()):
            spoken_s = sum(end_s - start_s for start_s, end_s, _ in utterances)
            if spoken_s < _PROVISIONAL_S and people.get(self._heirs.get(talker, 0)):
                people[talker] = people[self._heirs[talker]]
            elif talker in self._doubted or (
                spoken_s < _STRAY_S and all(_shadows_another(utterance, table) for utterance in utterances)
            ):
                people[talker] = 0
            else:
                people[talker] = talker
        return people

    def turns(self) -> list[Segment]:
        """In the order of their starts."""
        people = self.people()
        turns: list[Segment] = []
        newest: dict[int, int] = {}
        for start_s, end_s, talker in sorted(self.utterances):
            if not (person := people[talker]):
                continue
            last = turns[newest[person]] if person in newest else None
            if last and (start_s <= last.end_s or (start_s < last.end_s + _BRIDGED_S and last is turns[-1])):
                turns[newest[person]] = last._replace(end_s=max(end_s, last.end_s))
            else:
                newest[person] = len(turns)
                turns.append(Segment(start_s, end_s, person))
        return turns


def _shadows_another(utterance: Segment, table: np.ndarray) -> bool:
    """Whether it lies within a longer one's sound, as a reflection does."""
    start_s, end_s, _ = table.T
    around = (start_s <= utterance.start_s) & (end_s + _REVERBERATION_S >= utterance.end_s)
    return bool((around & (end_s - start_s > _STRAY_S)).any())
