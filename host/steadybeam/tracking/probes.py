"""Probes a fan of directions around a talker's bearing, and moves the talker by the likelihoods found there."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadybeam.kernels.angles import DEGREE, wrapped
from steadybeam.kernels.compiled import Floats, inlined, kernel, zeros
from steadybeam.kernels.simd import LANES, imag, load, phasor, real, store
from steadybeam.spatial.response import ArrayResponse, Directions, aim, new_directions
from steadybeam.tracking.common_turn import Turn, share_turn
from steadybeam.tracking.front_back import candidate, competing, survey
from steadybeam.tracking.movement import correct
from steadybeam.tracking.tracks import CANDIDATES, Track, Tracks

_AZIMUTH_STEPS = np.linspace(-3, 3, 11)
_ELEVATION_STEPS = np.linspace(-2, 2, 5)
"""In standard deviations."""
_ELEVATIONS = len(_AZIMUTH_STEPS)
AROUND = _ELEVATIONS + len(_ELEVATION_STEPS)
MAX_PROBES = AROUND + CANDIDATES
"""The last ones are used only while a line array's first turn lasts; see `front_back`."""
_NARROWEST_FAN = 4 * DEGREE
_BEST_FRAME = 2 * DEGREE
"""No single frame is trusted further than this."""


class Fan(NamedTuple):
    directions: Directions
    angles: Floats
    """[azimuth or elevation, probe]"""
    priors: Floats


def new_fan(mic_count: int) -> Fan:
    return Fan(new_directions(mic_count, np.zeros((MAX_PROBES, 3))), zeros(2, MAX_PROBES), zeros(MAX_PROBES))


@inlined
def probe_count(track: Track, line_azimuth: float) -> int:
    return MAX_PROBES if competing(track, line_azimuth) else AROUND


@inlined
def _spans(track: Track) -> tuple[float, float]:
    """The standard deviations that the azimuth and elevation probes span."""
    azimuth, elevation = math.sqrt(track["variance"]), math.sqrt(track["elevation_variance"])
    return max(azimuth, _NARROWEST_FAN), max(elevation, 2 * _NARROWEST_FAN)


@kernel
def fan_out(fan: Fan, track: Track, response: ArrayResponse, world_from_array: Floats, probes: int) -> None:
    """Aims so many probes, and fills `priors` with how likely the talker is to be at each."""
    weights, units = fan.priors[:probes], fan.directions.units
    azimuth_fan, elevation_fan = _spans(track)
    for index in range(len(weights)):
        azimuth, elevation = track["azimuth"], track["elevation"]
        if index < _ELEVATIONS:
            offset = _AZIMUTH_STEPS[index] * azimuth_fan
            azimuth += offset
            weights[index] = -0.5 * offset**2 / (track["variance"] + DEGREE**2)
        elif index < AROUND:
            elevation += _ELEVATION_STEPS[index - _ELEVATIONS] * elevation_fan
            weights[index] = -math.inf
        else:
            azimuth, elevation = candidate(track, index - AROUND)
            weights[index] = track["cone_odds"][index - AROUND]
        fan.angles[0, index], fan.angles[1, index] = wrapped(azimuth), elevation
    for n in range(0, probes, LANES):
        around, up = phasor(load(fan.angles, (0, n)) / math.tau), phasor(load(fan.angles, (1, n)) / math.tau)
        for axis, part in enumerate((real(around) * real(up), imag(around) * real(up), imag(up))):
            store(units, (axis, n), part)
    aim(response, world_from_array, fan.directions, probes)
    mass = 0.5 if len(weights) > AROUND else 1.0  # The candidates on a cone together count as much as the track.
    _softmax(weights[:AROUND], mass)
    _softmax(weights[AROUND:], mass)


@kernel
def locate(
    track: Track, tracks: Tracks, turn: Turn, log_likelihoods: Floats, line_azimuth: float, hears_elevation: bool
) -> None:
    azimuth_fan, elevation_fan = _spans(track)
    slope, information = _as_gaussian(log_likelihoods[:_ELEVATIONS], _AZIMUTH_STEPS, azimuth_fan)
    correct(track, share_turn(turn, tracks, track, slope, information), information)
    if hears_elevation:
        slope, information = _as_gaussian(log_likelihoods[_ELEVATIONS:AROUND], _ELEVATION_STEPS, elevation_fan)
        track["elevation_variance"] /= 1 + information * track["elevation_variance"]
        track["elevation"] += slope * track["elevation_variance"]
    survey(track, line_azimuth, log_likelihoods[AROUND:], log_likelihoods[_ELEVATIONS // 2])


@kernel
def _as_gaussian(log_likelihoods: Floats, steps: NDArray[np.float64], fan: float) -> tuple[float, float]:
    """The slope and information of the Gaussian that would move a prior as wide as the fan in the same way.

    Matching moments, not curvature, still works at the end of a line array, where the likelihood has two peaks.
    """
    peak = _peak(log_likelihoods)
    mass = first = second = prior_mass = prior_second = 0.0
    for index in range(len(steps)):
        step = steps[index]
        prior = math.exp(-0.5 * step**2)
        weight = prior * math.exp(log_likelihoods[index] - peak)
        mass, first, second = mass + weight, first + weight * step, second + weight * step**2
        prior_mass, prior_second = prior_mass + prior, prior_second + prior * step**2
    mean, prior_precision = first / mass, prior_mass / prior_second
    information = 1 / (second / mass - mean**2 + 1e-9) - prior_precision
    information = min(max(information, 0.0), (fan / _BEST_FRAME) ** 2)
    return mean * (information + prior_precision) / fan, information / fan**2


@kernel
def _softmax(values: Floats, mass: float) -> None:
    peak, total = _peak(values), 0.0
    for index in range(len(values)):
        values[index] = math.exp(max(values[index] - peak, -30))
        total += values[index]
    for index in range(len(values)):
        values[index] *= mass / total


@inlined
def _peak(values: Floats) -> float:
    peak = -math.inf
    for value in values:
        peak = max(peak, value)
    return peak
