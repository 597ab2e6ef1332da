"""What a call of the engine's kernel leaves for its `Result`, which unpacks a field only when somebody reads it."""

import math
import struct
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from steadybeam.constants import MAX_TALKERS
from steadybeam.echo import status
from steadybeam.kernels.compiled import Floats
from steadybeam.kernels.structs import layout
from steadybeam.results import TRACK_ROW, EchoStatus, Interferer, Result, TargetStatus, Turn, Voice
from steadybeam.selection.rows import interferers_of
from steadybeam.selection.slots import SLOT
from steadybeam.selection.target import CHOICE, ignored_world_deg_of, status_of

SUMMARY = np.dtype(
    [
        ("first_row", np.int64),  # Of this call. One that completes no frame leaves the earlier rows in place.
        ("newest_row", np.int64),  # The first of the newest frame.
        ("row_count", np.int64),
        ("has_playback", np.bool_),
        ("echo", layout(status.Report)),
        ("choice", CHOICE),
        ("world_from_array", np.float32, (3, 3)),  # At the end of the newest frame.
        ("slots", SLOT, MAX_TALKERS),
    ],
    align=True,
)
"""The `TRACK_ROW`s follow it."""
_OFFSETS = {name: place[1] for name, place in (SUMMARY.fields or {}).items()}


def summarised(start: int, audio: Floats, voices: list[Voice], turns: list[Turn], packed: bytearray) -> Result:
    """`packed` is a copy of the summary and its rows, for the result to keep."""
    result = object.__new__(PackedResult)
    result.start, result.audio, result.voices, result.turns, result._packed = start, audio, voices, turns, packed
    return result


# mypy: disable-error-code="override"
class PackedResult(Result):
    _packed: bytearray

    @cached_property
    def _summary(self) -> np.void:
        return np.frombuffer(self._packed, SUMMARY, 1)[0]

    def _numbers(self, field: str, form: str) -> tuple:
        """For what live outputs read at every hop, since a NumPy record is slow to make."""
        return struct.unpack_from(form, self._packed, _OFFSETS[field])

    def _rows(self, field: str) -> NDArray[np.void]:
        """From the one that `field` names."""
        (first,) = self._numbers(field, "q")
        return np.frombuffer(self._packed, TRACK_ROW, -1, SUMMARY.itemsize + first * TRACK_ROW.itemsize)

    @cached_property
    def tracks(self) -> NDArray[np.void]:
        return self._rows("first_row")

    @cached_property
    def newest(self) -> NDArray[np.void]:
        return self._rows("newest_row")

    @cached_property
    def heading_deg(self) -> float:
        x, y, _ = self._numbers("world_from_array", "9f")[::3]
        return math.degrees(math.atan2(y, x))

    @cached_property
    def echo(self) -> EchoStatus | None:
        return status.describe(*self._summary["echo"].item()) if self._summary["has_playback"] else None

    @cached_property
    def target(self) -> TargetStatus:
        return status_of(self._summary["choice"])

    @cached_property
    def interferers(self) -> tuple[Interferer, ...]:
        return interferers_of(self._summary["slots"], self._summary["world_from_array"])

    @cached_property
    def ignored_world_deg(self) -> tuple[float, ...]:
        return ignored_world_deg_of(self._summary["choice"])
