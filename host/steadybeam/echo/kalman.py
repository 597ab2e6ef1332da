"""How sure the filter is of the echo path, and so how far each error may move it: a Kalman filter in each bin.

A talker raises the error's power and thereby lowers the step, in just the bins that they fill: there is no double-talk
detector. All microphones hear the same playback and much the same talkers, so they share one covariance and one gain.
"""

from typing import Annotated

import numpy as np

from steadybeam.constants import BIN_HZ, BINS, HOP_S
from steadybeam.echo.error import Error
from steadybeam.echo.layout import CHANNELS, PAD, PARTITIONS, ROW, with_neighbours
from steadybeam.echo.path import Path
from steadybeam.echo.path_change import BAND, PathChange
from steadybeam.echo.reference import Reference
from steadybeam.echo.settings import SETTINGS, power_ratio, room_decay, smoothing
from steadybeam.kernels.compiled import Floats, inlined, kernel
from steadybeam.kernels.simd import LANES, Vector, conj, join, load, maximum, minimum, norm, real, splat, store, total
from steadybeam.kernels.simd.memory import prefetch
from steadybeam.kernels.structs import Struct

_REVERBERATION = power_ratio(SETTINGS.reverberation_db) * room_decay(SETTINGS.rt60_s) ** np.arange(PARTITIONS - 1)
_PROFILE = np.r_[1, _REVERBERATION].astype(np.float32)
"""Each partition's expected power."""
_TONAL_BINS = round(SETTINGS.tonal_hz / BIN_HZ / PAD) * PAD
_STATES = CHANNELS * PARTITIONS
_PAIRS = _STATES * (_STATES - 1) // 2
_WANDER = power_ratio(SETTINGS.path_wander_db) * HOP_S
_NOISE_SMOOTHING = smoothing(SETTINGS.noise_memory_s)
_REOPENING = power_ratio(SETTINGS.reopening_db)
_YIELD = 0.8
"""The share of a frame's information that is new, and that survives being cut to a partition's taps."""
_CAUTION = 1.3
"""Frames overlap, so part of each frame's noise has been counted already."""
_LEAK = 0.99999
"""Of the covariances: it keeps the matrix positive in float32 when a tone excites only one direction."""


class Kalman(Struct):
    variance: Annotated[Floats, CHANNELS, PARTITIONS, ROW]
    covariance: Annotated[Floats, _TONAL_BINS // LANES, _PAIRS, 2, LANES]
    """Below the diagonal, row by row, so that mono's comes first."""
    gain: Annotated[Floats, CHANNELS, PARTITIONS, 2, ROW]
    """Still to be multiplied by the precision."""
    conjugates: Annotated[Floats, _STATES, 2, LANES]
    """Of the reference or the gain, for one vector of bins at a time."""
    noise: Annotated[Floats, ROW]
    """All that the filter cannot explain: the innovation's power, smoothed over time and bins."""
    misadjustment: Annotated[Floats, ROW]
    """The power of the echo that the filter's uncertainty leaves."""
    precision: Annotated[Floats, ROW]
    """One over the power that the innovation is expected to have."""
    news: Annotated[Floats, _STATES]
    """How much this frame's update changes each partition's output, in units of the error's power."""


@kernel
def forget(kalman: Kalman, power: float) -> None:
    """Returns to knowing nothing but that the first partition has about this power."""
    for channel in range(CHANNELS):
        for p in range(PARTITIONS):
            for k in range(0, ROW, LANES):
                store(kalman.variance, (channel, p, k), splat(power * _PROFILE[p]))
    for tile in range(_TONAL_BINS // LANES):
        for pair in range(_PAIRS):
            store(kalman.covariance, (tile, pair, 0), join(0, 0))


@kernel
def reopen(kalman: Kalman, change: PathChange, channels: int, ceiling: float) -> None:
    """Raises the variance, up to `ceiling`, in each band and partition that the error is coherent with."""
    for channel in range(channels):
        for p in range(PARTITIONS):
            for band in range(BINS // BAND):
                # Whatever changes the first arrival changes the reverberation too.
                excess = max(change.excess[channel, p, band], change.excess[channel, 0, band] * _PROFILE[p])
                for k in range(band * BAND, (band + (excess > 0)) * BAND, LANES):
                    misfit = excess * load(change.error_power, (k,)) / load(change.played_power, (channel, k))
                    allowed = minimum(_REOPENING * misfit, ceiling)
                    store(kalman.variance, (channel, p, k), maximum(load(kalman.variance, (channel, p, k)), allowed))


@kernel
def weigh(kalman: Kalman, reference: Reference, error: Error) -> None:
    """Works out the gain, the misadjustment and the precision."""
    for k in range(0, ROW, LANES):
        if k < _TONAL_BINS:
            _gather(kalman.conjugates, reference.frames, reference.channels, k)
        misadjustment = splat(0)
        for channel in range(reference.channels):
            for p in range(PARTITIONS):
                x = load(reference.frames, (channel, p, k))
                prefetch(kalman.gain, (channel, p, k + LANES))
                prefetch(kalman.variance, (channel, p, k + LANES))
                gain = load(kalman.variance, (channel, p, k)) * conj(x)
                if k < _TONAL_BINS:
                    gain += _off_diagonal(kalman, k // LANES, channel * PARTITIONS + p, reference.channels * PARTITIONS)
                store(kalman.gain, (channel, p, k), gain)
                misadjustment += real(gain * x)
        misadjustment = maximum(misadjustment, 0)
        noise = load(kalman.noise, (k,))
        noise += _NOISE_SMOOTHING * (with_neighbours(error.innovation_power, k) - noise)
        store(kalman.noise, (k,), noise)
        store(kalman.misadjustment, (k,), misadjustment)
        store(kalman.precision, (k,), 1 / (misadjustment + _CAUTION * noise))


@inlined
def _gather(conjugates: Floats, spectra: Floats, channels: int, k: int) -> None:
    for channel in range(channels):
        for p in range(PARTITIONS):
            store(conjugates, (channel * PARTITIONS + p, 0), conj(load(spectra, (channel, p, k))))


@inlined
def _pair(row: int, column: int) -> int:
    return (row * (row - 1) >> 1) + column


@inlined
def _off_diagonal(kalman: Kalman, tile: int, i: int, states: int) -> Vector:
    """The rest of the covariance's row `i`, times the conjugates."""
    product = join(0, 0)
    for j in range(i):
        prefetch(kalman.covariance, (tile + 1, _pair(i, j), 0))
        product += load(kalman.covariance, (tile, _pair(i, j), 0)) * load(kalman.conjugates, (j, 0))
    pair = _pair(i + 1, i)
    for j in range(i + 1, states):
        product += conj(load(kalman.covariance, (tile, pair, 0))) * load(kalman.conjugates, (j, 0))
        pair += j
    return product


@kernel
def update(kalman: Kalman, path: Path, reference: Reference, error: Error) -> None:
    """Shrinks the covariance by what the frame told, and lets the path wander."""
    for channel in range(reference.channels):
        for p in range(PARTITIONS):
            news = splat(0)
            for k in range(0, ROW, LANES):
                at, precision = (channel, p, k), load(kalman.precision, (k,))
                learned = norm(load(kalman.gain, at)) * precision
                variance = maximum(load(kalman.variance, at) - _YIELD * learned, 0)
                store(kalman.variance, at, variance + _WANDER * load(path.power, at))
                surprise = load(error.innovation_power, (PAD + k,)) * precision
                news += learned * precision * norm(load(reference.frames, at)) * surprise
            kalman.news[channel * PARTITIONS + p] = total(news)
    for k in range(0, _TONAL_BINS, LANES):
        _gather(kalman.conjugates, kalman.gain, reference.channels, k)
        for i in range(reference.channels * PARTITIONS):
            step = conj(load(kalman.conjugates, (i, 0))) * (-_YIELD * load(kalman.precision, (k,)))
            for j in range(i):
                at = k // LANES, _pair(i, j), 0
                change = step * load(kalman.conjugates, (j, 0))
                store(kalman.covariance, at, _LEAK * load(kalman.covariance, at) + change)
