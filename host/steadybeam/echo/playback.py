"""The last second and a half of playback, to be read back at any fractional delay."""

from typing import Annotated

import numpy as np

from steadybeam.constants import HOP
from steadybeam.echo.layout import CHANNELS, PAD, PARTITIONS
from steadybeam.echo.settings import SETTINGS, hops, power_ratio
from steadybeam.kernels.compiled import Floats, kernel
from steadybeam.kernels.simd import LANES, load, splat, store
from steadybeam.kernels.structs import Struct

LAGS = hops(SETTINGS.max_delay_s) + 1
"""Hops by which the echo may come late."""
REWIND = PARTITIONS + 2
"""Hops of playback that the filter's output depends on."""
REACH = 32
"""Samples that the interpolator reads to each side. It is flat to 7.6 kHz."""
_HOPS = LAGS + REWIND + 3
_LENGTH = _HOPS * HOP
_PHASES = 256
_SILENCE = power_ratio(SETTINGS.silence_dbfs)


class Playback(Struct):
    ring: Annotated[Floats, CHANNELS, 2 * _LENGTH + REACH]
    """Left and right, stored twice over so that no read has to wrap."""
    interpolators: Annotated[Floats, _PHASES + 1, 2 * REACH]
    end: int
    """Just past the newest sample, in the second copy."""
    power: float
    """The newest hop's mean square."""
    silent_hops: int
    stereo: bool
    """The channels have differed."""


def prepare(playback: Playback) -> None:
    offsets = np.arange(2 * REACH) - REACH + np.linspace(0, 1, _PHASES + 1)[:, None]
    sincs = np.sinc(offsets) * np.i0(5 * np.sqrt(1 - (offsets / REACH) ** 2))
    playback.interpolators[:] = sincs / sincs.sum(axis=1, keepdims=True)
    playback.end = _LENGTH + HOP
    playback.silent_hops = _HOPS


@kernel
def append(playback: Playback, hop: Floats) -> None:
    """Takes [1 or 2, sample]."""
    right = len(hop) - 1
    energy = difference = np.float32(0)
    for n in range(HOP):
        energy += hop[0, n] ** 2 + hop[right, n] ** 2
        difference += (hop[0, n] - hop[right, n]) ** 2
    audible = energy > 2 * HOP * _SILENCE
    playback.power = float(energy) / (2 * HOP) if audible else 0.0
    playback.silent_hops = 0 if audible else playback.silent_hops + 1
    if difference > 4 * HOP * _SILENCE:
        playback.stereo = True
    if playback.silent_hops > _HOPS:
        return  # The ring holds only zeros.

    start = playback.end % _LENGTH
    playback.end = start + _LENGTH + HOP
    for channel in range(CHANNELS):
        first, second = playback.ring[channel, start:], playback.ring[channel, start + _LENGTH :]
        for n in range(HOP):
            first[n] = second[n] = hop[channel * right, n] if audible else np.float32(0)
        # At delays under REACH the interpolator reads the future: continue the signal's value and slope.
        for n in range(REACH):
            second[HOP + n] = 2 * second[HOP - 1] - second[HOP - 2 - n]


@kernel
def read(hop: Floats, playback: Playback, channel: int, delay: float, drift: float) -> None:
    """Fills in the hop that ended `delay` samples ago. The delay grew by `drift` in the course of it."""
    for n in range(0, HOP, LANES):
        local = max(delay - drift * (1 - n // PAD * PAD / HOP), 0.0)
        phase = int((local - int(local)) * _PHASES + 0.5)
        start = playback.end - HOP + n - int(local) - REACH
        even = odd = splat(0)
        for tap in range(0, 2 * REACH, 2):
            even += load(playback.ring, (channel, start + tap)) * playback.interpolators[phase, tap]
            odd += load(playback.ring, (channel, start + tap + 1)) * playback.interpolators[phase, tap + 1]
        store(hop, (n,), even + odd)
