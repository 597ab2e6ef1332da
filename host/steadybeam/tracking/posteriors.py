"""How well each track's learned response explains every bin of a frame, and so which bins may teach it."""

from typing import NamedTuple

from steadybeam.constants import BINS, MAX_TALKERS
from steadybeam.kernels.compiled import Floats, inlined, kernel, zeros
from steadybeam.kernels.simd import LANES, Vector, conj, join, load, minimum, norm, splat, store
from steadybeam.spatial.whitening import BLOCKS, new_column, whiten
from steadybeam.tracking.observations import Observations, likelihood_ratio
from steadybeam.tracking.tracks import Tracks

_CONCENTRATION = 0.85
"""Of the angular Gaussian. It is tempered to the power -2 for any array, so that a badly modelled bin still counts."""


class Posteriors(NamedTuple):
    """[slot, bin]"""

    ratios: Floats
    """The likelihood ratio that the EM step takes."""
    tempered: Floats
    beams: Floats
    """[slot, real or imaginary, bin]: minimum-variance beams against the background."""
    shares: Floats
    """The posteriors. They are spatial alone: a radio's track owns the radio's bins."""


def new_posteriors() -> Posteriors:
    by_bin = MAX_TALKERS, BINS
    return Posteriors(zeros(*by_bin), zeros(*by_bin), zeros(MAX_TALKERS, 2, BINS), zeros(*by_bin))


@inlined
def _tempered(match: Vector) -> Vector:
    root = 1 / (1 - _CONCENTRATION * match)
    return root * root


@kernel
def match_track(posteriors: Posteriors, observations: Observations, slot: int, steering: Floats) -> None:
    whitened = new_column()
    for block in range(BLOCKS):
        k, inner = block * LANES, join(0, 0)
        length = whiten(observations.factor[block], steering, k, whitened)
        for mic in range(len(steering)):
            inner += conj(load(whitened, (mic, 0))) * load(observations.whitened, (mic, k))
        match = minimum(norm(inner) / length, 1)
        store(posteriors.ratios, (slot, k), likelihood_ratio(observations, match))
        store(posteriors.tempered, (slot, k), _tempered(match))
        store(posteriors.beams, (slot, k), inner * (load(observations.lengths, (k,)) / length))


@kernel
def share_bins(posteriors: Posteriors, tracks: Tracks, slot: int, familiarity: float, mics: int) -> float:
    """Fills one track's posteriors, and returns its share of the whole frame.

    The frame's mixture weights are squared, so that the bins where the model is nearly right say who owns the others.
    Until a track's response is familiar, what no confirmed track explains may be its own reflection, so is not held
    against it.
    """
    shares, unclaimed, rivals = posteriors.shares[slot], 1.0, 0.0
    for track in tracks:
        unclaimed = max(unclaimed - track["share"] * (track["serial"] != 0), 0.0)
    elsewhere = (familiarity * unclaimed**2 + 1e-4) * _tempered(1 / mics + 0.2)
    for k in range(0, BINS, LANES):
        store(shares, (k,), splat(elsewhere))
    for other, track in enumerate(tracks):
        if track["serial"] and other != slot:
            counts = 1.0 if track["confirmed"] else familiarity
            rivals += counts * track["share"]
            for k in range(0, BINS, LANES):
                rival = load(posteriors.tempered, (other, k)) * (counts * track["share"] ** 2)
                store(shares, (k,), load(shares, (k,)) + rival)
    own = tracks[slot]["share"] + 1e-6
    for k in range(0, BINS, LANES):
        claim = load(posteriors.tempered, (slot, k)) * own**2
        store(shares, (k,), claim / (claim + load(shares, (k,))))
    return own / (own + rivals + familiarity * unclaimed)
