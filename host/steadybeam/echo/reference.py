"""The loudspeaker's output as the spectra that the filter works on: mid and side, with the newest partition first."""

from typing import Annotated

from steadybeam.constants import BINS, HOP, WINDOW
from steadybeam.echo.layout import CENTRED, CHANNELS, PARTITIONS, ROW, SPAN, TINY
from steadybeam.echo.loudspeaker import Loudspeaker
from steadybeam.echo.settings import SETTINGS, smoothing
from steadybeam.kernels.compiled import Floats, inlined, kernel
from steadybeam.kernels.fft import read_spectrum, to_bins
from steadybeam.kernels.records import Record
from steadybeam.kernels.simd import LANES, Vector, load, splat, store, total
from steadybeam.kernels.structs import Struct
from steadybeam.spectral.stft import TAPER

_SMOOTHING = smoothing(SETTINGS.reference_memory_s)


class Reference(Struct):
    blocks: Annotated[Floats, CHANNELS, PARTITIONS + 1, 2, ROW]
    """Untapered, for overlap-save."""
    frames: Annotated[Floats, CHANNELS, PARTITIONS, 2, ROW]
    """Tapered, and centred on each partition."""
    overdrive: Annotated[Floats, 2, BINS]
    """The loudspeaker's, in the newest frame."""
    channels: int
    energy: float
    """Of a recent hop."""
    changes: int
    """Counts the transforms."""


@inlined
def mid_or_side(signals: Floats, channels: int, side: int, n: int) -> Vector:
    """Of [left or right, sample]."""
    return 0.5 * load(signals, (0, n)) + (0.5 - side) * load(signals, (channels - 1, n))


@kernel
def advance(reference: Reference, speaker: Loudspeaker) -> None:
    """Makes room for the loudspeaker's newest hop. `transform` must follow."""
    reference.channels = speaker.channels
    energy = splat(TINY)
    for channel in range(reference.channels):
        for n in range(SPAN - HOP, SPAN, LANES):
            energy += load(speaker.output, (channel, n)) * load(speaker.output, (channel, n))
        for p in range(PARTITIONS, 0, -1):
            for k in range(0, ROW, LANES):
                store(reference.blocks, (channel, p, k), load(reference.blocks, (channel, p - 1, k)))
                if p < PARTITIONS:
                    store(reference.frames, (channel, p, k), load(reference.frames, (channel, p - 1, k)))
    reference.energy += _SMOOTHING * (total(energy) / reference.channels - reference.energy)


@kernel
def transform(reference: Reference, speaker: Loudspeaker, batch: Record) -> None:
    """Takes the spectra that the loudspeaker's two newest hops are part of."""
    reference.changes += 1
    channels = reference.channels
    for n in range(0, WINDOW, LANES):
        store(batch.samples, (0, n), load(speaker.overdrive, (CENTRED + n,)) * load(TAPER, (n,)))
        for side in range(channels):
            frame = mid_or_side(speaker.output, channels, side, CENTRED + n)
            store(batch.samples, (3 * side + 1, n), frame * load(TAPER, (n,)))
            store(batch.samples, (3 * side + 2, n), mid_or_side(speaker.output, channels, side, HOP + n))
            store(batch.samples, (3 * side + 3, n), mid_or_side(speaker.output, channels, side, n))
    to_bins(batch, 3 * channels + 1)
    read_spectrum(batch, 0, reference.overdrive)
    for side in range(channels):
        read_spectrum(batch, 3 * side + 1, reference.frames[side, 0])
        read_spectrum(batch, 3 * side + 2, reference.blocks[side, 0])
        read_spectrum(batch, 3 * side + 3, reference.blocks[side, 1])
