"""Looks all around for a voice that no track explains: a cumulative-sum test for each direction in the world."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadybeam.constants import HOP_S
from steadybeam.kernels.angles import DEGREE
from steadybeam.kernels.compiled import Floats, inlined, kernel, zeros
from steadybeam.kernels.simd import LANES, load, log, splat, store, total
from steadybeam.spatial.response import ArrayResponse, Directions, aim, new_directions
from steadybeam.tracking.em import Mixture
from steadybeam.tracking.observations import MAX_BINS, Observations, likelihood_ratios
from steadybeam.tracking.settings import TrackerSettings
from steadybeam.tracking.tracks import USUAL_ELEVATION_DEG, Tracks

_RINGS = {0: 36, 25: 32, 45: 20, 65: 8, -25: 16}
"""Directions at each elevation in degrees. People stand well above an array on a table."""
_UPPER = sum(_RINGS.values()) - _RINGS[-25]
_IMAGES = _RINGS[0] + np.arange(_RINGS[-25]) * _RINGS[25] // _RINGS[-25]
"""The cells above those of the last ring."""
_LEVEL = math.cos(3 * DEGREE)
_LINE_RINGS = {USUAL_ELEVATION_DEG: _UPPER}
"""A line array that stands still cannot hear elevation."""
_SUSPECTED = 10.0
"""Log odds."""
_NEGLIGIBLE = 0.01
"""A bin's weight in a fit."""


class Search(NamedTuple):
    cells: Floats
    """[cell, xyz], in the world."""
    directions: Directions
    is_flat: bool
    distinct: NDArray[np.int64]
    """[1]: how many cells the array can tell apart as it lies. When flat and level, it hears below as above."""
    ratios: Floats
    """[chosen bin, cell]"""
    means: Floats
    """[chosen bin]: the ratio's mean over the cells."""
    gains: Floats
    scores: Floats
    """[cell]: recent log odds of a newcomer."""


def new_search(mic_count: int, is_flat: bool, is_line: bool) -> Search:
    rings = (_LINE_RINGS if is_line else _RINGS).items()
    azimuth = np.concatenate([np.linspace(0, 2 * np.pi, count, endpoint=False) for _, count in rings])
    elevation = np.radians(np.concatenate([np.full(count, degrees) for degrees, count in rings]))
    flat, count = np.cos(elevation), len(azimuth)
    cells = np.column_stack([flat * np.cos(azimuth), flat * np.sin(azimuth), np.sin(elevation)]).astype(np.float32)
    directions = new_directions(mic_count, cells)
    return Search(
        cells,
        directions,
        is_flat,
        np.array([count]),
        zeros(MAX_BINS, count),
        zeros(MAX_BINS),
        zeros(count),
        zeros(count),
    )


@kernel
def scan(search: Search, observations: Observations, response: ArrayResponse, world_from_array: Floats) -> None:
    """Finds each chosen bin's likelihood ratio in every cell, and its mean over them."""
    cells, count = len(search.cells), observations.chosen[0]
    aim(response, world_from_array, search.directions, cells)
    search.distinct[0] = _UPPER if search.is_flat and abs(world_from_array[2, 2]) > _LEVEL else cells
    cell_ratios(search, observations, response, response.body[0], search.ratios)
    for n in range(count):
        ratio = splat(0)
        for cell in range(0, cells, LANES):
            ratio += load(search.ratios, (n, cell))
        search.means[n] = total(ratio) / cells


@inlined
def cell_ratios(search: Search, observations: Observations, response: ArrayResponse, body: int, ratios: Floats) -> None:
    """Fills [chosen bin, cell] in a scanned frame, by the model of one body."""
    likelihood_ratios(observations, response, body, search.directions, search.distinct[0], ratios)
    for n in range(observations.chosen[0] if search.distinct[0] < len(search.cells) else 0):
        for below in range(len(_IMAGES)):
            ratios[n, _UPPER + below] = ratios[n, _IMAGES[below]]


@kernel
def best_cell(
    search: Search, settings: TrackerSettings, mixture: Mixture, dominance: Floats, tracks: Tracks, weight: float
) -> int:
    """Scores what a newcomer in each cell would explain better than the tracks do, in a frame of this `weight`.

    Also fills `mixture.elsewhere`. A suspected newcomer counts most in that, or their voice would draw a silent talker.
    """
    _find_gains(search, settings, mixture, dominance, tracks)
    most = max(search.gains[highest(search.gains)], settings.most_per_frame)
    for cell in range(len(search.gains)):
        kept = search.scores[cell] * (1 - HOP_S / settings.search_memory_s)
        score = kept + search.gains[cell] * (weight * settings.most_per_frame / most)
        search.scores[cell] = score if score > 1e-3 else 0
        search.gains[cell] += kept
    suspect = highest(search.gains)
    share = min(max(search.gains[suspect] / _SUSPECTED - 0.2, 0.0), 0.9)
    for n in range(len(dominance)):
        mixture.elsewhere[n] = search.means[n] + share * (search.ratios[n, suspect] - search.means[n])
    return highest(search.scores)


@inlined
def _find_gains(search: Search, settings: TrackerSettings, mixture: Mixture, dominance: Floats, tracks: Tracks) -> None:
    cells = len(search.gains)
    for cell in range(0, cells, LANES):
        store(search.gains, (cell,), splat(0))
    for n in range(len(dominance)):
        known = search.means[n]
        for slot, track in enumerate(tracks):
            if track["serial"]:
                known = max(known, mixture.components[slot, n])
        step = settings.newcomer_share * dominance[n] / (1 - dominance[n] + dominance[n] * known)
        for cell in range(0, cells, LANES):
            gain = log(1 + (load(search.ratios, (n, cell)) - known) * step)
            store(search.gains, (cell,), load(search.gains, (cell,)) + gain)


@kernel
def add_fit(ratios: Floats, weights: Floats, kept: float, fits: Floats) -> None:
    """Adds to [direction] the log likelihood of one source there, from [chosen bin, direction] with these `weights`."""
    for first in range(0, len(fits), LANES):
        store(fits, (first,), load(fits, (first,)) * kept)
    for n, weight in enumerate(weights):
        for first in range(0, len(fits) if weight > _NEGLIGIBLE else 0, LANES):
            store(fits, (first,), load(fits, (first,)) + log(load(ratios, (n, first)) * 0.5 + 0.5) * weight)


@kernel
def highest(values: Floats) -> int:
    best, most = 0, values[0]
    for cell, value in enumerate(values):
        if value > most:
            best, most = cell, value
    return best
