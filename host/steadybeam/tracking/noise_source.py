"""Finds where a lasting noise comes from. Only speech starts a track, but noise shapes the background."""

from steadybeam.kernels.compiled import Floats, kernel
from steadybeam.kernels.simd import LANES, conj, join, load, norm, real, splat, store
from steadybeam.spatial.response import ArrayResponse, aim, new_steering, steer_across
from steadybeam.spatial.whitening import entry
from steadybeam.tracking.background import Background
from steadybeam.tracking.search import Search, highest

_BINS = range(32, 160, 4)
_FIRST_BIN, _LAST_BIN, _STEP, _COUNT = _BINS.start, _BINS.stop, _BINS.step, len(_BINS)
_LEAST_DIRECT_SHARE = 0.12
"""Of the background's power, that must come from the one direction."""


@kernel
def find_noise_source(background: Background, search: Search, response: ArrayResponse, world_from_array: Floats) -> int:
    """The search's cell in which a beam finds most of the background beyond a diffuse field's share, or -1."""
    excess, mics, steering = search.gains, len(response.axes), new_steering()
    excess.fill(0)
    aim(response, world_from_array, search.directions, len(excess))
    for k in range(_FIRST_BIN, _LAST_BIN, _STEP):
        covariance, coherence, lane = background.covariance[k // LANES], background.coherence[k // LANES], k % LANES
        power = 1e-20
        for mic in range(mics):
            power += covariance[entry(mic, mic), 0, lane] / mics
        steer_across(response, response.body[0], search.directions, len(excess) // LANES, k, steering)
        for n in range(len(excess) // LANES):
            found, length = splat(0), splat(0)
            for row in range(mics):
                length += norm(load(steering, (n, row, 0)))
                for column in range(row):
                    at = entry(row, column)
                    coherent = join(
                        covariance[at, 0, lane] / power - coherence[at, lane], covariance[at, 1, lane] / power
                    )
                    found += real(conj(load(steering, (n, row, 0))) * load(steering, (n, column, 0)) * coherent)
            store(excess, (n * LANES,), load(excess, (n * LANES,)) + found / length * (2 / (mics - 1) / _COUNT))
    best = highest(excess)
    return best if excess[best] > _LEAST_DIRECT_SHARE else -1
