"""The microphones' newest frame, without their DC, which is no echo and would drown the lowest bins."""

from typing import Annotated

from steadybeam.constants import HOP, MAX_MICS, WINDOW
from steadybeam.echo.settings import SETTINGS, hops
from steadybeam.kernels.compiled import Floats, kernel
from steadybeam.kernels.simd import LANES, load, splat, store, total
from steadybeam.kernels.structs import Struct

_MUTED = 1e-14
"""A hop's energy: under the rounding of 24 bits."""
_STEP = 1000
"""A change of DC with this many times the hop's variance is a step, since no bass is as steady."""
_OFFSET_HOPS = hops(SETTINGS.offset_memory_s)


class Microphones(Struct):
    samples: Annotated[Floats, MAX_MICS, WINDOW]
    offsets: Annotated[Floats, MAX_MICS]
    count: int
    hops: int
    muted: bool
    """The newest hop is digital silence, which says nothing about the echo path."""


@kernel
def append(mics: Microphones, hop: Floats) -> None:
    """Takes [microphone, sample]."""
    mics.hops += 1
    mics.muted = True
    for mic in range(mics.count):
        for n in range(0, HOP, LANES):
            store(mics.samples, (mic, n), load(mics.samples, (mic, HOP + n)))
            store(mics.samples, (mic, HOP + n), load(hop, (mic, n)))
        sums = squares = splat(0)
        for n in range(HOP, WINDOW, LANES):
            sums += load(mics.samples, (mic, n))
            squares += load(mics.samples, (mic, n)) * load(mics.samples, (mic, n))
        sounding = total(squares) > _MUTED
        if sounding:
            mics.muted = False
            change = total(sums) / HOP - mics.offsets[mic]
            stepped = change**2 > _STEP * (total(squares) / HOP - (total(sums) / HOP) ** 2)
            mics.offsets[mic] += change if stepped else change / min(mics.hops, _OFFSET_HOPS)
        for n in range(HOP, WINDOW, LANES):
            store(mics.samples, (mic, n), load(mics.samples, (mic, n)) - mics.offsets[mic] if sounding else splat(0))
