"""The echo path to each microphone: a partitioned overlap-save filter, which adds no delay.

It learns from tapered frames, in which a loud tone or a talker's harmonic spoils only its own bins. The updates gather
as `pending` gains on those frames, and each hop only the partitions that have gathered most are turned into taps. That
converges like a filter that is constrained in full every hop, with a sixth of the FFTs.
"""

from typing import Annotated

from steadybeam.constants import HOP, MAX_MICS, WINDOW
from steadybeam.echo.layout import CHANNELS, LEAD, PARTITIONS, ROW
from steadybeam.echo.reference import Reference
from steadybeam.kernels.compiled import Floats, inlined, kernel
from steadybeam.kernels.fft import read_spectrum, to_bins, to_samples, write_spectrum
from steadybeam.kernels.records import Record
from steadybeam.kernels.simd import LANES, Vector, join, load, maximum, norm, splat, store, total
from steadybeam.kernels.simd.memory import prefetch
from steadybeam.kernels.structs import Integers, Struct

TILES = ROW // LANES
_NEGLIGIBLE = 0.8
"""A backlog, summed over bins in units of the error's power. With all under it, pending updates add 4 % to that."""
_MOST_FOLDED = 8


class Path(Struct):
    weights: Annotated[Floats, CHANNELS, MAX_MICS, TILES, PARTITIONS, 2, LANES]
    """One vector of bins, a tile, has its partitions side by side, so that a sum over them streams through memory."""
    pending: Annotated[Floats, CHANNELS, MAX_MICS, TILES, PARTITIONS, 2, LANES]
    power: Annotated[Floats, CHANNELS, PARTITIONS, ROW]
    """Of the weights, averaged over microphones."""
    backlog: Annotated[Floats, CHANNELS * PARTITIONS]
    """How much each partition's pending updates matter."""
    chosen: Annotated[Integers, _MOST_FOLDED]
    spectrum: Annotated[Floats, 2, ROW]
    changes: int
    """Counts those of the weights."""


@inlined
def filtered(path: Path, reference: Reference, mic: int, tile: int, age: int) -> Vector:
    """The overlap-save spectrum of the newest hop or, at an `age` of 1, of the one before it."""
    summed = join(0, 0)
    for channel in range(reference.channels):
        for p in range(PARTITIONS):
            prefetch(path.weights, (channel, mic, tile + 1, p, 0))
            block = load(reference.blocks, (channel, p + age, tile * LANES))
            summed += load(path.weights, (channel, mic, tile, p, 0)) * block
    return summed


@kernel
def adapt(path: Path, gain: Floats, precision: Floats, news: Floats, innovation: Floats, channels: int) -> None:
    """Adds the Kalman filter's update for an `innovation` [microphone] to the pending ones."""
    for tile in range(TILES):
        k = tile * LANES
        for mic in range(len(innovation)):
            step = load(innovation, (mic, k)) * load(precision, (k,))
            for channel in range(channels):
                for p in range(PARTITIONS):
                    at = (channel, mic, tile, p, 0)
                    store(path.pending, at, load(path.pending, at) + load(gain, (channel, p, k)) * step)
    for index in range(channels * PARTITIONS):
        path.backlog[index] += news[index]


@kernel
def fold(path: Path, mics: int, batch: Record) -> None:
    """Turns the pending updates of the partitions with the largest backlog into taps."""
    backlog = splat(0)
    for index in range(0, CHANNELS * PARTITIONS, LANES):
        backlog += maximum(load(path.backlog, (index,)) - _NEGLIGIBLE, 0)
    if total(backlog) == 0:
        return
    path.changes += 1
    count = _MOST_FOLDED if mics < 4 else _MOST_FOLDED // 2
    for choice in range(count):
        best = 0
        for index in range(CHANNELS * PARTITIONS):
            if path.backlog[index] > path.backlog[best]:
                best = index
        path.chosen[choice], path.backlog[best] = best, -1
        for mic in range(mics):
            for tile in range(TILES):
                at = (best // PARTITIONS, mic, tile, best % PARTITIONS, 0)
                store(path.spectrum, (tile * LANES,), load(path.pending, at))
                store(path.pending, at, join(0, 0))
            write_spectrum(batch, choice * mics + mic, path.spectrum)
    to_samples(batch, count * mics)
    for row in range(count * mics):
        for n in range(0, LEAD, LANES):
            store(batch.samples, (row, LEAD + n), load(batch.samples, (row, n)))
            store(batch.samples, (row, n), load(batch.samples, (row, WINDOW - LEAD + n)))
        for n in range(HOP, WINDOW, LANES):
            store(batch.samples, (row, n), splat(0))
    to_bins(batch, count * mics)
    for choice in range(count):
        path.backlog[path.chosen[choice]] = 0
        channel, p = divmod(path.chosen[choice], PARTITIONS)
        for mic in range(mics):
            read_spectrum(batch, choice * mics + mic, path.spectrum)
            for tile in range(TILES):
                k = tile * LANES
                weight = load(path.weights, (channel, mic, tile, p, 0)) + load(path.spectrum, (k,))
                store(path.weights, (channel, mic, tile, p, 0), weight)
                others = load(path.power, (channel, p, k)) if mic else splat(0)
                store(path.power, (channel, p, k), others + norm(weight) / mics)


@kernel
def amplify(path: Path, factor: float, channels: int, mics: int) -> None:
    path.changes += 1
    for channel in range(channels):
        for tile in range(TILES):
            for p in range(PARTITIONS):
                store(path.power, (channel, p, tile * LANES), load(path.power, (channel, p, tile * LANES)) * factor**2)
                for mic in range(mics):
                    at = (channel, mic, tile, p, 0)
                    store(path.weights, at, load(path.weights, at) * factor)
                    store(path.pending, at, load(path.pending, at) * factor)
