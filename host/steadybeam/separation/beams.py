"""Four beams at one talker, all with unit gain towards them, and what they reveal about each bin.

One is delay-and-sum. The others are minimum-variance distortionless (MVDR) beams, found by whitening and projecting:
against a diffuse field; against that and two other sources; and against a running covariance and those sources. Nulls
follow the tracks, so they turn with the array at once. The covariance is in the array's frame, like a fan.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadybeam.constants import BINS, HOP_S, MAX_MICS, MAX_TALKERS
from steadybeam.kernels.compiled import Floats, inlined, kernel, zeros
from steadybeam.kernels.simd import LANES, Vector, clip, conj, imag, join, load, maximum, norm, real, splat, store
from steadybeam.kernels.simd.memory import of_vectors, prefetch, stack_array
from steadybeam.network.features import TINY, log_ratio, one_hop_later, store_rows
from steadybeam.separation.settings import SeparatorSettings
from steadybeam.spatial.response import ArrayResponse, diffuse_spacing
from steadybeam.spatial.steering import diffuse_coherence
from steadybeam.spatial.whitening import (
    BLOCKS,
    SENSOR_LOADING,
    STRIPE,
    blocked,
    diffuse_factor,
    entry,
    factorise,
    new_column,
    new_triangles,
    trace,
    whiten,
)

CANDIDATE_NAMES = "adaptive", "nulling", "superdirective", "summed", "bin_below", "bin_above", "frame_before"
"""The beams, and the adaptive one's neighbours in frequency and time, with which a bin can be sharpened."""
CANDIDATES = len(CANDIDATE_NAMES)
ADAPTIVE, NULLING, SUPERDIRECTIVE, SUMMED, BIN_BELOW, BIN_ABOVE, FRAME_BEFORE = range(CANDIDATES)
_BEAMS = SUMMED + 1
_REFACTOR_EVERY = 4
_HEARD = 3
"""The spectrum's place in a Gram matrix, after those of up to three sources."""
_new_whitened, _new_gram = stack_array(_HEARD + 1, MAX_MICS, 2, LANES), stack_array(_HEARD + 1, _HEARD + 1, 2, LANES)

Sources = tuple[int, int, int]
"""Slots: the talker's, up to two others to put nulls on, and then -1."""
NOBODY = -1, -1, -1


class Fit(NamedTuple):
    """How well each source explains a bin, and how well the array could tell."""

    talker_share: Vector
    others_share: Vector
    not_talker: Vector
    unexplained: Vector
    whitened_energy: Vector
    directivity: Vector
    cost_of_nulls: Vector
    adaptive_talker_share: Vector


NAMES = (
    *(f"{name}_power" for name in CANDIDATE_NAMES[:_BEAMS]),
    *Fit._fields,
    *(f"{name}_phase_{part}" for name in CANDIDATE_NAMES[1:] for part in ("real", "imaginary")),
)
"""Of the features."""
TALKER_SHARE, _PHASES = NAMES.index("talker_share"), NAMES.index("nulling_phase_real")


class Beamformer(NamedTuple):
    mics: int
    body: NDArray[np.int64]
    """The response's."""
    coherences: Floats
    """[body, block, entry, lane]: of a diffuse field."""
    diffuse_factors: Floats
    diffuse_grams: Floats
    """[block, row, column, real or imaginary, lane]. Talkers who null each other share them."""
    covariances: Floats
    """[slot, block, entry, real or imaginary, lane]"""
    factors: Floats
    previous_beams: Floats
    seen: NDArray[np.int64]
    """[slot]: frames since the covariance was started."""
    adaptive_beam: Floats
    """[real or imaginary, bin], with a vector of zeros on either side."""
    candidates: Floats
    """[CANDIDATES, real or imaginary, bin]"""
    features: Floats
    """[NAMES, bin]"""


def new_beamformer(mics: NDArray[np.float64], response: ArrayResponse) -> Beamformer:
    spacings = [diffuse_spacing(mics, body) for body in response.bodies]
    covariances, factors = new_triangles(len(mics), 2, MAX_TALKERS)
    return Beamformer(
        len(mics),
        response.body,
        np.stack([blocked(diffuse_coherence(spacing, SENSOR_LOADING)) for spacing in spacings]),
        np.stack([diffuse_factor(spacing) for spacing in spacings]),
        zeros(BLOCKS, _HEARD + 1, _HEARD + 1, 2, LANES),
        covariances,
        factors,
        zeros(MAX_TALKERS, 2, BINS),
        np.zeros(MAX_TALKERS, np.int64),
        zeros(2, BINS + 2 * LANES),
        zeros(CANDIDATES, 2, BINS),
        zeros(len(NAMES), BINS),
    )


@kernel
def start_beams(beamformer: Beamformer, settings: SeparatorSettings, slot: int, background: Floats) -> None:
    """Starts a slot's covariance between a diffuse field's and the background's, to null a fan or a radio at once."""
    covariance, share = beamformer.covariances[slot], settings.background_share
    coherence = beamformer.coherences[beamformer.body[0]]
    for block in range(BLOCKS):
        power = trace(background[block], beamformer.mics) / beamformer.mics + TINY
        for at in range(covariance.shape[1]):
            diffuse = load(coherence, (block, at, 0)) * (1 - share + share * TINY / power)
            store(covariance, (block, at, 0), load(background, (block, at, 0)) * (share / power) + diffuse)
    beamformer.previous_beams[slot].fill(0)
    beamformer.seen[slot] = 0


@kernel
def form_beams(
    beamformer: Beamformer,
    settings: SeparatorSettings,
    spectrum: Floats,
    steering: Floats,
    sources: Sources,
    known: Sources,
) -> Sources:
    """Fills `candidates` and `features`. `known` is what the last call gave if it had this spectrum, or else NOBODY."""
    slot = sources[0]
    if _places(sources, known)[0] < 0:
        known = sources
        for block in range(BLOCKS):
            factor = beamformer.diffuse_factors[beamformer.body[0], block]
            _find_gram(factor, spectrum, steering, sources, block * LANES, beamformer.diffuse_grams[block])
    for block in range(BLOCKS):
        _block(beamformer, settings, spectrum, steering, sources, _places(sources, known), block)
    _neighbours(beamformer, beamformer.previous_beams[slot])
    beamformer.seen[slot] += 1
    return known


@inlined
def _places(sources: Sources, known: Sources) -> Sources:
    """Where the sources are in the Gram matrix of the `known` ones. NOBODY unless they are the same."""
    for order in ((0, 1, 2), (1, 0, 2), (1, 2, 0), (0, 2, 1), (2, 0, 1), (2, 1, 0)):
        if sources == (known[order[0]], known[order[1]], known[order[2]]):
            return order
    return NOBODY


@inlined
def _block(
    beamformer: Beamformer,
    settings: SeparatorSettings,
    spectrum: Floats,
    steering: Floats,
    sources: Sources,
    places: Sources,
    block: int,
) -> None:
    slot, rows, k, mics = sources[0], beamformer.features, block * LANES, beamformer.mics
    covariance, factor = beamformer.covariances[slot, block], beamformer.factors[slot, block]
    for at in range(len(covariance)):
        prefetch(beamformer.covariances, (slot, block + 1, at, 0))
        prefetch(beamformer.factors, (slot, block + 1, at, 0))
    x, seen = new_column(), beamformer.seen[slot]
    summed, power = join(0, 0), splat(TINY * mics)
    for mic in range(mics):
        heard = load(spectrum, (mic, k))
        store(x, (mic, 0), heard)
        summed += heard * conj(load(steering, (slot, mic, k)))
        power += norm(heard)
    summed, power, noise = summed * (1 / mics), power * (1 / mics), trace(covariance, mics) * (1 / mics)
    if seen == 0 or (seen + k // STRIPE) % _REFACTOR_EVERY == 0:
        factorise(covariance, mics, noise * settings.adaptive_loading, factor)

    gram = _new_gram()
    _find_gram(factor, spectrum, steering, sources, k, gram)
    adaptive = _project(gram, sources, (0, 1, 2), 1 / (noise * settings.adaptive_null_power))
    fixed = _project(beamformer.diffuse_grams[block], sources, places, splat(1 / settings.null_power))
    store(beamformer.adaptive_beam, (LANES + k,), adaptive.nulling)
    for index, beam in enumerate((adaptive.nulling, fixed.nulling, fixed.plain, summed)):
        store(beamformer.candidates, (index, k), beam)
        store(rows, (index, k), log_ratio(norm(beam), power))
    store_rows(rows, _BEAMS, k, _fit(fixed, adaptive, power * mics))

    speech = maximum(norm(adaptive.nulling), norm(fixed.nulling) * fixed.talker_share)
    step = HOP_S / min(settings.covariance_memory_s, settings.prior_s + seen * HOP_S)
    # The last factor holds still in digital silence.
    step *= clip((settings.talkers_share - fixed.talker_share) * 2.5, 0, 1) * maximum(1 - 2 * TINY / power, 0)
    _adapt(of_vectors(covariance), x[:mics], 1 / (speech + power * settings.least_weight), step)


class _Projection(NamedTuple):
    plain: Vector
    nulling: Vector
    energy: Vector
    """Of the whitened spectrum."""
    talker_share: Vector
    others_share: Vector
    unexplained_share: Vector
    directivity: Vector
    nulling_directivity: Vector


@inlined
def _find_gram(factor: Floats, spectrum: Floats, steering: Floats, sources: Sources, k: int, gram: Floats) -> None:
    """The products of the whitened steering vectors and spectrum: each row's conjugate with each column."""
    whitened = _new_whitened()
    for row in range(_HEARD + 1):
        if row < _HEARD and sources[row] < 0:
            continue
        vectors = steering[sources[row]] if row < _HEARD else spectrum
        store(gram, (row, row, 0), join(whiten(factor, vectors, k, whitened[row]), 0))
        for column in range(row):
            if sources[column] >= 0:
                product = join(0, 0)
                for mic in range(len(spectrum)):
                    product += conj(load(whitened, (row, mic, 0))) * load(whitened, (column, mic, 0))
                store(gram, (row, column, 0), product)
                store(gram, (column, row, 0), conj(product))


@inlined
def _project(gram: Floats, sources: Sources, places: Sources, null_softness: Vector) -> _Projection:
    """Takes the other sources, a and b, out of the products of the talker t and the spectrum x."""
    (t, a, b), x = places, _HEARD
    tt, xx, tx = real(load(gram, (t, t, 0))), real(load(gram, (x, x, 0))) + TINY, load(gram, (t, x, 0))
    clear_tt, clear_tx, others = tt, tx, splat(0)
    if sources[1] >= 0:
        at, ax = load(gram, (a, t, 0)), load(gram, (a, x, 0))
        per_a = 1 / (real(load(gram, (a, a, 0))) + null_softness)
        clear_tt, clear_tx, others = tt - norm(at) * per_a, tx - conj(at) * per_a * ax, norm(ax) * per_a
        if sources[2] >= 0:
            ba = load(gram, (b, a, 0))
            bt, bx = load(gram, (b, t, 0)) - ba * per_a * at, load(gram, (b, x, 0)) - ba * per_a * ax
            per_b = 1 / (maximum(real(load(gram, (b, b, 0))) - norm(ba) * per_a, 0) + null_softness)
            clear_tt, clear_tx = clear_tt - norm(bt) * per_b, clear_tx - conj(bt) * per_b * bx
            others += norm(bx) * per_b
    clear_tt, per_x = maximum(clear_tt, tt * 1e-4), 1 / xx
    plain, nulling, others = tx * (1 / tt), clear_tx * (1 / clear_tt), others * per_x
    unexplained = 1 - others - norm(nulling) * clear_tt * per_x
    return _Projection(plain, nulling, xx, norm(plain) * tt * per_x, others, unexplained, tt, clear_tt)


@inlined
def _fit(fixed: _Projection, adaptive: _Projection, energy: Vector) -> Fit:
    return Fit(
        talker_share=fixed.talker_share * 2 - 1,
        others_share=fixed.others_share * 2 - 1,
        not_talker=log_ratio(1.003 - fixed.talker_share, splat(0.3)),
        unexplained=log_ratio(fixed.unexplained_share + 0.003, splat(0.3)),
        whitened_energy=log_ratio(fixed.energy, energy) * 2,
        directivity=log_ratio(fixed.directivity, splat(3)) * 3,
        cost_of_nulls=log_ratio(fixed.nulling_directivity, fixed.directivity),
        adaptive_talker_share=adaptive.talker_share * 2 - 1,
    )


@inlined
def _adapt(covariance: Floats, x: Floats, weight: Vector, step: Vector) -> None:
    """A running mean in which bins count less the more of the talker they hold, so that the talker is not learned."""
    for row in range(len(x)):
        weighted = load(x, (row, 0)) * (weight * step)
        for column in range(row + 1):
            at = entry(row, column), 0
            store(covariance, at, load(covariance, at) * (1 - step) + weighted * conj(load(x, (column, 0))))


@inlined
def _neighbours(beamformer: Beamformer, previous_beam: Floats) -> None:
    """Adds the adaptive beam's neighbours, and every candidate's phase against that beam."""
    candidates, padded = beamformer.candidates, beamformer.adaptive_beam
    for k in range(0, BINS, LANES):
        beam = load(padded, (LANES + k,))
        store(candidates, (BIN_BELOW, k), load(padded, (LANES + k - 1,)))
        store(candidates, (BIN_ABOVE, k), load(padded, (LANES + k + 1,)))
        store(candidates, (FRAME_BEFORE, k), one_hop_later(load(previous_beam, (k,))))
        store(previous_beam, (k,), beam)
        power = norm(beam) + TINY
        for index in range(1, CANDIDATES):
            other = load(candidates, (index, k))
            phase = other * conj(beam) * (2 / (norm(other) + power))
            store_rows(beamformer.features, _PHASES + 2 * (index - 1), k, (real(phase), imag(phase)))
