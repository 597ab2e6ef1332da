"""Refuses motion samples that cannot be right, and packs the rest into rows for the kernels."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from steadybeam.array import MAX_GYRO_OFFSET_RAD_S
from steadybeam.errors import SteadybeamError
from steadybeam.inputs import ImuSamples, Motion
from steadybeam.kernels.compiled import entry_point, inlined, kernel
from steadybeam.motion.rotation import Doubles

GYRO, ACCEL, MAG, IMU_WIDTH = 1, 4, 7, 10
"""The columns of an IMU's row, after its stamp. A robot's row is a stamp and a quaternion."""

MAX_GYRO_RAD_S = 41.0
"""Consumer gyros end at 2000 degrees a second, and the LSM9DS1's counts at 2294."""
MAX_STEP_S = 0.5
"""An IMU that seems slower than this is stamped in milliseconds."""
_CLOCK_SLACK_S = 30.0
"""How far the first samples may be from the audio that they come with."""
_MAX_NOISE_RAD_S = 0.03
"""Ten times a consumer gyro's, and less than any shows in degrees."""
_MAX_VALUE = 1e12
_OPENING_S = 1.0
_NOT_FINITE, _BACKWARDS, _TOO_FAST, _NOT_A_ROTATION = range(1, 5)
_Fault = tuple[int, int]
"""The first bad row, and which of those it is. Zero if there is none."""
_DOUBLE, _ABSENT = np.dtype(np.float64), np.empty((0, 0))
_IN_DEGREES = "if it is in degrees a second, multiply it by pi/180"


class MotionChecker:
    """Checks one stream of motion. A refused batch leaves no trace."""

    def __init__(self) -> None:
        self._kind: type | None = None
        self._last_s = -math.inf
        self._opening: Doubles | None = np.empty((0, IMU_WIDTH))

    def rows(self, motion: Motion, audio_start_s: float = -math.inf, audio_end_s: float = math.inf) -> Doubles:
        """The audio between these times is still to be processed."""
        columns, inertial = _columns(motion), isinstance(motion, ImuSamples)
        rows = np.zeros((len(columns[0]), IMU_WIDTH if inertial else 5))
        if not len(rows):
            return rows
        index, fault = _packer()(rows, self._last_s, *columns)
        if self._kind not in (None, type(motion)):
            raise SteadybeamError(f"{type(motion).__name__} came after another kind of motion: give only one kind")
        if self._kind is None and np.isfinite(rows[:, 0]).all():
            _check_clock(rows[:, 0], inertial, audio_start_s, audio_end_s)
        if fault:
            raise SteadybeamError(self._describe(rows, index, fault))
        if self._opening is not None and inertial:
            opening = np.concatenate([self._opening, rows])
            early = opening[:, 0] < opening[0, 0] + _OPENING_S
            if not early.all():
                _check_gyro_against_gravity(opening[early])
            self._opening = opening if early.all() else None
        self._kind, self._last_s = type(motion), rows.item(-1, 0)
        return rows

    def _describe(self, rows: Doubles, index: int, fault: int) -> str:
        time_s, *values = rows[index]
        if fault == _NOT_FINITE:
            return f"motion sample {index}, at {time_s:g} s, holds NaN or a huge value: leave such samples out"
        if fault == _BACKWARDS:
            last_s = rows[index - 1, 0] if index else self._last_s
            return f"motion time runs backwards, from {last_s:g} s to {time_s:g} s: give the samples in time order"
        if fault == _TOO_FAST:
            peak = np.abs(values[:3]).max()
            return f"the gyro reads {peak:g} at {time_s:g} s, over {MAX_GYRO_RAD_S:g} rad/s: {_IN_DEGREES}"
        return f"the quaternion at {time_s:g} s has length {math.hypot(*values):.3g}, not 1: give it as w, x, y, z"


def _columns(motion: Motion) -> tuple[Doubles, Doubles, Doubles, Doubles]:
    """The stamps and up to three fields, of float64 but with any strides."""
    stamps = np.asarray(motion.time_s, _DOUBLE)
    if stamps.ndim != 1:
        raise SteadybeamError(f"time_s has shape {stamps.shape}: give one time for each sample, as [sample]")
    if not isinstance(motion, ImuSamples):
        return stamps, _field("quaternion_wxyz", motion.quaternion_wxyz, (len(stamps), 4)), _ABSENT, _ABSENT
    shape = len(stamps), 3
    gyro, accel = _field("gyro_rad_s", motion.gyro_rad_s, shape), _field("accel_m_s2", motion.accel_m_s2, shape)
    return stamps, gyro, accel, _ABSENT if motion.mag_ut is None else _field("mag_ut", motion.mag_ut, shape)


def _field(name: str, given: ArrayLike, shape: tuple[int, int]) -> Doubles:
    values = np.asarray(given, _DOUBLE)
    if values.shape != shape:
        raise SteadybeamError(f"{name} has shape {values.shape}, not {shape}: give a row for each time")
    return values


@cache
def _packer() -> Callable[..., tuple[int, int]]:
    """For any strides, so that no layout of a user's arrays is compiled while audio waits."""
    strided = np.zeros((4, 4))[::2, ::2]
    return entry_point(_pack, strided.copy(), 0.0, strided[0], strided, strided, strided)


@kernel
def _pack(rows: Doubles, last_s: float, stamps: Doubles, first: Doubles, second: Doubles, third: Doubles) -> _Fault:
    """Puts the columns side by side in `rows`."""
    for index in range(len(rows)):
        rows[index, 0], column = stamps[index], 1
        for field in (first, second, third):
            for axis in range(field.shape[1]):
                rows[index, column + axis] = field[index, axis]
            column += field.shape[1]
    return _first_fault(rows, last_s)


@inlined
def _first_fault(rows: Doubles, last_s: float) -> _Fault:
    for index in range(len(rows)):
        row = rows[index]
        for column in range(len(row)):
            if not abs(row[column]) < _MAX_VALUE:
                return index, _NOT_FINITE
        if row[0] < last_s:
            return index, _BACKWARDS
        last_s = row[0]
        if len(row) == IMU_WIDTH:
            if max(abs(row[GYRO]), abs(row[GYRO + 1]), abs(row[GYRO + 2])) > MAX_GYRO_RAD_S:
                return index, _TOO_FAST
        elif not 0.8 < row[1] * row[1] + row[2] * row[2] + row[3] * row[3] + row[4] * row[4] < 1.25:
            return index, _NOT_A_ROTATION
    return 0, 0


def _check_clock(time_s: Doubles, inertial: bool, audio_start_s: float, audio_end_s: float) -> None:
    """Of the first batch. Samples that never fall due, or are long past, would be ignored in silence."""
    if time_s[0] > audio_end_s + _CLOCK_SLACK_S or time_s[-1] < audio_start_s - _CLOCK_SLACK_S:
        raise SteadybeamError(
            f"the motion starts at {time_s[0]:.3f} s, but the audio is at {max(audio_start_s, 0):.3f} s, "
            "so they are on different clocks: subtract the time of the first audio sample from `time_s`, in seconds"
        )
    if inertial and len(time_s) > 2 and (step_s := np.diff(time_s).min()) > MAX_STEP_S:
        raise SteadybeamError(f"time_s advances by {step_s:g} a sample, expected seconds, not milliseconds: convert it")


def _check_gyro_against_gravity(rows: Doubles) -> None:
    """Read as rad/s, even the bias of a gyro in degrees is a tumble, which the accelerometer would have seen."""
    rate, gravity = rows[:, GYRO:ACCEL].mean(axis=0), rows[:, ACCEL:MAG].mean(axis=0)
    if rows[-1, 0] - rows[0, 0] < _OPENING_S / 2 or rows[:, ACCEL:MAG].std(axis=0).max() >= 0.03 * math.hypot(*gravity):
        return
    tumble = math.hypot(*np.cross(rate, gravity)) / math.hypot(*gravity)
    noise_rad_s = np.cross(rows[:, GYRO:ACCEL], gravity).std(axis=0).max() / math.hypot(*gravity)
    if tumble < 3**0.5 * MAX_GYRO_OFFSET_RAD_S and noise_rad_s < _MAX_NOISE_RAD_S:
        return  # An offset within the data sheet.
    # A robot that drives in circles feels gravity lean away from the axis of its turn, but only a little.
    if tumble > max(0.35, 0.3 * math.hypot(*rate)):
        raise SteadybeamError(f"the gyro tips over at {tumble:.2g} rad/s while gravity stays put: {_IN_DEGREES}")
