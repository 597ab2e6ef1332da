"""The networks' frequency axes.

The mask estimator has every bin up to 4 kHz, where pitch is resolved, and one band for four bins above. A refiner
runs once for each talker, so it may take the upper ones of those in pairs: the shipped 96 bands pair those above 1 kHz.
"""

from steadybeam.constants import BINS
from steadybeam.kernels.compiled import Floats, inlined, kernel
from steadybeam.kernels.simd import LANES, load, pair_means, store
from steadybeam.kernels.simd.shuffles import zip_lanes

FINE_BINS = 128
POOL = 4
BANDS = FINE_BINS + (BINS - FINE_BINS) // POOL
COARSE_BANDS = 96, 128, BANDS
"""Those that fill whole vectors."""


@kernel
def pool(by_bin: Floats, by_band: Floats) -> None:
    """[row, bin] to [row, band], by averaging."""
    for row in range(len(by_bin)):
        for k in range(0, FINE_BINS, LANES):
            store(by_band, (row, k), load(by_bin, (row, k)))
        for k in range(FINE_BINS, BINS, POOL * LANES):
            low = pair_means(load(by_bin, (row, k)), load(by_bin, (row, k + LANES)))
            high = pair_means(load(by_bin, (row, k + 2 * LANES)), load(by_bin, (row, k + 3 * LANES)))
            store(by_band, (row, FINE_BINS + (k - FINE_BINS) // POOL), pair_means(low, high))


@inlined
def spread_out(by_band: Floats, by_bin: Floats) -> None:
    """The reverse, for one row."""
    for k in range(0, FINE_BINS, LANES):
        store(by_bin, (k,), load(by_band, (k,)))
    for k in range(FINE_BINS, BINS, POOL * LANES):
        values = load(by_band, (FINE_BINS + (k - FINE_BINS) // POOL,))
        for half, doubled in enumerate(zip_lanes(values, values)):
            for quarter, fourfold in enumerate(zip_lanes(doubled, doubled)):
                store(by_bin, (k + (2 * half + quarter) * LANES,), fourfold)


@inlined
def first_pair(coarse_bands: int) -> int:
    return 2 * coarse_bands - BANDS


@kernel
def coarsen(by_band: Floats, coarse: Floats) -> None:
    """[row, band] to [row, coarse band], by averaging."""
    single = first_pair(coarse.shape[1])
    for row in range(len(by_band)):
        for band in range(0, single, LANES):
            store(coarse, (row, band), load(by_band, (row, band)))
        for band in range(single, BANDS, 2 * LANES):
            means = pair_means(load(by_band, (row, band)), load(by_band, (row, band + LANES)))
            store(coarse, (row, (single + band) // 2), means)


@inlined
def spread_pairs(coarse: Floats, by_band: Floats) -> None:
    """The reverse, for one row."""
    single = first_pair(len(coarse))
    for band in range(0, single, LANES):
        store(by_band, (band,), load(coarse, (band,)))
    for band in range(single, BANDS, 2 * LANES):
        values = load(coarse, ((single + band) // 2,))
        for half, doubled in enumerate(zip_lanes(values, values)):
            store(by_band, (band + half * LANES,), doubled)
