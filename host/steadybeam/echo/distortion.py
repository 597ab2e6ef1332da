"""Learns the loudspeaker model's parameters from the error, by an extended Kalman filter."""

import math
from typing import Annotated

import numpy as np

from steadybeam.constants import BINS, HOP_S, WINDOW
from steadybeam.echo.error import Error
from steadybeam.echo.kalman import Kalman
from steadybeam.echo.layout import CENTRED, RADIANS, TINY
from steadybeam.echo.loudspeaker import (
    CURVE,
    EXCURSION,
    LINEAR,
    LOW_CUT,
    NUDGE,
    PARAMETERS,
    RAILS,
    SHELF_DAMPING,
    SHELF_RAD,
    Loudspeaker,
    Parameters,
    corner_rad,
    curve_terms,
    excursion_terms,
    weighted,
)
from steadybeam.echo.settings import SETTINGS, retention
from steadybeam.kernels.compiled import Floats, inlined, kernel
from steadybeam.kernels.fft import read_spectrum, to_bins
from steadybeam.kernels.records import Record
from steadybeam.kernels.simd import LANES, conj, join, load, norm, real, splat, sqrt, store, total
from steadybeam.kernels.structs import Doubles, Struct
from steadybeam.spectral.stft import TAPER

PERIOD = 2
"""Hops from one measurement to the next. The frames between hold the same samples."""
_PRIOR = np.r_[0.1, (0.1, 0.2, 0.5, 0.2), 0.3, np.full(5, 0.05), 0.3] ** 2
"""How much the parameters differ between loudspeakers."""
_WANDER = _PRIOR * PERIOD * HOP_S / SETTINGS.loudspeaker_wander_s
_RAILS_RANGE = (math.log(0.2), math.log(2.5))
_LOWEST, _HIGHEST = (math.log(hz / SETTINGS.low_cut_hz[1]) for hz in SETTINGS.low_cut_hz[::2])
_LOUDNESS_RETENTION = retention(SETTINGS.loudness_memory_s)
_HEADROOM, _SCALE_RANGE = 1.3, (0.25, 1.5)
"""The model's scale over the loudest hop's RMS, and how far that may stray from the scale."""
_LINEAR_RETENTION, _MAX_LINEAR = _LOUDNESS_RETENTION**PERIOD, 0.5
"""The gain only stands in for the echo path while a curve changes, so it is made to fade."""
_SHARE = 0.6
"""Of a measurement that is believed: the frames before this one were played with older parameters."""
_PAST_CURVE, _ALL_CURVE, _ROWS = range(PARAMETERS, PARAMETERS + 3)
"""Two more rows of derivatives, which become part of the corner's."""


class Distortion(Struct):
    parameters: Parameters
    loudest: float
    """The RMS of the playback's loudest recent hop."""
    covariance: Annotated[Doubles, PARAMETERS, PARAMETERS]
    derivatives: Annotated[Floats, _ROWS, 2, BINS]
    """Of the loudspeaker's output in this frame, by each parameter."""
    equations: Annotated[Doubles, PARAMETERS, PARAMETERS + 1]
    gains: Annotated[Doubles, PARAMETERS]


def prepare(distortion: Distortion) -> None:
    distortion.parameters.scale = math.sqrt(TINY)  # Under any playback, whose first hop then sets it.


@inlined
def fit_scale(distortion: Distortion, played_power: float) -> None:
    """Starts afresh when the playback has become far louder or quieter than the model is laid out for."""
    if played_power == 0:
        return
    p = distortion.parameters
    distortion.loudest = max(math.sqrt(played_power), distortion.loudest * _LOUDNESS_RETENTION)
    if _SCALE_RANGE[0] < distortion.loudest / p.scale < _SCALE_RANGE[1]:
        return
    p.scale = distortion.loudest * _HEADROOM
    for i in range(CURVE, LOW_CUT):
        p.values[i] = 0
    for i in range(PARAMETERS):
        for j in range(PARAMETERS):
            distortion.covariance[i, j] = _PRIOR[i] * (i == j)


@kernel
def differentiate(distortion: Distortion, speaker: Loudspeaker, gain: Floats, batch: Record) -> None:
    """Takes the derivatives in the frame that the microphones have just heard."""
    p = distortion.parameters
    rails = math.exp(p.values[RAILS])
    for row in range(_ROWS):
        for n in range(0, WINDOW, LANES):
            store(batch.samples, (row, n), splat(0))
    for channel in range(speaker.channels):
        for n in range(0, WINDOW, LANES):
            at = CENTRED + n
            drive, weight = load(gain, (at,)) / p.scale, load(TAPER, (n,)) * (p.scale / speaker.channels)
            curve = curve_terms(speaker, channel, 0, at, drive, rails)
            excursion = excursion_terms(speaker, channel, 0, at, drive)
            bent = weighted(curve, p, CURVE)
            by_rails = weighted(curve_terms(speaker, channel, 0, at, drive, rails * (1 + NUDGE)), p, CURVE) - bent
            by_curve = weighted(curve_terms(speaker, channel, 1, at, drive, rails), p, CURVE) - bent
            by_excursion = weighted(excursion_terms(speaker, channel, 1, at, drive), p, EXCURSION)
            by_excursion -= weighted(excursion, p, EXCURSION)
            linear = drive * load(speaker.played, (channel, at))
            rows = (linear, *curve, by_rails / NUDGE, *excursion, by_excursion / NUDGE, by_curve / NUDGE, bent)
            for row, value in enumerate(rows):
                store(batch.samples, (row, n), load(batch.samples, (row, n)) + value * weight)
    rows_of = distortion.derivatives
    to_bins(batch, len(rows_of))
    for row in range(_ROWS):
        read_spectrum(batch, row, rows_of[row])
    corner = corner_rad(p)
    for k in range(0, BINS, LANES):
        w = load(RADIANS, (k,))
        poles = join(SHELF_RAD**2 - w * w, SHELF_DAMPING * SHELF_RAD * w)
        inverse = join(corner**2 - w * w, math.sqrt(2) * corner * w) * conj(poles) / norm(poles)
        by_corner = join(2 * corner**2, math.sqrt(2) * corner * w) * conj(poles) / norm(poles)
        for row in range(CURVE, EXCURSION):
            store(rows_of, (row, k), load(rows_of, (row, k)) * inverse)
        through_curve = load(rows_of, (_PAST_CURVE, k)) * inverse + load(rows_of, (_ALL_CURVE, k)) * by_corner
        store(rows_of, (LOW_CUT, k), load(rows_of, (LOW_CUT, k)) + through_curve)


@kernel
def learn(distortion: Distortion, error: Error, kalman: Kalman, direct_power: Floats) -> None:
    """Regresses the error on the derivatives, as heard through the filter's first partition, of this power."""
    rows = distortion.derivatives
    for i in range(PARAMETERS):
        pull = splat(0)
        for k in range(0, BINS, LANES):
            pull += real(load(error.matched, (k,)) * conj(load(rows, (i, k)))) * load(kalman.precision, (k,))
            store(rows, (i, k), load(rows, (i, k)) * sqrt(load(direct_power, (k,)) * load(kalman.precision, (k,))))
        distortion.equations[i, PARAMETERS] = total(pull)
        for j in range(i + 1):
            overlap = splat(0)
            for k in range(0, BINS, LANES):
                overlap += real(load(rows, (i, k)) * conj(load(rows, (j, k))))
            distortion.equations[i, j] = distortion.equations[j, i] = total(overlap)
    _absorb(distortion)
    p = distortion.parameters.values
    p[LINEAR] = min(max(p[LINEAR] * _LINEAR_RETENTION, -_MAX_LINEAR), _MAX_LINEAR)
    p[RAILS] = min(max(p[RAILS], _RAILS_RANGE[0]), _RAILS_RANGE[1])
    p[LOW_CUT] = min(max(p[LOW_CUT], _LOWEST), _HIGHEST)
    for i in range(PARAMETERS):
        if distortion.covariance[i, i] < _PRIOR[i]:
            distortion.covariance[i, i] += _WANDER[i]


@inlined
def _absorb(distortion: Distortion) -> None:
    """Gaussian elimination splits the normal equations into independent scalar measurements, taken one by one."""
    rows, covariance, gains = distortion.equations, distortion.covariance, distortion.gains
    for i in range(PARAMETERS):
        rows[i, i] *= 1 + 1e-5  # More than the sums' rounding, which could make a pivot of nothing.
    for i in range(PARAMETERS):
        pivot = rows[i, i]
        if pivot < 1e-3:
            continue
        variance, surprise = pivot, rows[i, PARAMETERS]
        for a in range(PARAMETERS):
            gains[a] = 0
            for b in range(i, PARAMETERS):
                gains[a] += covariance[a, b] * rows[i, b]
        for a in range(i, PARAMETERS):
            variance += gains[a] * rows[i, a]
        step = _SHARE * surprise / variance
        for a in range(PARAMETERS):
            distortion.parameters.values[a] += gains[a] * step
            for b in range(PARAMETERS):
                covariance[a, b] -= _SHARE * gains[a] * gains[b] / variance
        for a in range(i + 1, PARAMETERS):
            for b in range(i + 1, PARAMETERS + 1):
                rows[a, b] -= rows[i, a] / pivot * rows[i, b]
            for b in range(i + 1, PARAMETERS):
                rows[a, PARAMETERS] -= rows[a, b] * gains[b] * step
