"""Keeps the last frames, so that a new talker's own stream can reach back to before they were found."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadybeam.constants import BINS
from steadybeam.kernels.compiled import Floats, kernel, zeros
from steadybeam.kernels.copying import copy
from steadybeam.network.bands import BANDS
from steadybeam.network.masks import CONTEXT
from steadybeam.separation.beams import NOBODY
from steadybeam.separation.refiner import FULL
from steadybeam.separation.streams import Streams, beamform, blend, refine_stream

FRAMES = 48
"""Three quarters of a second."""


class PreRoll(NamedTuple):
    spectra: Floats
    contexts: Floats
    kept: NDArray[np.int64]
    """[1]: how many frames there have been."""


def new_pre_roll(mic_count: int) -> PreRoll:
    return PreRoll(zeros(FRAMES, mic_count, 2, BINS), zeros(FRAMES, CONTEXT, BANDS), np.zeros(1, np.int64))


@kernel
def keep(pre_roll: PreRoll, spectrum: Floats, context: Floats) -> None:
    copy(spectrum, pre_roll.spectra[pre_roll.kept[0] % FRAMES])
    copy(context, pre_roll.contexts[pre_roll.kept[0] % FRAMES])
    pre_roll.kept[0] += 1


@kernel
def replay(pre_roll: PreRoll, streams: Streams, slot: int, least_gain: float, speech: Floats) -> int:
    """Starts a slot's stream over on the kept frames, as if its talker had been known. Returns how many there were."""
    count = min(pre_roll.kept[0], FRAMES)
    streams.running[slot] = False
    for frame in range(count):
        place = (pre_roll.kept[0] - count + frame) % FRAMES
        beamform(streams, slot, pre_roll.spectra[place], NOBODY)
        refine_stream(streams, slot, pre_roll.contexts[place], FULL)
        blend(streams.linear[slot], streams.speech[slot], least_gain, speech[frame])
    return count
