"""Takes each microphone's DC offset away. It is the same on all of them, and so would look like a source overhead."""

import numpy as np
from numpy.typing import NDArray

from steadybeam.constants import HOP, HOP_S
from steadybeam.kernels.compiled import Floats, kernel
from steadybeam.kernels.simd import LANES, load, splat, store, total

_MEMORY_S = 0.5
_WEIGHTS = (np.sin(np.pi * (np.arange(HOP) + 0.5) / HOP) ** 2 * 2 / HOP).astype(np.float32)
"""A tapered mean, into which less of a voice's pitch leaks."""
_CHANNEL = np.dtype([("offset", np.float32), ("hops", np.float32)])


def new_offsets(channels: int) -> NDArray[np.void]:
    return np.zeros(channels, _CHANNEL)


@kernel
def remove_offsets(channels: NDArray[np.void], hops: Floats) -> None:
    """From [hop, channel, sample], in place.

    It is a running mean over hops. Unlike a high-pass filter, that leaves the phase of speech alone and starts settled.
    """
    for hop in range(len(hops)):
        for index, channel in enumerate(channels):
            sums = splat(0)
            for n in range(0, HOP, LANES):
                sums += load(hops, (hop, index, n)) * load(_WEIGHTS, (n,))
            mean = total(sums)
            if mean:  # A gap or a muted input stays digital silence.
                channel["hops"] = min(channel["hops"] + 1, _MEMORY_S / HOP_S)
                channel["offset"] += (mean - channel["offset"]) / channel["hops"]
                offset = channel["offset"]
                for n in range(0, HOP, LANES):
                    store(hops, (hop, index, n), load(hops, (hop, index, n)) - offset)
