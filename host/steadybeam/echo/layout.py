"""The sizes that the canceller's parts share. Spectra are [real or imaginary, bin]."""

import numpy as np

from steadybeam.constants import BINS, HOP, WINDOW
from steadybeam.kernels.compiled import Floats, inlined
from steadybeam.kernels.simd import LANES, Vector, load, store

PARTITIONS = 24
"""Of one hop each: 384 ms, in which a room that reverberates for half a second decays by 46 dB."""
LEAD = 128
"""The taps ahead of the strongest arrival. It then lies mid-partition, where the Kalman filter's model is best."""
SPAN = 3 * HOP
"""The reference's samples that are at hand: two overlap-save blocks."""
CENTRED = HOP - LEAD
"""Where in them the frame starts whose direct sound the microphones' newest frame holds."""
PAD = 16
"""The widest vector."""
ROW = BINS + PAD
"""Overlap-save needs the bin at 8 kHz too. The rest is zeros, up to a whole vector."""
PADDED = PAD + ROW + PAD
"""A row with zeros on both sides, so that every bin has neighbours."""
CHANNELS = 2
"""Playback is filtered as mid and side, so that mono, or two equal channels, leave the second filter idle."""
RADIANS = (2 * np.pi * np.arange(BINS) / WINDOW).astype(np.float32)
"""[bin]: its frequency, per sample."""
TINY = 1e-12
"""A bin's power that counts as nothing: 40 dB under the noise of 16 bits. It keeps out denormals and zero divisors."""


@inlined
def with_neighbours(padded: Floats, k: int) -> Vector:
    """A padded row's bins from `k` on, each averaged with those beside it."""
    return 0.25 * (load(padded, (PAD + k - 1,)) + load(padded, (PAD + k + 1,))) + 0.5 * load(padded, (PAD + k,))


@inlined
def slide(samples: Floats) -> None:
    """Makes room for a hop at the end of SPAN samples."""
    for n in range(0, SPAN - HOP, LANES):
        store(samples, (n,), load(samples, (n + HOP,)))
