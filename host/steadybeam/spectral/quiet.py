"""Notices when nothing but steady noise is left, which is most of a device's day, so that the other stages can rest."""

from typing import NamedTuple

import numpy as np

from steadybeam.constants import BINS, HOP_S
from steadybeam.kernels.compiled import Floats, kernel, zeros
from steadybeam.kernels.simd import LANES, load, splat, store, total

_BAND = 16
"""Bins."""
_MEMORY_S = 1.0
_RISE = 2.2
"""Of a band's bins over their means. Steady noise seldom rises that far, and speech under it is unintelligible."""
_QUIET_S = 1.5
"""Long enough for the stages to learn the room's noise before they rest."""
_COUNTS = (np.arange(BINS) >= 4).astype(np.float32)
"""Rumble in the lowest bins wakes nothing."""


class Quiet(NamedTuple):
    noise: Floats
    """[bin]: the mean power."""
    quiet_s: Floats
    """[1]"""


def new_quiet() -> Quiet:
    return Quiet(zeros(BINS), zeros(1))


@kernel
def is_quiet(quiet: Quiet, power: Floats, busy: bool) -> bool:
    """Takes a frame's [bin]. One band that rises ends the rest in that same frame, and so does being `busy`."""
    for first in range(0, BINS, _BAND):
        rises = splat(0)
        for k in range(first, first + _BAND, LANES):
            now, noise, counts = load(power, (k,)), load(quiet.noise, (k,)), load(_COUNTS, (k,))
            rises += counts * now / (noise + 1e-30) + (1 - counts)
            store(quiet.noise, (k,), noise + (now - noise) * (HOP_S / _MEMORY_S))
        busy |= total(rises) > _RISE * _BAND
    quiet.quiet_s[0] = min(quiet.quiet_s[0] + HOP_S, 2 * _QUIET_S) * (not busy)
    return quiet.quiet_s[0] > _QUIET_S
