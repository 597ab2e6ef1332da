"""Each talker's own stream: their beams, and the speech that the refiner makes of them."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadybeam.constants import BINS, HOP_S, MAX_TALKERS
from steadybeam.kernels.compiled import Floats, inlined, kernel, zeros
from steadybeam.kernels.simd import LANES, clip, load, store
from steadybeam.selection.slots import ACTIVE, Slots
from steadybeam.separation.beams import (
    ADAPTIVE,
    TALKER_SHARE,
    Beamformer,
    Sources,
    form_beams,
    new_beamformer,
    start_beams,
)
from steadybeam.separation.refiner import LIGHT, REFINERS, Refiner, new_refiner, refine
from steadybeam.separation.settings import SeparatorSettings
from steadybeam.spatial.response import ArrayResponse


class Streams(NamedTuple):
    settings: SeparatorSettings
    beamformer: Beamformer
    refiner: Refiner
    light_refiner: Refiner
    steering: Floats
    """[slot, microphone, real or imaginary, bin]: the calibration's."""
    background: Floats
    """The tracker's covariance of it."""
    running: NDArray[np.bool_]
    """[slot]"""
    refined_by: NDArray[np.int64]
    """[slot]: the refiner that has followed the stream up to now, or -1."""
    silent_s: Floats
    linear: Floats
    """[slot, real or imaginary, bin]: the adaptive beam."""
    speech: Floats


def new_streams(
    mics: NDArray[np.float64],
    response: ArrayResponse,
    settings: SeparatorSettings,
    steering: Floats,
    background: Floats,
    weights: Path | None,
) -> Streams:
    full, light = (new_refiner(name, weights) for name in REFINERS)
    stages = settings, new_beamformer(mics, response), full, light, steering, background
    spectra = zeros(MAX_TALKERS, 2, BINS), zeros(MAX_TALKERS, 2, BINS)
    return Streams(*stages, np.zeros(MAX_TALKERS, bool), np.full(MAX_TALKERS, -1), zeros(MAX_TALKERS), *spectra)


@inlined
def note_silences(streams: Streams, slots: Slots) -> None:
    for index, slot in enumerate(slots):
        silent_s = 0.0 if slot["activity"] > ACTIVE else streams.silent_s[index] + HOP_S
        streams.silent_s[index] = silent_s if slot["track"] else np.inf


@inlined
def _sources(streams: Streams, slot: int) -> Sources:
    """The talker, and the two confirmed sources that sounded last."""
    first = second = -1
    silent_s = streams.silent_s
    for other in range(len(silent_s)):
        if other == slot or silent_s[other] > streams.settings.null_memory_s:
            continue
        if first < 0 or silent_s[other] < silent_s[first]:
            first, second = other, first
        elif second < 0 or silent_s[other] < silent_s[second]:
            second = other
    return slot, first, second


@kernel
def beamform(streams: Streams, slot: int, spectrum: Floats, known: Sources) -> Sources:
    """Fills a slot's `linear`. A stream that was not running starts afresh. `known` is as for `form_beams`."""
    if not streams.running[slot]:
        start_beams(streams.beamformer, streams.settings, slot, streams.background)
        streams.running[slot], streams.refined_by[slot] = True, -1
    known = form_beams(streams.beamformer, streams.settings, spectrum, streams.steering, _sources(streams, slot), known)
    for k in range(0, BINS, LANES):
        store(streams.linear, (slot, k), load(streams.beamformer.candidates, (ADAPTIVE, k)))
    return known


@inlined
def refine_stream(streams: Streams, slot: int, context: Floats, which: int) -> None:
    """Fills the `speech` of the slot that was beamformed last. A refiner that takes over starts afresh."""
    beamformer, refiner = streams.beamformer, streams.light_refiner if which == LIGHT else streams.refiner
    if streams.refined_by[slot] != which:
        refiner.memories[slot].fill(0)
        streams.refined_by[slot] = which
    refine(refiner, slot, context, beamformer.features, beamformer.candidates, streams.speech[slot])


@kernel
def mask_stream(streams: Streams, slot: int) -> None:
    """The same at no cost, for an overloaded processor: the beam, as far as the talker's response explains each bin."""
    streams.refined_by[slot] = -1
    for k in range(0, BINS, LANES):
        share = (load(streams.beamformer.features, (TALKER_SHARE, k)) + 1) * 0.5
        store(streams.speech, (slot, k), load(streams.linear, (slot, k)) * clip(share * 1.6, 0.1, 1))


@kernel
def blend(linear: Floats, speech: Floats, least_gain: float, out: Floats) -> None:
    """Lets `least_gain` of the linear output through, which limits the suppression."""
    for k in range(0, BINS, LANES):
        store(out, (k,), load(linear, (k,)) * least_gain + load(speech, (k,)) * (1 - least_gain))
