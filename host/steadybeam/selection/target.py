"""Picks the talker to follow, for every method."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from steadybeam.constants import HOP_S, MAX_IGNORED, MAX_TALKERS
from steadybeam.inputs import Bearing, Hold, TalkerId, Target
from steadybeam.kernels.angles import apart
from steadybeam.kernels.compiled import Floats, inlined, kernel
from steadybeam.results import TargetStatus
from steadybeam.selection.slots import ACTIVE, HEARD, IGNORED, Slots, azimuth_rad_of
from steadybeam.spatial.steering import azimuth_in_world

BEARING_TOLERANCE_RAD = math.radians(25)
"""How far off a bearing that a person types or points at may be."""
_IGNORED_RAD = math.radians(18)
"""Narrower, since ignoring the wrong source mutes a person."""
_HOLD_S = 2.0
"""A held talker has finished after this much silence. It leaves room for a chime after the wake word."""
_MONOLOGUE_S = 6.5
"""Whoever has talked for this much longer than they have listened gives way to others."""
BREATH_S = 1.2
"""A shorter pause is still part of a monologue."""
_MOST_LISTENED_S, _MOST_TALKED_S = 12.0, 30.0

OPEN, WAITING, LOCKED, HELD, LOST = range(5)
_STATE_NAMES = "open", "waiting", "locked", "held", "lost"

_SPEAKER = np.dtype([("id", np.int64), ("silent_s", np.float64), ("monologue_s", np.float64)])
CHOICE = np.dtype(
    [
        ("locked_id", np.int64),  # 0 while following the floor.
        ("current_id", np.int64),
        ("state", np.int64),
        ("azimuth_rad", np.float64),  # Of the target in the world, or of a bearing that nobody has been found at yet.
        ("held_s", np.float64),
        ("bearing_is_new", np.bool_),  # So `azimuth_rad` is still in the array's frame.
        ("bearing_moved", np.bool_),  # Until the tracker has given up awaiting anyone at the old one.
        ("seeking", np.bool_),
        ("holding", np.bool_),
        ("found", np.bool_),  # The locked id has been in the tracks.
        ("strict", np.bool_),  # Nobody but the target is to be heard.
        ("ignored_is_new", np.bool_),
        ("ignored_count", np.int64),
        ("ignored_rad", np.float64, MAX_IGNORED),
        ("speakers", _SPEAKER, MAX_TALKERS),
    ],
    align=True,
)
Choice = np.void


class TargetChooser:
    """While a lock finds nobody, a bearing has no target, and an id that was never seen falls back on the floor."""

    def __init__(self) -> None:
        self.choice = np.zeros(1, CHOICE)
        self._fields = self.choice[0]

    def follow(self, target: Target) -> None:
        choice = self._fields
        choice["locked_id"] = target.id if isinstance(target, TalkerId) else 0
        choice["seeking"] = choice["bearing_is_new"] = choice["bearing_moved"] = isinstance(target, Bearing)
        choice["holding"], choice["held_s"], choice["found"] = isinstance(target, Hold), 0, False
        if isinstance(target, Bearing):
            choice["azimuth_rad"] = math.radians(target.azimuth_deg)

    def ignore(self, azimuths_deg: Sequence[float]) -> None:
        choice = self._fields
        choice["ignored_rad"][: len(azimuths_deg)] = np.radians(azimuths_deg)
        choice["ignored_count"], choice["ignored_is_new"] = len(azimuths_deg), True


def status_of(choice: Choice) -> TargetStatus:
    locked_id, current_id, state, azimuth_rad, *_ = choice.item()
    talker = locked_id or current_id
    placed = state == WAITING or current_id == talker != 0
    return TargetStatus(_STATE_NAMES[state], talker or None, math.degrees(azimuth_rad) if placed else None)


def ignored_world_deg_of(choice: Choice) -> tuple[float, ...]:
    return tuple(map(math.degrees, choice["ignored_rad"].tolist()[: choice["ignored_count"]]))


@inlined
def pin_bearing(choice: Choice, world_from_array: Floats) -> None:
    """Fixes new bearings in the world, so that they stay put when the array turns."""
    if choice["bearing_is_new"]:
        choice["azimuth_rad"] = azimuth_in_world(choice["azimuth_rad"], world_from_array)
    for index in range(choice["ignored_count"] * choice["ignored_is_new"]):
        choice["ignored_rad"][index] = azimuth_in_world(choice["ignored_rad"][index], world_from_array)
    choice["bearing_is_new"] = choice["ignored_is_new"] = False


@inlined
def _ignore(choice: Choice, slots: Slots) -> None:
    """A lock outranks an ignored bearing, so that the target may walk past it."""
    for slot in slots:
        spared = slot["awaited"] or (slot["id"] and slot["id"] == choice["locked_id"])
        for index in range(choice["ignored_count"] * (not spared)):
            near = apart(azimuth_rad_of(slot), choice["ignored_rad"][index]) < _IGNORED_RAD
            if near and (slot["id"] or slot["track"] or slot["tentative"]):
                slot["id"], slot["kind"] = 0, IGNORED


@inlined
def _time_speakers(choice: Choice, slots: Slots) -> None:
    """A television never listens, which is how it differs from someone who takes a long turn."""
    for index, slot in enumerate(slots):
        speaker, name = choice["speakers"][index], slot["track"] or slot["id"]
        if speaker["id"] != name:
            speaker["id"], speaker["silent_s"], speaker["monologue_s"] = name, BREATH_S, 0.0
        speaker["silent_s"] = 0.0 if slot["activity"] > ACTIVE else speaker["silent_s"] + HOP_S
        step_s = HOP_S if speaker["silent_s"] < BREATH_S else -2 * HOP_S * (name != 0)
        speaker["monologue_s"] = min(max(speaker["monologue_s"] + step_s, -_MOST_LISTENED_S), _MOST_TALKED_S)
    for index, slot in enumerate(slots):
        # A newcomer who goes on for a while does not bring the television back.
        monologue_s = choice["speakers"][index]["monologue_s"]
        outlasted = False
        for other in range(len(slots)):
            outlasted |= (
                slots[other]["activity"] > ACTIVE and choice["speakers"][other]["monologue_s"] > 2 * monologue_s
            )
        slot["yields"] = monologue_s > _MONOLOGUE_S and not outlasted


@inlined
def _nearest_id(slots: Slots, azimuth_rad: float) -> int:
    nearest, least_rad = 0, BEARING_TOLERANCE_RAD
    for slot in slots:
        gap_rad = 0.0 if slot["awaited"] else apart(azimuth_rad_of(slot), azimuth_rad)
        if slot["id"] and gap_rad < least_rad:
            nearest, least_rad = slot["id"], gap_rad
    return nearest


@inlined
def _floor_id(slots: Slots, holder: int) -> int:
    """The holder keeps the floor until they pause and someone else speaks, or until they must give way."""
    chosen, best = 0, -1.0
    for slot in slots:
        claim = max(slot["activity"], ACTIVE) if slot["id"] == holder else slot["activity"]
        if slot["activity"] > ACTIVE:
            claim += (slot["id"] == holder) + 2 * (not slot["yields"])
        elif slot["id"] == holder and slot["activity"] > HEARD:
            claim += 1.5 * (not slot["yields"])
        if slot["id"] and claim > best:
            chosen, best = slot["id"], claim
    return chosen


@inlined
def _hold(choice: Choice, slots: Slots) -> None:
    """Locks on to whoever spoke last, a monologue apart, and lets go once they have finished."""
    chosen, least_s = 0, math.inf
    for index, slot in enumerate(slots):
        silent_s = choice["speakers"][index]["silent_s"]
        rank_s = silent_s + _HOLD_S * slot["yields"] + HOP_S * (slot["id"] != choice["current_id"])
        if slot["id"] and slot["id"] == choice["locked_id"] and silent_s == 0:
            choice["held_s"] = 0.0
        if slot["id"] and rank_s < least_s:
            chosen, least_s = slot["id"], rank_s
    choice["held_s"] += HOP_S
    choice["holding"] = choice["held_s"] < _HOLD_S
    choice["locked_id"] = (choice["locked_id"] or chosen) * choice["holding"]


@kernel
def mark_target(choices: NDArray[np.void], slots: Slots, world_from_array: Floats) -> int:
    """Sets `target` in one frame's slots from `TargetChooser.choice`. Returns the target's slot, or -1."""
    choice = choices[0]
    pin_bearing(choice, world_from_array)
    _ignore(choice, slots)
    _time_speakers(choice, slots)
    if choice["seeking"]:
        choice["locked_id"] = _nearest_id(slots, choice["azimuth_rad"])
        choice["seeking"] = choice["locked_id"] == 0
    if choice["holding"]:
        _hold(choice, slots)

    present = False
    for slot in slots:
        present |= slot["id"] != 0 and slot["id"] == choice["locked_id"]
    choice["found"] = choice["locked_id"] != 0 and (choice["found"] or present)
    choice["strict"] = choice["seeking"] or choice["found"]
    choice["current_id"] = choice["locked_id"] * present if choice["strict"] else _floor_id(slots, choice["current_id"])
    if choice["locked_id"]:
        choice["state"] = LOST if not present else HELD if choice["holding"] else LOCKED
    else:
        choice["state"] = WAITING if choice["seeking"] else OPEN

    chosen = -1
    for index, slot in enumerate(slots):
        slot["target"] = slot["awaited"] if choice["seeking"] else slot["id"] and slot["id"] == choice["current_id"]
        if slot["target"]:
            chosen = index
            choice["azimuth_rad"] = choice["azimuth_rad"] if choice["seeking"] else azimuth_rad_of(slot)
    return chosen
