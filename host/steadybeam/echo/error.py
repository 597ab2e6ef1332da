"""The filter's estimate of the echo, and the error that it leaves, in the frame that ends with the newest hop."""

from typing import Annotated

import numpy as np

from steadybeam.constants import HOP, MAX_MICS
from steadybeam.echo.layout import PAD, PADDED, PARTITIONS, ROW, TINY
from steadybeam.echo.microphones import Microphones
from steadybeam.echo.path import TILES, Path, filtered
from steadybeam.echo.reference import Reference
from steadybeam.kernels.compiled import Floats, kernel
from steadybeam.kernels.fft import read_spectrum, to_bins, to_samples
from steadybeam.kernels.records import Record
from steadybeam.kernels.simd import LANES, conj, join, load, norm, splat, store
from steadybeam.kernels.simd.memory import prefetch
from steadybeam.kernels.structs import Struct
from steadybeam.spectral.stft import TAPER

_CENTRING = np.array([np.cos(np.pi * np.arange(ROW) / 2), np.sin(np.pi * np.arange(ROW) / 2)], np.float32).round()
"""Advances a spectrum by LEAD samples."""


class Error(Struct):
    """Powers are means over microphones."""

    echo: Annotated[Floats, MAX_MICS, HOP]
    """The estimate of the newest hop."""
    estimate: Annotated[Floats, MAX_MICS, 2, ROW]
    innovation: Annotated[Floats, MAX_MICS, 2, ROW]
    """The error that will be left once the pending updates are folded in."""
    matched: Annotated[Floats, 2, ROW]
    """Its mean product with the conjugate of the first partition."""
    heard_power: Annotated[Floats, ROW]
    estimate_power: Annotated[Floats, ROW]
    power: Annotated[Floats, ROW]
    """Of the error as it is."""
    innovation_power: Annotated[Floats, PADDED]
    pending_power: Annotated[Floats, ROW]
    """Of the echo that the pending updates will remove."""
    changes: int
    """Of the path and the reference, when `echo` was estimated."""


@kernel
def estimate_echo(error: Error, path: Path, reference: Reference, mics: Microphones, batch: Record) -> None:
    """A whole frame of it, by the present filter. If nothing but one new hop has come since, half of that is known."""
    count, changes = mics.count, path.changes + reference.changes
    hops = 1 if changes == error.changes + 1 else 2
    error.changes = changes
    for tile in range(TILES):
        for mic in range(count):
            for age in range(hops):
                store(batch.spectra, (age * count + mic, tile * LANES), filtered(path, reference, mic, tile, age))
    to_samples(batch, hops * count)
    for mic in range(count):
        for n in range(0, HOP, LANES):
            older = load(error.echo, (mic, n)) if hops == 1 else load(batch.samples, (count + mic, HOP + n))
            newer = load(batch.samples, (mic, HOP + n))
            store(error.echo, (mic, n), newer)
            for at, echo in ((n, older), (HOP + n, newer)):
                store(batch.samples, (mic, at), echo * load(TAPER, (at,)))
                store(batch.samples, (count + mic, at), (load(mics.samples, (mic, at)) - echo) * load(TAPER, (at,)))
    to_bins(batch, 2 * count)
    for mic in range(count):
        read_spectrum(batch, mic, error.estimate[mic])
        read_spectrum(batch, count + mic, error.innovation[mic])


@kernel
def innovate(error: Error, path: Path, reference: Reference, mics: int) -> None:
    """Takes the pending updates' share out of the error, and averages over microphones."""
    for tile in range(TILES):
        k = tile * LANES
        heard_power = estimate_power = power = innovation_power = pending_power = splat(TINY)
        matched = join(0, 0)
        for mic in range(mics):
            pending = join(0, 0)
            for channel in range(reference.channels):
                for p in range(PARTITIONS):
                    prefetch(path.pending, (channel, mic, tile + 1, p, 0))
                    pending += load(path.pending, (channel, mic, tile, p, 0)) * load(reference.frames, (channel, p, k))
            left = load(error.innovation, (mic, k))
            store(error.innovation, (mic, k), left - pending)
            heard_power += norm(load(error.estimate, (mic, k)) + left)
            estimate_power += norm(load(error.estimate, (mic, k)))
            power += norm(left)
            innovation_power += norm(left - pending)
            pending_power += norm(pending)
            matched += (left - pending) * conj(load(path.weights, (0, mic, tile, 0, 0)))
        store(error.heard_power, (k,), heard_power / mics)
        store(error.estimate_power, (k,), estimate_power / mics)
        store(error.power, (k,), power / mics)
        store(error.innovation_power, (PAD + k,), innovation_power / mics)
        store(error.pending_power, (k,), pending_power / mics)
        store(error.matched, (k,), matched * conj(load(_CENTRING, (k,))) / mics)
