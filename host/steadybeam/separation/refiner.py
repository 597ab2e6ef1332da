"""The second network: it mixes one talker's beams, with complex weights for each bin."""

from pathlib import Path
from typing import NamedTuple

from steadybeam.constants import BINS, MAX_TALKERS
from steadybeam.kernels.compiled import Floats, inlined, kernel, zeros
from steadybeam.kernels.simd import LANES, Vector, exp, join, load, store
from steadybeam.network.bands import BANDS, COARSE_BANDS, coarsen, pool, spread_out, spread_pairs
from steadybeam.network.features import VERSION
from steadybeam.network.masks import CONTEXT, CONTEXT_NAMES
from steadybeam.network.model import Layers, Network, Scratch, forward
from steadybeam.network.weights import Inputs, load_weights
from steadybeam.separation import beams

NAMES = CONTEXT_NAMES + beams.NAMES
FEATURES = len(NAMES)
INPUTS = Inputs(FEATURES, COARSE_BANDS)
GAINS = 1 + 2 * beams.CANDIDATES
"""A gate, and a complex weight for each candidate that is added to the adaptive beam."""
REFINERS = "refiner", "light_refiner"
FULL, LIGHT = range(len(REFINERS))
"""The light one has learned to imitate the other, at under half of its cost."""


class Refiner(NamedTuple):
    layers: Layers
    scratch: Scratch
    memories: Floats
    """[slot, ...]"""
    features: Floats
    """[FEATURES, coarse band]"""
    outputs: Floats
    """[GAINS, coarse band]"""
    by_band: Floats
    """Room for the beams' features on their way in, and for a gain on its way out."""
    gains: Floats
    """[GAINS, bin]"""


def new_refiner(name: str, weights: Path | None) -> Refiner:
    network = Network(load_weights(name, weights, INPUTS, VERSION))
    memories, bands = zeros(MAX_TALKERS, *network.new_memory().shape), len(network.scratch.bands)
    rows = zeros(FEATURES, bands), zeros(GAINS, bands), zeros(len(beams.NAMES), BANDS), zeros(GAINS, BINS)
    return Refiner(network.weights, network.scratch, memories, *rows)


@kernel
def refine(refiner: Refiner, slot: int, context: Floats, features: Floats, candidates: Floats, speech: Floats) -> None:
    """Fills [real or imaginary, bin] from the mask estimator's `context`, and the beams' features and candidates."""
    pool(features, refiner.by_band)
    coarsen(context, refiner.features)
    coarsen(refiner.by_band, refiner.features[CONTEXT:])
    forward(refiner.layers, refiner.scratch, refiner.features, refiner.memories[slot], refiner.outputs)
    spread_gains(refiner.outputs, refiner.by_band[0], refiner.gains)
    mix_candidates(refiner.gains, candidates, speech)


@inlined
def spread_gains(outputs: Floats, by_band: Floats, gains: Floats) -> None:
    for row in range(GAINS):
        spread_pairs(outputs[row], by_band)
        spread_out(by_band, gains[row])


@inlined
def mix_candidates(gains: Floats, candidates: Floats, speech: Floats) -> None:
    for k in range(0, BINS, LANES):
        mixed = load(candidates, (beams.ADAPTIVE, k))
        for index in range(beams.CANDIDATES):
            weight = join(load(gains, (1 + 2 * index, k)), load(gains, (2 + 2 * index, k)))
            mixed += weight * load(candidates, (index, k))
        store(speech, (k,), mixed * gate(gains, k))


@inlined
def gate(gains: Floats, k: int) -> Vector:
    """A sigmoid that keeps its relative precision near zero, where training's compressed spectra are most sensitive."""
    return 1 / (1 + exp(0 - load(gains, (0, k))))
