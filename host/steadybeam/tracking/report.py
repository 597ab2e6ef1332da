"""What the tracker tells the stages after it."""

import math

from steadybeam.kernels.angles import DEGREE
from steadybeam.kernels.compiled import Floats, kernel
from steadybeam.selection.slots import PERSON, Slots
from steadybeam.spatial.response import ArrayResponse
from steadybeam.spatial.steering import dot, unit_vector
from steadybeam.tracking.noise_source import find_noise_source
from steadybeam.tracking.tracker import Tracker

_NOISE_EVERY = 32
_SAME_PLACE = math.cos(30 * DEGREE)


@kernel
def report(tracker: Tracker, slots: Slots) -> None:
    """Fills in all that the tracker knows."""
    for index, track in enumerate(tracker.tracks):
        slot, used = slots[index], track["serial"] != 0
        slot["track"], slot["tentative"] = track["serial"] * track["confirmed"], used and not track["confirmed"]
        slot["awaited"], slot["speaking"] = used and track["awaited"], used and not track["silent_s"]
        slot["activity"] = used * 0.5 ** min((track["silent_s"] / tracker.settings.pause_s) ** 3, 30.0)
        if used:
            direction = slot["direction"]
            direction[0], direction[1], direction[2] = unit_vector(track["azimuth"], track["elevation"])
            slot["spread_rad"], slot["ambiguous"] = math.sqrt(track["variance"]), track["ambiguous"]


@kernel
def report_noise(
    tracker: Tracker, response: ArrayResponse, world_from_array: Floats, kind: int, resting: bool, slots: Slots
) -> None:
    """Puts the background into a spare slot, if it is of a `kind` that is no person and has a place but no track."""
    cell, search = tracker.noise_cell, tracker.search
    if kind == PERSON:
        cell[0] = -1
    elif not resting and tracker.background.seen[0] % _NOISE_EVERY == 0:  # At rest, that count stands still.
        cell[0] = find_noise_source(tracker.background, search, response, world_from_array)
    if cell[0] < 0:
        return
    spare = -1
    for index, slot in enumerate(slots):
        spare = spare if tracker.tracks[index]["serial"] else index
        if slot["track"] and slot["kind"] != PERSON and dot(slot["direction"], search.cells[cell[0]]) > _SAME_PLACE:
            return
    if spare >= 0:
        slots[spare]["track"], slots[spare]["kind"], slots[spare]["activity"] = -1, kind, 1
        for axis in range(3):
            slots[spare]["direction"][axis] = search.cells[cell[0], axis]
