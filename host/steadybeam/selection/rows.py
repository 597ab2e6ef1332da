"""Turns the methods' slots into the rows that users see."""

import math

import numpy as np
from numpy.typing import NDArray

from steadybeam.kernels.compiled import Floats, kernel
from steadybeam.results import Interferer
from steadybeam.selection.slots import ACTIVE, KIND_NAMES, Slots
from steadybeam.spatial.steering import to_array


def interferers_of(slots: Slots, world_from_array: Floats) -> tuple[Interferer, ...]:
    """Those among one frame's slots."""
    return tuple(
        Interferer(
            _azimuth_deg(slot["direction"] @ world_from_array),
            _azimuth_deg(slot["direction"]),
            KIND_NAMES[slot["kind"]],
            bool(slot["activity"] > ACTIVE),
        )
        for slot in (slots if any(slots["kind"].tolist()) else ())
        if slot["kind"] and slot["track"]
    )


def _azimuth_deg(direction: Floats) -> float:
    return math.degrees(math.atan2(direction[1], direction[0]))


@kernel
def fill_rows(slots: Slots, time_s: float, world_from_array: Floats, rows: NDArray[np.void]) -> int:
    """One `TRACK_ROW` for each talker in a frame, seen from the array as it is turned at `time_s`. Returns how many."""
    count = 0
    for slot in slots:
        if not slot["id"]:
            continue
        world = slot["direction"]
        x, y, z = to_array(world_from_array, world)
        row = rows[count]
        row["time_s"] = time_s
        row["id"] = slot["id"]
        row["azimuth_deg"] = math.degrees(math.atan2(y, x))
        row["activity"] = slot["activity"]
        row["target"] = slot["target"]
        row["world_azimuth_deg"] = math.degrees(math.atan2(world[1], world[0]))
        row["elevation_deg"] = math.degrees(math.atan2(z, math.sqrt(x * x + y * y)))
        row["spread_deg"] = math.degrees(slot["spread_rad"])
        row["ambiguous"] = slot["ambiguous"]
        count += 1
    return count
