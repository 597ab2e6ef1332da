"""Self-calibration: learns from the talkers' own speech how the array's true response differs from its model.

A talker's bins are divided by the modelled steering vector, turned to the phase of the beam at that talker, and
averaged. That is a power iteration towards their principal eigenvector, and so Zohourian's subspace update (5) with a
step size, at the cost of one vector for each bin. Averages are kept for each talker, which catches walls and near
fields, and for each azimuth of the array, which gives a head start to a newcomer and to a talker who is turned past.

Sums are [microphone and then the weight, real or imaginary, bin].
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadybeam.array import OFF_SPHERE, MicArray
from steadybeam.constants import BINS, HOP_S, MAX_MICS, MAX_TALKERS
from steadybeam.kernels.angles import DEGREE
from steadybeam.kernels.compiled import Floats, inlined, kernel, zeros
from steadybeam.kernels.simd import (
    LANES,
    Vector,
    conj,
    join,
    load,
    maximum,
    minimum,
    norm,
    real,
    splat,
    sqrt,
    store,
    total,
)
from steadybeam.kernels.simd.memory import stack_array
from steadybeam.spatial.response import ArrayResponse, modelled_steering, steer
from steadybeam.spatial.steering import dot

CELLS = 24
_MARGIN = 16
"""Zeros on either side of the bins, for smoothing."""
_BROAD_STEP = 4
_TINY = 1e-20
_UNMOVED = 0.1 * DEGREE
"""A steering vector that is this far off is still good to about -40 dB."""
_new_observation = stack_array(MAX_MICS + 1, 2, LANES)


class CalibrationSettings(NamedTuple):
    """Weights count bins that hold nothing but the talker's direct sound."""

    memory_weight: float = 40.0
    azimuth_memory_weight: float = 100.0
    azimuth_weight: float = 3.0
    """The most that the average for an azimuth counts in a bin, beside the talker's own."""
    broad_weight: float = 4.0
    """What the average over 600 Hz counts in that over 150 Hz. A body's effect is smooth, and a wall's less so."""
    model_weight: float = 4.0
    """What the model counts in the average over 600 Hz."""
    tolerance: float = 0.012
    """A mean squared departure from the model of this size is halved. Less is mostly the room's doing."""
    stale_s: float = 2.0
    """A silent talker may shift, or be someone else, so their own average fades in this time."""
    stale_rad: float = 20 * DEGREE
    """Likewise as they move around the array."""
    familiar_s: float = 0.5
    """Of speech, after which a talker's response counts as known."""


class Calibration(NamedTuple):
    settings: CalibrationSettings
    steering: Floats
    """[slot, microphone, real or imaginary, bin]: what the tracker and the beams use. Its mean power is one."""
    modelled: Floats
    corrections: Floats
    by_talker: Floats
    by_azimuth: Floats
    directions: Floats
    """[slot, xyz], in the array's frame."""
    steered: Floats
    """Those that `steering` was found for."""
    anchors: Floats
    """Where each talker was when their sums last faded for moving."""
    learned_s: Floats
    """[slot]: the speech in their sums."""
    work: Floats


def new_calibration(mic_count: int, settings: CalibrationSettings) -> Calibration:
    steering, modelled, corrections = (zeros(MAX_TALKERS, mic_count, 2, BINS) for _ in range(3))
    by_talker, by_azimuth = (zeros(count, mic_count + 1, 2, BINS) for count in (MAX_TALKERS, CELLS))
    places = zeros(MAX_TALKERS, 3), zeros(MAX_TALKERS, 3), zeros(MAX_TALKERS, 3), zeros(MAX_TALKERS)
    work = zeros(2, mic_count + 1, 2, BINS + 2 * _MARGIN)
    return Calibration(settings, steering, modelled, corrections, by_talker, by_azimuth, *places, work)


@inlined
def familiarity(calibration: Calibration, slot: int) -> float:
    """From 0 to 1: how well a talker's response is known."""
    return min(calibration.learned_s[slot] / calibration.settings.familiar_s, 1.0)


@kernel
def forget_talker(calibration: Calibration, slot: int) -> None:
    calibration.by_talker[slot].fill(0)
    calibration.learned_s[slot] = 0


@kernel
def steer_talker(calibration: Calibration, response: ArrayResponse, slot: int, refresh: bool) -> None:
    """Finds `steering` towards the slot's direction. With `refresh`, what was learned lately is taken in first."""
    direction, steered = calibration.directions[slot], calibration.steered[slot]
    step = direction[0] - steered[0], direction[1] - steered[1], direction[2] - steered[2]
    if not refresh and dot(step, step) < _UNMOVED**2:
        return
    steered[0], steered[1], steered[2] = direction[0], direction[1], direction[2]
    modelled, steering = calibration.modelled[slot], calibration.steering[slot]
    correction = calibration.corrections[slot]
    if refresh:
        _pool(calibration, slot)
        _estimate(calibration.settings, calibration.work, correction)
    steer(response, direction, modelled)
    for k in range(0, BINS, LANES):
        power = splat(_TINY)
        for mic in range(len(steering)):
            entry = load(modelled, (mic, k)) * load(correction, (mic, k))
            store(steering, (mic, k), entry)
            power += norm(entry)
        scale = sqrt(len(steering) / power)
        for mic in range(len(steering)):
            store(steering, (mic, k), load(steering, (mic, k)) * scale)


@inlined
def _cells(direction: Floats) -> tuple[int, int, float]:
    """The azimuths on either side, and the second's share."""
    place = math.atan2(direction[1], direction[0]) * CELLS / math.tau + CELLS
    return int(place) % CELLS, (int(place) + 1) % CELLS, place - int(place)


@inlined
def _pool(calibration: Calibration, slot: int) -> None:
    """Adds the talker's sums and their azimuth's."""
    own, pooled, most = calibration.by_talker[slot], calibration.work[0], calibration.settings.azimuth_weight
    first, second, share = _cells(calibration.directions[slot])
    before, after, last = calibration.by_azimuth[first], calibration.by_azimuth[second], len(own) - 1
    for k in range(0, BINS, LANES):
        weight = real(load(before, (last, k))) * (1 - share) + real(load(after, (last, k))) * share
        scale = most / (most + weight)
        for row in range(len(own)):
            shared = load(before, (row, k)) * (scale * (1 - share)) + load(after, (row, k)) * (scale * share)
            store(pooled, (row, _MARGIN + k), load(own, (row, k)) + shared)


@inlined
def _five_bins(sums: Floats, row: int, k: int, step: int) -> Vector:
    at = _MARGIN + k
    near = load(sums, (row, at - step)) + load(sums, (row, at + step))
    return (
        load(sums, (row, at)) + near * 0.9 + (load(sums, (row, at - 2 * step)) + load(sums, (row, at + 2 * step))) * 0.6
    )


@kernel
def _estimate(settings: CalibrationSettings, work: Floats, correction: Floats) -> None:
    """From the sums in `work[0]`: narrow averages, shrunk towards broad ones, which are shrunk towards the model."""
    narrow, mics = work[1], len(correction)
    for row in range(mics + 1):
        for k in range(0, BINS, LANES):
            store(narrow, (row, _MARGIN + k), _five_bins(work[0], row, k, 1))
    for k in range(0, BINS, LANES):
        broad = settings.broad_weight / (real(_five_bins(narrow, mics, k, _BROAD_STEP)) + settings.model_weight)
        per_weight = 1 / (real(load(narrow, (mics, _MARGIN + k))) + settings.broad_weight)
        common, power = join(0, 0), splat(_TINY)
        for mic in range(mics):
            prior = (_five_bins(narrow, mic, k, _BROAD_STEP) + settings.model_weight) * broad
            entry = (load(narrow, (mic, _MARGIN + k)) + prior) * per_weight
            store(correction, (mic, k), entry)
            common, power = common + entry, power + norm(entry)
        # Only differences between microphones can be learned, so the common phase is held at the model's.
        scale, leaning = sqrt(mics / power), common + 0.1 * mics
        anchor = conj(leaning) * (scale / sqrt(norm(leaning) + _TINY))
        departure = maximum(1 - norm(common) / (power * mics), 0)
        kept = departure / (departure + settings.tolerance)
        for mic in range(mics):
            store(correction, (mic, k), load(correction, (mic, k)) * anchor * kept + (1 - kept))


@kernel
def fade(calibration: Calibration, slot: int, silent_s: float) -> None:
    """Lets a talker's own sums go stale, for their movement and for `silent_s` more of silence."""
    direction, anchor, settings = calibration.directions[slot], calibration.anchors[slot], calibration.settings
    moved_rad = math.acos(min(max(dot(direction, anchor), -1.0), 1.0))
    moved_rad *= moved_rad > settings.stale_rad / 6  # Or the bearing's jitter would add up.
    for axis in range(3 if moved_rad else 0):
        anchor[axis] = direction[axis]
    if calibration.learned_s[slot] and (moved_rad or silent_s):
        kept = math.exp(-silent_s / settings.stale_s - moved_rad / settings.stale_rad)
        kept *= calibration.learned_s[slot] > 1e-4  # Before anything goes denormal.
        calibration.learned_s[slot] *= kept
        sums = calibration.by_talker[slot]
        for row in range(len(sums)):
            for k in range(0, BINS, LANES):
                store(sums, (row, k), load(sums, (row, k)) * kept)


@kernel
def learn(calibration: Calibration, slot: int, spectrum: Floats, beam: Floats, weights: Floats, shared: bool) -> None:
    """From one frame, whose bins are the talker's as far as `weights` say. If `shared`, their azimuth learns too."""
    modelled, observed, mics, settings = (
        calibration.modelled[slot],
        _new_observation(),
        len(spectrum),
        calibration.settings,
    )
    first, second, share = _cells(calibration.directions[slot])
    for k in range(0, BINS, LANES):
        weight = load(weights, (k,))
        if not total(weight):
            continue
        power, model_power, phase = splat(_TINY), splat(0), load(beam, (k,))
        for mic in range(mics):
            power += norm(load(spectrum, (mic, k)))
            model_power += norm(load(modelled, (mic, k)))
        unit = conj(phase) * (weight * sqrt(model_power / power) / sqrt(norm(phase) + _TINY))
        for mic in range(mics):
            model = load(modelled, (mic, k))
            ratio = load(spectrum, (mic, k)) * conj(model) / (norm(model) + model_power * (0.01 / mics))
            store(observed, (mic, 0), ratio * unit)
        store(observed, (mics, 0), join(weight, 0))
        _add(calibration.by_talker[slot], k, observed, 1.0, settings.memory_weight)
        if shared:
            _add(calibration.by_azimuth[first], k, observed, 1 - share, settings.azimuth_memory_weight)
            _add(calibration.by_azimuth[second], k, observed, share, settings.azimuth_memory_weight)
    calibration.learned_s[slot] = min(calibration.learned_s[slot] + HOP_S, 4 * settings.familiar_s)


@inlined
def _add(sums: Floats, k: int, observed: Floats, share: float, memory_weight: float) -> None:
    kept = 1 - minimum(real(load(observed, (len(sums) - 1, 0))) * (share / memory_weight), 1)
    for row in range(len(sums)):
        store(sums, (row, k), load(sums, (row, k)) * kept + load(observed, (row, 0)) * share)


def learned_array(
    array: MicArray, live: NDArray[np.int64], gains: Floats, calibration: Calibration, response: ArrayResponse
) -> MicArray:
    """The array, with the body in use and all that is known of the `live` microphones, which `gains` match."""
    radii_m = np.linalg.norm(array.mics, axis=1)
    if response.bodies[response.body[0]] >= 1 and np.ptp(radii_m) < OFF_SPHERE * radii_m.mean():
        array = replace(array, sphere_radius_m=float(radii_m.mean()))
    spare = new_calibration(len(live), calibration.settings._replace(azimuth_weight=1e6))
    spare.by_azimuth[:] = calibration.by_azimuth
    azimuths = np.arange(CELLS) * math.tau / CELLS
    directions = np.column_stack([np.cos(azimuths), np.sin(azimuths), 0 * azimuths])
    table = np.ones((CELLS, len(array.mics), BINS), np.complex64)
    for cell, modelled in enumerate(modelled_steering(array, directions)[:, live]):
        spare.directions[0] = directions[cell]
        steer_talker(spare, response, 0, True)
        learned = (spare.steering[0, :, 0] + 1j * spare.steering[0, :, 1]) / gains[:, None]
        table[cell, live] = learned / modelled * np.sqrt(np.mean(np.abs(modelled) ** 2, axis=0))
    return replace(array, response=table)
