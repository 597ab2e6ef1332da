"""One frame of the default separator: the streams that are wanted, their mix, and what passes beside it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadybeam.constants import BINS
from steadybeam.kernels.compiled import Floats, inlined, kernel, zeros
from steadybeam.kernels.simd import LANES, load, maximum, store
from steadybeam.kernels.stopwatch import Stage, lap
from steadybeam.network.features import Features
from steadybeam.selection.slots import ACTIVE, HEARD, IGNORED, PERSON, Slots
from steadybeam.separation import beams, pass_through
from steadybeam.separation.comfort_noise import add_comfort_noise
from steadybeam.separation.fallback import Fallback, fall_back, hear_speech, new_fallback
from steadybeam.separation.mixer import Mixer, follow_overlap, mix, new_mixer, set_gains, turn_down_broadcasts
from steadybeam.separation.pass_through import PassThrough, new_pass_through
from steadybeam.separation.refiner import FULL, LIGHT
from steadybeam.separation.streams import (
    Streams,
    beamform,
    blend,
    mask_stream,
    note_silences,
    refine_stream,
)


class Separator(NamedTuple):
    streams: Streams
    mixer: Mixer
    fallback: Fallback
    through: PassThrough
    left: Floats
    """[bin]: the share that sources outside the output leave."""
    pause_s: Floats
    all_talkers: bool
    least_gain: float


def new_separator(streams: Streams, all_talkers: bool, least_gain: float) -> Separator:
    return Separator(
        streams, new_mixer(), new_fallback(), new_pass_through(), zeros(BINS), zeros(1), all_talkers, least_gain
    )


@kernel
def run_streams(
    separator: Separator,
    slots: Slots,
    strict: bool,
    shedding: int,
    spectrum: Floats,
    context: Floats,
    stopwatch: NDArray[np.void],
) -> None:
    """Separates whoever is to be heard. The target comes last, so the beamformer is left holding their features."""
    streams, target, known = separator.streams, 0, beams.NOBODY
    note_silences(streams, slots)
    set_gains(separator.mixer, streams.settings, slots, strict)
    blended = follow_overlap(separator.mixer, streams.settings) and not (strict or separator.all_talkers)
    for index, slot in enumerate(slots):
        target = index if slot["target"] else target
    for step in range(len(slots)):
        index = (target + 1 + step) % len(slots)
        if not (separator.mixer.channels[index]["gain"] or (separator.all_talkers and slots[index]["id"])):
            streams.running[index] = False
            continue
        known = beamform(streams, index, spectrum, known)
        lap(stopwatch, Stage.BEAMS)
        if separator.least_gain == 1 or shedding > slots[index]["target"]:
            mask_stream(streams, index)
        else:
            refine_stream(streams, index, context, LIGHT if shedding or blended else FULL)
            lap(stopwatch, Stage.REFINER)


@kernel
def put_out(
    separator: Separator,
    slots: Slots,
    strict: bool,
    noisy: bool,
    spectrum: Floats,
    residual_power: Floats,
    features: Features,
    speech_gain: Floats,
    posteriors: Floats,
    output: Floats,
) -> None:
    """Fills [real or imaginary, bin]. `noisy` says that the sound without a track is known to be no person's."""
    streams, mixer, through, left = separator.streams, separator.mixer, separator.through, separator.left
    settings, activity = streams.settings, mix(mixer, streams, slots, spectrum[0], strict)
    crowded, talking = _exclude_others(separator, slots, posteriors), activity > ACTIVE
    source = mixer.linear if strict or talking else spectrum[0]

    wary = strict or _ignoring(slots)  # Speech that is not wanted is about, and the mask cannot tell it from the rest.
    hear_speech(separator.fallback, source, features.power, speech_gain, left, 0.0 if wary else settings.least_left)
    free = 0.0 if wary else 1 - activity
    margin_db = settings.locked_margin_db if wary and crowded else settings.margin_db
    fall_back(separator.fallback, settings, source, activity, free, margin_db, mixer.speech)

    pass_through.find_unexplained(through, settings, features, residual_power, left)
    note = pass_through.holds_note(through, settings, features)
    source = spectrum[0] if note and not wary else source  # The adaptive beam learns to cancel a steady note.
    pass_through.measure_output(through, settings, features.power, source, mixer.speech)
    allowed = talking or not crowded
    if strict:
        shares = streams.beamformer.features[beams.TALKER_SHARE]
        allowed &= pass_through.matches_target(through, settings, shares, len(spectrum))
    muting_db = 0.0 if note else settings.aimed_muting_db if strict and not crowded else settings.muting_db
    pass_through.update_opening(through, settings, allowed, talking, noisy, muting_db)
    pass_through.let_through(through, source, mixer.speech)
    pass_through.hold_back_echo(features.power, residual_power, mixer.speech)
    turn_down_broadcasts(mixer, streams, slots, strict)
    if not strict:
        add_comfort_noise(separator.pause_s, settings, activity > HEARD, features, spectrum[0], mixer.speech)
    blend(mixer.linear, mixer.speech, separator.least_gain, output)


@inlined
def _ignoring(slots: Slots) -> bool:
    sounding = False
    for slot in slots:
        sounding |= slot["kind"] == IGNORED and slot["activity"] > HEARD
    return sounding


@inlined
def _exclude_others(separator: Separator, slots: Slots, posteriors: Floats) -> bool:
    """Fills `left`, and says whether any source outside the output is sounding."""
    left, crowded = separator.left, False
    left.fill(1)
    for index, slot in enumerate(slots):
        known = slot["track"] != 0 or slot["kind"] != PERSON
        if known and slot["activity"] > ACTIVE and not separator.mixer.channels[index]["gain"]:
            crowded = True
            for k in range(0, BINS, LANES):
                store(left, (k,), maximum(load(left, (k,)) - load(posteriors, (index, k)), 0))
    return crowded


@kernel
def fall_silent(
    separator: Separator, slots: Slots, strict: bool, spectrum: Floats, features: Features, output: Floats
) -> None:
    """For a frame in which there is nothing to separate."""
    note_silences(separator.streams, slots)
    for slot in range(len(slots)):
        if separator.streams.running[slot]:
            separator.streams.running[slot] = False
            separator.streams.speech[slot].fill(0)
    output.fill(0)
    if not strict:
        add_comfort_noise(separator.pause_s, separator.streams.settings, False, features, spectrum[0], output)
