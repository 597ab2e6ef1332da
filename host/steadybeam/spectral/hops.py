"""Gathers blocks of any size into whole hops of [channel, sample]."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadybeam.constants import HOP
from steadybeam.kernels.compiled import Floats, inlined, kernel, zeros
from steadybeam.spectral.frames import MAX_FRAMES
from steadybeam.spectral.samples import Samples, full_scale

Channels = NDArray[np.int64]
"""Where a block has each microphone, and then any loopback channels."""


class Hops(NamedTuple):
    audio: Floats
    """[hop, microphone, sample]"""
    playback: Floats
    """[hop, left or right, sample]"""
    gains: Floats
    """[microphone]"""


def new_hops(gains: Floats) -> Hops:
    return Hops(zeros(MAX_FRAMES, len(gains), HOP), zeros(MAX_FRAMES, 2, HOP), gains)


def in_hops(audio: NDArray) -> Floats:
    """A copy of whole hops of [sample, channel], as [hop, channel, sample]."""
    return np.array(audio.reshape(-1, HOP, audio.shape[1]).swapaxes(1, 2), np.float32, order="C")


@kernel
def gather_microphones(hops: Hops, held: int, audio: Samples, channels: Channels) -> None:
    """Puts [sample, channel] after the `held` samples of the first hop."""
    for mic in range(len(hops.gains)):
        _spread(audio, channels[mic], hops.gains[mic], hops.audio, mic, held)


@kernel
def gather_playback(hops: Hops, held: int, audio: Samples, channels: Channels, playback: Samples) -> None:
    """Likewise. An empty `playback` stands for the loopback channels or, if there are none, for silence."""
    mics = len(hops.gains)
    for side in range(2):
        source, channel, gain = audio, channels[min(mics + side, len(channels) - 1)], np.float32(len(channels) > mics)
        if len(playback):
            source, channel, gain = playback, min(side, playback.shape[1] - 1), np.float32(1)
        _spread(source, channel, gain, hops.playback, side, held)


@kernel
def _spread(samples: Samples, channel: int, gain: np.float32, hops: Floats, row: int, held: int) -> None:
    gain /= np.float32(full_scale(samples))
    for start in range(-held, len(samples), HOP):
        source, target = samples[max(start, 0) : start + HOP], hops[(start + held) // HOP, row, max(-start, 0) :]
        for n in range(0, len(source) - 7, 8):  # LLVM does not unroll a loop with an unknown stride by itself.
            for lane in range(8):
                target[np.uint64(n + lane)] = gain * source[np.uint64(n + lane), np.uint64(channel)]
        for n in range(len(source) // 8 * 8, len(source)):
            target[n] = gain * source[n, channel]


@inlined
def carry_over(hops: Floats, whole: int, held: int) -> None:
    """Makes the `held` samples that follow the `whole` hops the start of the first."""
    for row in range(hops.shape[1]):
        for n in range(held):
            hops[0, row, n] = hops[whole, row, n]
