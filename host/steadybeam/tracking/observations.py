"""The bins of a frame that are worth localising, and how likely each is to have come from a given direction.

A whitened bin is modelled as a complex Gaussian: white if it is reverberation or noise, and with one more component
along the whitened steering vector if it is a talker's direct sound. Its loudness is integrated out.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadybeam.constants import BIN_HZ, BINS, MAX_MICS
from steadybeam.kernels.compiled import Floats, inlined, kernel, zeros
from steadybeam.kernels.simd import LANES, Vector, join, load, minimum, norm, real, splat, sqrt, store
from steadybeam.kernels.simd.memory import of_vectors, stack_array
from steadybeam.network.bands import BANDS, FINE_BINS, POOL
from steadybeam.network.features import noise_share
from steadybeam.network.masks import DOMINANCE, SPEECH
from steadybeam.spatial.response import ArrayResponse, Directions, new_steering, steer_across
from steadybeam.spatial.whitening import BLOCKS, new_column, whiten
from steadybeam.tracking.settings import TrackerSettings

MAX_BINS = 32
_FULL_WORTH_HZ = 1200
"""Below this, bins compete for a place less well: they say little about direction."""
_WORTH = 2 * np.log(np.clip(np.arange(BANDS) * BIN_HZ / _FULL_WORTH_HZ, 1e-9, 1), dtype=np.float32)
"""[band]: added to the log odds of dominance to rank the bands."""
_new_bin = stack_array(MAX_MICS, 2)


class Observations(NamedTuple):
    factor: Floats
    """The background's."""
    whitened: Floats
    """[microphone, real or imaginary, bin]: the whole frame, with each bin of unit length."""
    lengths: Floats
    """[bin]: what they were divided by."""
    energies: Floats
    """[bin]: before whitening, summed over the microphones."""
    chosen: NDArray[np.int64]
    """[1]: how many bins."""
    bins: NDArray[np.int64]
    dominance: Floats
    """The probability that one talker's direct sound dominates."""
    speech: Floats
    """The probability that it is speech at all."""
    ranks: Floats
    direct_power: float


def new_observations(mics: int, factor: Floats, settings: TrackerSettings) -> Observations:
    return Observations(
        factor=factor,
        whitened=zeros(mics, 2, BINS),
        lengths=zeros(BINS),
        energies=zeros(BINS),
        chosen=np.zeros(1, np.int64),
        bins=np.zeros(MAX_BINS, np.int64),
        dominance=zeros(MAX_BINS),
        speech=zeros(MAX_BINS),
        ranks=zeros(BANDS),
        direct_power=settings.direct_power_per_mic * mics,
    )


@kernel
def observe(
    observations: Observations, settings: TrackerSettings, context: Floats, spectrum: Floats, residual: Floats
) -> None:
    """Whitens one frame, and chooses the bands that the mask estimator ranks highest."""
    _whiten_frame(observations, spectrum)
    ranks = observations.ranks
    for band in range(BANDS):
        ranks[band] = context[DOMINANCE, band] + _WORTH[band]
    least = np.float32(math.log(settings.least_dominance / (1 - settings.least_dominance)))
    while _count_above(ranks, least) > MAX_BINS:
        least += np.float32(0.25)
    count = 0
    for band in range(BANDS):
        if ranks[band] > least:
            k = _loudest_bin(observations.energies, band)
            energy = observations.energies[k]
            if energy > 1e-20:
                observations.bins[count] = k
                observations.dominance[count] = 0.97 / (1 + math.exp(-context[DOMINANCE, band]))
                observations.speech[count] = _speech(settings, context, band, residual[k] * len(spectrum) / energy)
                count += 1
    observations.chosen[0] = count


@inlined
def _whiten_frame(observations: Observations, spectrum: Floats) -> None:
    whitened = new_column()
    for block in range(BLOCKS):
        k, energy = block * LANES, splat(0)
        length = sqrt(whiten(observations.factor[block], spectrum, k, whitened) + 1e-20)
        for mic in range(len(spectrum)):
            energy += norm(load(spectrum, (mic, k)))
            store(observations.whitened, (mic, k), load(whitened, (mic, 0)) * (1 / length))
        store(observations.energies, (k,), energy)
        store(observations.lengths, (k,), length)


@inlined
def _speech(settings: TrackerSettings, context: Floats, band: int, echo_share: float) -> float:
    estimate = 1 / (1 + math.exp(-context[SPEECH, band]) + settings.echo_margin * echo_share)
    return min(estimate * (1 + settings.noise_margin * noise_share(context, band)), 1.0)


@inlined
def _count_above(values: Floats, least: np.float32) -> int:
    count = 0
    for index in range(len(values)):
        count += values[index] > least
    return count


@inlined
def _loudest_bin(energies: Floats, band: int) -> int:
    first, width = (band, 1) if band < FINE_BINS else (FINE_BINS + (band - FINE_BINS) * POOL, POOL)
    loudest = first
    for k in range(first + 1, first + width):
        loudest = k if energies[k] > energies[loudest] else loudest
    return loudest


@inlined
def likelihood_ratio(observations: Observations, match: Vector) -> Vector:
    """Of a talker against none, from the squared cosine between a whitened bin and their whitened steering vector."""
    direct, mics = observations.direct_power, len(observations.whitened)
    gain = 1 / (1 - minimum(match, 1) * (direct / (1 + direct)))
    ratio = splat(1 / (1 + direct))
    for _ in range(mics // 2):
        ratio *= gain * gain
    if mics % 2:
        ratio *= gain
    return ratio


@kernel
def likelihood_ratios(
    observations: Observations, response: ArrayResponse, body: int, directions: Directions, count: int, ratios: Floats
) -> None:
    """Fills [chosen bin, direction] for the first `count` directions, by the model of one body."""
    steering, x, mics = new_steering(), _new_bin(), len(observations.whitened)
    for n in range(observations.chosen[0]):
        k = observations.bins[n]
        factor, lane = of_vectors(observations.factor[k // LANES]), k % LANES
        for mic in range(mics):
            x[mic, 0], x[mic, 1] = observations.whitened[mic, 0, k], -observations.whitened[mic, 1, k]
        steer_across(response, body, directions, count // LANES, k, steering)
        for vector in range(count // LANES):
            match = _match(factor, lane, steering[vector, :mics], x)
            store(ratios, (n, vector * LANES), likelihood_ratio(observations, match))


@inlined
def _entry(factor: Floats, index: int, lane: int) -> Vector:
    return join(factor[index, 0, lane], factor[index, 1, lane])


@inlined
def _match(factor: Floats, lane: int, steering: Floats, conjugate: Floats) -> Vector:
    """Whitens a vector of directions by one lane's factor, and gives their squared cosines with one bin.

    The first microphone's entry is real, which halves its share of the work.
    """
    lead = real(load(steering, (0, 0))) * factor[0, 0, lane]
    length, inner, first = lead * lead, lead * join(conjugate[0, 0], conjugate[0, 1]), 1
    for row in range(1, len(steering)):
        a = load(steering, (row, 0)) + lead * _entry(factor, first, lane)
        for column in range(1, row):
            a += load(steering, (column, 0)) * _entry(factor, first + column, lane)
        a *= factor[first + row, 0, lane]
        store(steering, (row, 0), a)
        length += norm(a)
        inner += a * join(conjugate[row, 0], conjugate[row, 1])
        first += row + 1
    return norm(inner) / length


@inlined
def mean_speech(observations: Observations, masses: Floats) -> float:
    """The probability of speech in the chosen bins, weighted by `masses`."""
    mass, mean = 1e-9, 0.0
    for n in range(observations.chosen[0]):
        mass += masses[n]
        mean += masses[n] * observations.speech[n]
    return mean / mass


@inlined
def speech_weight(settings: TrackerSettings, speech: float, clear: float) -> float:
    """From 0 to 1. A knock or a hiss has a direction too, so sound counts only as far as it is speech."""
    return min(max(1 + (speech - clear) / settings.speech_doubt, 0.0), 1.0)
