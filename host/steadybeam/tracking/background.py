"""The spatial covariance of all that is not a talker's direct sound, in the array's frame.

Bins are whitened by it before they are localised. A fan or a loudspeaker's residue then looks like no direction at
all, and cannot pull a bearing or become a talker.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadybeam.constants import HOP_S
from steadybeam.kernels.compiled import Floats, kernel
from steadybeam.kernels.simd import LANES, conj, join, load, norm, splat, store
from steadybeam.kernels.simd.memory import of_vectors
from steadybeam.network.features import TINY
from steadybeam.spatial.steering import diffuse_coherence
from steadybeam.spatial.whitening import BLOCKS, STRIPE, blocked, entry, factorise, new_triangles, trace
from steadybeam.tracking.settings import TrackerSettings

_EVERY = 2
"""Each frame updates one stripe of bins in this many: overlapping frames say much the same."""
_REFACTOR_EVERY = 8


class Background(NamedTuple):
    coherence: Floats
    covariance: Floats
    factor: Floats
    seen: NDArray[np.int64]


def new_background(mics: NDArray[np.float64]) -> Background:
    covariance, factor = new_triangles(len(mics), 2)
    return Background(blocked(diffuse_coherence(mics, 0)), covariance, factor, np.zeros(1, np.int64))


@kernel
def learn_background(background: Background, settings: TrackerSettings, spectrum: Floats, speech_gain: Floats) -> None:
    seen, mics = background.seen[0], len(spectrum)
    step = HOP_S * _EVERY / settings.background_memory_s
    for block in range(BLOCKS):
        turn = seen + block * LANES // STRIPE
        if seen and turn % _EVERY:
            continue
        covariance, coherence = of_vectors(background.covariance[block]), of_vectors(background.coherence[block])
        k, power = block * LANES, splat(TINY * mics)
        for mic in range(mics):
            power += norm(load(spectrum, (mic, k)))
        quiet = 1 - load(speech_gain, (k,))
        weight = quiet * quiet * quiet * quiet
        diffuse = (1 - weight * 0.9) * power * (settings.reverberation * step / mics)
        for row in range(mics):
            weighted = load(spectrum, (row, k)) * (weight * step)
            for column in range(row + 1):
                at = entry(row, column), 0
                new = weighted * conj(load(spectrum, (column, k))) + diffuse * load(coherence, at)
                # Adding to both parts keeps them from going denormal in digital silence.
                store(covariance, at, load(covariance, at) * (1 - step) + new + join(1e-25, 1e-25))
        if seen < _REFACTOR_EVERY or turn % _REFACTOR_EVERY == 0:
            loading = trace(covariance, mics) * settings.background_loading
            factorise(covariance, mics, loading, background.factor[block])
    background.seen[0] += 1
