"""The first network. Knowing no directions, it says which bins hold speech, and which are clean enough to localise."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadybeam.constants import BINS
from steadybeam.kernels.compiled import Floats, kernel, zeros
from steadybeam.kernels.simd import LANES, load, maximum, sigmoid, store
from steadybeam.network.bands import BANDS, spread_out
from steadybeam.network.features import FEATURES, LEVELS, NAMES, VERSION, Features, new_features
from steadybeam.network.model import Layers, Network, Scratch, forward
from steadybeam.network.weights import Inputs, load_weights

INPUTS = Inputs(FEATURES, (BANDS,))
CONTEXT_NAMES = (*NAMES[:LEVELS], "dominance", "gain", "speech", *(f"hint_{index}" for index in range(7)))
"""What the refiner is told. After the levels come logits: that one talker's direct sound outweighs all the rest; the
speech gain; and that speech, reverberation included, outweighs noise and echo. Training shaped the hints."""
CONTEXT = len(CONTEXT_NAMES)
DOMINANCE, GAIN, SPEECH = (CONTEXT_NAMES.index(name) for name in ("dominance", "gain", "speech"))


class Masks(NamedTuple):
    context: Floats
    """[CONTEXT, band]"""
    speech_gain: Floats
    """[bin]: the share of the magnitude that is talkers' direct sound."""
    dominance: Floats
    """[bin]: as a probability."""
    reverberant: Floats
    """[bin]: the probability of speech in which no direct sound dominates."""


class MaskEstimator(NamedTuple):
    features: Features
    layers: Layers
    scratch: Scratch
    memory: Floats
    masks: Masks


def new_mask_estimator(mics: NDArray[np.float64], weights: Path | None) -> MaskEstimator:
    network = Network(load_weights("mask_estimator", weights, INPUTS, VERSION))
    masks = Masks(zeros(CONTEXT, BANDS), zeros(BINS), zeros(BINS), zeros(BINS))
    return MaskEstimator(new_features(mics), network.weights, network.scratch, network.new_memory(), masks)


@kernel
def estimate_masks(estimator: MaskEstimator) -> None:
    """From the features, once they describe the frame."""
    features, context = estimator.features.by_band, estimator.masks.context
    forward(estimator.layers, estimator.scratch, features, estimator.memory, context[LEVELS:])
    for row in range(LEVELS):
        for band in range(0, BANDS, LANES):
            store(context, (row, band), load(features, (row, band)))
    _, speech_gain, dominance, reverberant = estimator.masks
    for row, mask in ((GAIN, speech_gain), (DOMINANCE, dominance), (SPEECH, reverberant)):
        spread_out(context[row], mask)
        for k in range(0, BINS, LANES):
            store(mask, (k,), sigmoid(load(mask, (k,))))
    for k in range(0, BINS, LANES):
        speech = maximum(load(reverberant, (k,)) * 4 - 3, 0)  # A fan or a loudspeaker is nearer to some microphones.
        store(reverberant, (k,), speech * (1 - load(dominance, (k,))))
