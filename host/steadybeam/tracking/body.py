"""Finds out what the microphones are mounted on: the model under which one direction explains speech best.

What is learned for each talker cannot correct a bearing, since it would fit any. A family of physical models can.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadybeam.constants import HOP_S
from steadybeam.kernels.compiled import Floats, kernel, zeros
from steadybeam.spatial.response import ArrayResponse
from steadybeam.tracking.observations import Observations
from steadybeam.tracking.search import Search, add_fit, cell_ratios, highest
from steadybeam.tracking.settings import TrackerSettings

_LEAST_BINS = 8
_FRAMES_TOGETHER = 3
"""Sampled frames that are taken to come from one direction."""
_FIRST_FRAMES, _LATER_EVERY, _SETTLED_EVERY = 60, 16, 64
"""Every frame of the first second of speech is tested, and then one in so many."""
_SETTLED = 10
"""While every other body is behind by this many times the lead that it would need."""


class BodyTest(NamedTuple):
    ratios: Floats
    fits: Floats
    """[body, cell]"""
    scores: Floats
    """[body]: log odds against the one in use."""
    counts: NDArray[np.int64]
    """Frames with speech, and those of them that were tested."""


def new_body_test(response: ArrayResponse, search: Search) -> BodyTest:
    bodies = len(response.turns)
    return BodyTest(zeros(*search.ratios.shape), zeros(bodies, len(search.cells)), zeros(bodies), np.zeros(2, np.int64))


@kernel
def test_bodies(
    test: BodyTest,
    settings: TrackerSettings,
    search: Search,
    observations: Observations,
    response: ArrayResponse,
    weights: Floats,
) -> int:
    """Takes one talker's posteriors in a scanned frame. If that changes the body, returns their cell; else -1."""
    bodies, current = len(test.scores), response.body[0]
    if bodies == 1 or len(weights) < _LEAST_BINS:
        return -1
    test.counts[0] += 1
    settled = True
    for body in range(bodies):
        settled &= body == current or test.scores[body] < -_SETTLED * settings.body_score
    every = 1 if test.counts[0] < _FIRST_FRAMES else _SETTLED_EVERY if settled else _LATER_EVERY
    if test.counts[0] % every:
        return -1
    for body in range(bodies):
        if body != current:
            cell_ratios(search, observations, response, body, test.ratios)
        add_fit(search.ratios if body == current else test.ratios, weights, 1.0, test.fits[body])
    test.counts[1] += 1
    if test.counts[1] % _FRAMES_TOGETHER:
        return -1
    kept = 1 - _FRAMES_TOGETHER * every * HOP_S / settings.body_memory_s
    usual = test.fits[current, highest(test.fits[current])]
    for body in range(bodies):
        test.scores[body] = test.scores[body] * kept + test.fits[body, highest(test.fits[body])] - usual
    best = highest(test.scores)
    lead, cell = test.scores[best], highest(test.fits[best])
    test.fits.fill(0)
    if lead < settings.body_score:
        return -1
    for body in range(bodies):
        test.scores[body] -= lead
    response.body[0] = best
    return cell
