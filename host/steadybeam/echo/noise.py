"""Steady noise, as the least that a smoothed power has been of late."""

from typing import Annotated

from steadybeam.constants import BINS, HOP_S
from steadybeam.echo.settings import SETTINGS, power_ratio, smoothing
from steadybeam.kernels.compiled import Floats, inlined
from steadybeam.kernels.simd import Vector, load, minimum, store
from steadybeam.kernels.structs import Struct

_SMOOTHING, _RISE = smoothing(SETTINGS.noise_smoothing_s), power_ratio(SETTINGS.noise_rise_db_s * HOP_S)


class Noise(Struct):
    """In each bin, or in fewer bands."""

    smoothed: Annotated[Floats, BINS]
    least: Annotated[Floats, BINS]


@inlined
def track_noise(noise: Noise, k: int, power: Vector) -> Vector:
    """Takes a frame's `power` from bin `k` on, and gives the minimum."""
    smoothed = load(noise.smoothed, (k,))
    smoothed += _SMOOTHING * (power - smoothed)
    least = minimum(_RISE * load(noise.least, (k,)), smoothed)
    store(noise.smoothed, (k,), smoothed)
    store(noise.least, (k,), least)
    return least
