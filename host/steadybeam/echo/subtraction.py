"""Subtracts the filter's estimate, unless the filter has diverged, and measures what that does."""

from typing import Annotated

import numpy as np

from steadybeam.constants import HOP, MAX_MICS, WINDOW
from steadybeam.echo.error import Error
from steadybeam.echo.layout import TINY
from steadybeam.echo.microphones import Microphones
from steadybeam.echo.settings import SETTINGS, power_ratio, smoothing
from steadybeam.kernels.compiled import Floats, inlined, kernel
from steadybeam.kernels.simd import LANES, load, splat, store, total
from steadybeam.kernels.structs import Doubles, Struct

_SMOOTHING, _FIT_SMOOTHING = smoothing(SETTINGS.energy_memory_s), smoothing(SETTINGS.fit_memory_s)
_DIVERGED, _EXCELLENT = power_ratio(SETTINGS.divergence_db), power_ratio(SETTINGS.placed_db)
_HEARD, _LEFT, _ESTIMATE = range(3)
_RAMP = np.arange(HOP, dtype=np.float32) / HOP


class Subtraction(Struct):
    heard: float
    """A recent hop's energy at a microphone,"""
    left: float
    """and what the filter leaves of it."""
    energies: Annotated[Doubles, MAX_MICS, 3]
    """Each microphone's, over a longer time: heard, left and estimated."""
    on: bool
    on_hops: int
    steady: bool
    """It had faded in before the newest frame began."""


@kernel
def subtract(subtraction: Subtraction, hop: Floats, mics: Microphones, error: Error, matched: bool) -> None:
    """Takes the estimate out of the hop [microphone, sample]. It fades in and out over a hop."""
    heard = left = 0.0
    for mic in range(mics.count):
        heards = lefts = estimates = splat(TINY)
        for n in range(0, HOP, LANES):
            sound, echo = load(mics.samples, (mic, HOP + n)), load(error.echo, (mic, n))
            heards += sound * sound
            lefts += (sound - echo) * (sound - echo)
            estimates += echo * echo
        for kind, energy in enumerate((total(heards), total(lefts), total(estimates))):
            subtraction.energies[mic, kind] += _FIT_SMOOTHING * (energy - subtraction.energies[mic, kind])
        heard += total(heards) / mics.count
        left += total(lefts) / mics.count
    if matched and heard > _EXCELLENT * max(left, subtraction.heard):
        # An onset needs no fade. What little the filter put ahead of it may have looked like divergence.
        subtraction.on, subtraction.on_hops = True, WINDOW // HOP
    subtraction.heard += _SMOOTHING * (heard - subtraction.heard)
    subtraction.left += _SMOOTHING * (left - subtraction.left)
    before = np.float32(subtraction.on)
    subtraction.on = matched and subtraction.left < _DIVERGED * subtraction.heard
    subtraction.on_hops = subtraction.on_hops + 1 if subtraction.on else 0
    subtraction.steady = subtraction.on_hops > WINDOW // HOP
    for n in range(0, HOP, LANES):
        share = before + (subtraction.on - before) * load(_RAMP, (n,))
        for mic in range(mics.count):
            store(hop, (mic, n), load(hop, (mic, n)) - share * load(error.echo, (mic, n)))


@inlined
def best_microphone(subtraction: Subtraction, mics: int) -> int:
    """The one that the filter removes most from, and so neither a dead nor an overloaded one."""
    best, energies = 0, subtraction.energies
    for mic in range(1, mics):
        if energies[mic, _HEARD] * energies[best, _LEFT] > energies[best, _HEARD] * energies[mic, _LEFT]:
            best = mic
    return best


@inlined
def fits(subtraction: Subtraction, mics: int) -> bool:
    """A right estimate removes its own energy, whoever talks, and a wrong one adds it."""
    energies = subtraction.energies[best_microphone(subtraction, mics)]
    return energies[_HEARD] - energies[_LEFT] > 0.5 * energies[_ESTIMATE]


@inlined
def excels(subtraction: Subtraction, mics: int) -> bool:
    """The filter is doing too well to be misplaced."""
    energies = subtraction.energies[best_microphone(subtraction, mics)]
    return energies[_HEARD] > _EXCELLENT * energies[_LEFT]
