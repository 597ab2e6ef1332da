"""Decides whose streams make up the output: the locked target's alone, or else those of everyone who speaks."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadybeam.constants import BINS, HOP_S, MAX_TALKERS
from steadybeam.kernels.compiled import Floats, inlined, kernel, zeros
from steadybeam.kernels.simd import LANES, join, load, norm, splat, store, total
from steadybeam.selection.slots import ACTIVE, HEARD, PERSON, Slot, Slots
from steadybeam.selection.target import BREATH_S
from steadybeam.separation.settings import SeparatorSettings
from steadybeam.separation.streams import Streams

_CHANNEL = np.dtype(
    [
        ("gain", np.float32),
        ("mean_power", np.float32),  # Of the stream's speech, while it is in the mix.
        ("interrupts", np.bool_),  # Has been loud enough, in this utterance, for a monologue to give way.
        ("overlap_s", np.float32),  # For which it has talked on while it gave way.
        ("broadcast_s", np.float32),  # For which it still counts as a broadcast.
    ],
    align=True,
)
_OVERLAP = np.dtype([("balance_s", np.float32), ("lasting", np.bool_)], align=True)


class Mixer(NamedTuple):
    channels: NDArray[np.void]
    """[slot]"""
    overlap: NDArray[np.void]
    """[1]"""
    linear: Floats
    """[real or imaginary, bin]"""
    speech: Floats


def new_mixer() -> Mixer:
    return Mixer(np.zeros(MAX_TALKERS, _CHANNEL), np.zeros(1, _OVERLAP), zeros(2, BINS), zeros(2, BINS))


@inlined
def _speaks(slot: Slot) -> bool:
    """A tentative track counts, so that a newcomer's first syllable gets a beam."""
    someone = slot["id"] or slot["tentative"]
    return someone and slot["kind"] == PERSON and slot["activity"] > HEARD


@kernel
def set_gains(mixer: Mixer, settings: SeparatorSettings, slots: Slots, strict: bool) -> None:
    """A stream comes and goes with its talker. A monologue gives way within two frames, and fades back in."""
    interrupted = False
    for index, slot in enumerate(slots):
        mixer.channels[index]["interrupts"] &= _speaks(slot) and not slot["yields"]
        interrupted |= mixer.channels[index]["interrupts"]
    for index, slot in enumerate(slots):
        channel = mixer.channels[index]
        if strict or not _speaks(slot):
            channel["gain"] = strict and slot["target"]
        elif interrupted and slot["yields"]:
            channel["gain"] = max(channel["gain"] - 0.5, 0.0)
        else:
            channel["gain"] = min(channel["gain"] + HOP_S / settings.fade_s, 1.0) if slot["yields"] else 1.0


@inlined
def follow_overlap(mixer: Mixer, settings: SeparatorSettings) -> bool:
    """Whether the mix has held several voices for a while. What one's stream leaks of another is then heard anyway."""
    overlap, voices = mixer.overlap[0], 0
    for channel in mixer.channels:
        voices += channel["gain"] > 0
    balance_s = overlap["balance_s"] + (HOP_S if voices > 1 else -HOP_S)
    overlap["lasting"] = voices > 0 and balance_s > (0 if overlap["lasting"] else settings.overlap_s)
    overlap["balance_s"] = min(max(balance_s, 0), settings.overlap_s) * (voices > 0)
    return overlap["lasting"]


@kernel
def turn_down_broadcasts(mixer: Mixer, streams: Streams, slots: Slots, strict: bool) -> None:
    """Scales `speech` while nobody else is in it. A lone talker keeps their level however long they speak."""
    settings, usual_power, person = streams.settings, 0.0, False
    for index, slot in enumerate(slots):
        channel = mixer.channels[index]
        through = slot["speaking"] and not (channel["gain"] or strict)
        channel["overlap_s"] = (channel["overlap_s"] + HOP_S * through) * slot["yields"]
        channel["broadcast_s"] = max(channel["broadcast_s"] - HOP_S, 0.0) * slot["yields"]
        if channel["overlap_s"] > settings.broadcast_s:
            channel["overlap_s"], channel["broadcast_s"] = 0, settings.broadcast_memory_s
        if channel["broadcast_s"] > 0 and streams.silent_s[index] < BREATH_S:
            usual_power = max(usual_power, channel["mean_power"])
        person |= channel["broadcast_s"] == 0 and channel["gain"] > 0
    if person or strict or not usual_power:
        return
    power = splat(0)
    for k in range(0, BINS, LANES):
        power += norm(load(mixer.speech, (k,)))
    # What is far louder than the broadcast is someone who has no track yet.
    volume = min(settings.broadcast_gain * max(total(power) / (settings.broadcast_peak * usual_power), 1.0), 1.0)
    for k in range(0, BINS, LANES):
        store(mixer.speech, (k,), load(mixer.speech, (k,)) * volume)


@kernel
def mix(mixer: Mixer, streams: Streams, slots: Slots, microphone: Floats, strict: bool) -> float:
    """Fills `linear` and `speech`. Returns the highest activity of anyone in them.

    While the output is open and has no stream, the linear one is the `microphone`.
    """
    activity, unbeamed = 0.0, 1.0 - strict
    for k in range(0, BINS, LANES):
        store(mixer.linear, (k,), join(0, 0))
        store(mixer.speech, (k,), join(0, 0))
    for slot, channel in enumerate(mixer.channels):
        gain, power = channel["gain"], splat(0)
        if gain:
            for k in range(0, BINS, LANES):
                speech = load(streams.speech, (slot, k))
                store(mixer.linear, (k,), load(mixer.linear, (k,)) + load(streams.linear, (slot, k)) * gain)
                store(mixer.speech, (k,), load(mixer.speech, (k,)) + speech * gain)
                power += norm(speech)
            _weigh(mixer, streams.settings, slots, slot, total(power))
            activity, unbeamed = max(activity, slots[slot]["activity"]), min(unbeamed, 1 - gain)
    for k in range(0, BINS * (unbeamed > 0), LANES):
        store(mixer.linear, (k,), load(mixer.linear, (k,)) + load(microphone, (k,)) * unbeamed)
    return activity


@inlined
def _weigh(mixer: Mixer, settings: SeparatorSettings, slots: Slots, slot: int, power: float) -> None:
    """A monologue gives way only to sound that is really in the output, so a false track cannot mute it."""
    channel, monologue_power = mixer.channels[slot], 0.0
    channel["mean_power"] += (power + 1e-20 - channel["mean_power"]) * (HOP_S / settings.monologue_memory_s)
    for other in range(len(slots)):
        if slots[other]["yields"] and slots[other]["activity"] > ACTIVE:
            monologue_power = max(monologue_power, mixer.channels[other]["mean_power"])
    loud = power > settings.newcomer_power * monologue_power > 0
    channel["interrupts"] |= loud and slots[slot]["speaking"] and not slots[slot]["yields"]
