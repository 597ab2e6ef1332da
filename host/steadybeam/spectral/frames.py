"""What the stages hand to each other: a few frames at a time, with bins innermost."""

from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadybeam.constants import BINS
from steadybeam.kernels.compiled import Floats, inlined, zeros

MAX_FRAMES = 64
"""The most frames in one batch: enough to hide Python's overhead, few enough to stay in the cache."""
_NO_DRIFT, _NONE_DEAD = np.zeros(MAX_FRAMES, np.float32), np.zeros(MAX_FRAMES, np.int64)


class Frames(NamedTuple):
    """Square-root Hann frames of WINDOW samples, HOP apart. A source towards `u` has phase exp(+j w u.p / c) at `p`."""

    spectra: Floats
    """[frame, microphone, real or imaginary, bin], after the linear echo canceller."""
    echo_power: Floats
    """[frame, bin]: of the echo that was subtracted, averaged over microphones. Zero without playback."""
    residual_power: Floats
    """[frame, bin]: of the echo that is expected to be left in `spectra`, likewise."""
    world_from_array: Floats
    """[frame, 3, 3], at the frame's centre."""
    drift_rad_s: Floats = _NO_DRIFT
    """[frame]: how fast that may be going wrong."""
    dead: NDArray = _NONE_DEAD
    """[frame]: integers with a bit set for each dead microphone."""


def new_frames(mics: int) -> Frames:
    """Room for a batch."""
    shapes = (mics, 2, BINS), (BINS,), (BINS,), (3, 3), ()
    return Frames._make([*(zeros(MAX_FRAMES, *shape) for shape in shapes), _NONE_DEAD.copy()])


@inlined
def first_frames(frames: Frames, count: int) -> Frames:
    spectra, echo, residual, turned, drift, dead = frames
    return Frames(spectra[:count], echo[:count], residual[:count], turned[:count], drift[:count], dead[:count])


class Separated(NamedTuple):
    slots: NDArray[np.void]
    """[frame, MAX_TALKERS] of SLOT."""
    target: Floats
    """[frame, real or imaginary, bin]"""
    voices: dict[int, Floats]
    """By id, like `target`. Each ends with the batch's last frame, and may start before its first."""


def runs(values: NDArray[np.int64]) -> list[tuple[int, int, int]]:
    """The (start, end, value) of each stretch of equal values."""
    if len(values) == 1:
        return [(0, 1, values.item())]
    found = [(0, 0, 0)]
    for value, stretch in groupby(values.tolist()):
        found.append((found[-1][1], found[-1][1] + len(list(stretch)), value))
    return found[1:]


def joined(parts: list[Separated]) -> Separated:
    """Consecutive results as one."""
    if len(parts) == 1:
        return parts[0]
    voices: dict[int, Floats] = {}
    for part in parts:
        silence = np.zeros_like(part.target)
        going_on = {talker: [speech, part.voices.get(talker, silence)] for talker, speech in voices.items()}
        voices = part.voices | {talker: np.concatenate(stretches) for talker, stretches in going_on.items()}
    slots, target = (np.concatenate([part[field] for part in parts]) for field in (0, 1))
    return Separated(slots, target, voices)
