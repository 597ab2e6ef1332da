"""The 512-point real FFT, on rows of a batch. It allocates nothing, and takes a few kilobytes of code and tables.

Even and odd samples are packed into 256 complex ones, which go through four radix-4 Stockham passes.
"""

from collections.abc import Callable

import numpy as np

from steadybeam.constants import BINS, MAX_MICS, WINDOW
from steadybeam.kernels.compiled import Floats, inlined, kernel
from steadybeam.kernels.records import Record, record
from steadybeam.kernels.simd import LANES, Vector, conj, imag, join, load, real, store
from steadybeam.kernels.simd.memory import stack_array
from steadybeam.kernels.simd.shuffles import backwards, unzip_lanes, zip_fours, zip_lanes

MAX_ROWS = 4 * MAX_MICS
_ROOM = BINS + 16
"""For the bin at 8 kHz, in whole cache lines."""
BATCH = record(samples=(MAX_ROWS, WINDOW), spectra=(MAX_ROWS, 2, _ROOM))

_QUARTER = BINS // 4
_new_row = stack_array(2, _ROOM)


def _phasors(turns: np.ndarray) -> Floats:
    return np.stack([np.cos(2 * np.pi * turns), -np.sin(2 * np.pi * turns)], axis=-2).astype(np.float32)


_TWIDDLES = _phasors(np.array([np.outer((1, 2, 3), np.arange(_QUARTER) // 4**n * 4**n) for n in range(3)]) / BINS)
"""[pass, output - 1, real or imaginary, butterfly]"""
_ODD_TWIDDLES = _phasors(0.25 + np.arange(BINS // 2) / WINDOW)


Four = tuple[Vector, Vector, Vector, Vector]


@inlined
def _get(x: Floats, k: int) -> Vector:
    return load(x, (k,))


@inlined
def _put(x: Floats, k: int, z: Vector) -> None:
    store(x, (k,), z)


@inlined
def _pack(samples: Floats, k: int) -> Vector:
    even, odd = unzip_lanes(load(samples, (2 * k,)), load(samples, (2 * k + LANES,)))
    return join(even, odd)


@inlined
def _unpack_conjugate(samples: Floats, k: int, z: Vector) -> None:
    early, late = zip_lanes(real(z), imag(conj(z)))
    store(samples, (2 * k,), early)
    store(samples, (2 * k + LANES,), late)


@inlined
def _butterfly(get: Callable, x: Floats, k: int) -> Four:
    a, b, c, d = get(x, k), get(x, k + _QUARTER), get(x, k + 2 * _QUARTER), get(x, k + 3 * _QUARTER)
    turned = join(imag(b - d), real(d - b))
    return (a + c) + (b + d), (a - c) + turned, (a + c) - (b + d), (a - c) - turned


@inlined
def _twiddled(get: Callable, x: Floats, k: int, twiddles: Floats) -> Four:
    a, b, c, d = _butterfly(get, x, k)
    return a, b * load(twiddles, (0, k)), c * load(twiddles, (1, k)), d * load(twiddles, (2, k))


@inlined
def _put_four(put: Callable, y: Floats, start: int, step: int, vectors: Four) -> None:
    for n in range(4):
        put(y, start + n * step, vectors[n])


@inlined
def _transform(get: Callable, source: Floats, put: Callable, target: Floats) -> None:
    """The complex FFT. The passes interleave their outputs 1, 4, 16 and 64 at a time."""
    x, y = _new_row(), _new_row()
    for k in range(0, _QUARTER, LANES):
        a, b, c, d = _twiddled(get, source, k, _TWIDDLES[0])
        (a, c), (b, d) = zip_lanes(a, c), zip_lanes(b, d)
        _put_four(_put, y, 4 * k, LANES, zip_lanes(a, b) + zip_lanes(c, d))
    for k in range(0, _QUARTER, LANES):
        a, b, c, d = _twiddled(_get, y, k, _TWIDDLES[1])
        (a, c), (b, d) = zip_fours(a, c), zip_fours(b, d)
        _put_four(_put, x, 4 * k, LANES, zip_fours(a, b) + zip_fours(c, d))
    for k in range(0, _QUARTER, LANES):
        _put_four(_put, y, k // 16 * 64 + k % 16, 16, _twiddled(_get, x, k, _TWIDDLES[2]))
    for k in range(0, _QUARTER, LANES):
        _put_four(put, target, k, _QUARTER, _butterfly(_get, y, k))


@inlined
def _untangle(x: Floats, y: Floats, scale: float, sign: float) -> None:
    """From the packed samples' spectrum to the real signal's. A `sign` of -1 goes back, to the former's conjugate."""
    for k in range(0, BINS // 2, LANES):
        mirror = BINS + 1 - LANES - k
        low, high = load(x, (k,)), conj(backwards(load(x, (mirror,))))
        even, odd = low + high, low - high
        even = join(real(even), imag(even) * sign) * scale
        odd = join(real(odd), imag(odd) * sign) * load(_ODD_TWIDDLES, (k,)) * scale
        store(y, (k,), even + odd)
        store(y, (mirror,), backwards(conj(even - odd)))
    y[0, BINS // 2], y[1, BINS // 2] = 2 * scale * x[0, BINS // 2], -2 * scale * sign * x[1, BINS // 2]


@kernel
def to_bins(batch: Record, rows: int) -> None:
    packed = _new_row()
    for row in range(rows):
        _transform(_pack, batch.samples[row], _put, packed)
        packed[0, BINS], packed[1, BINS] = packed[0, 0], packed[1, 0]
        _untangle(packed, batch.spectra[row], 0.5, 1.0)


@kernel
def to_samples(batch: Record, rows: int) -> None:
    """The inverse. As in NumPy, the imaginary parts at 0 and 8 kHz are ignored."""
    packed = _new_row()
    for row in range(rows):
        _untangle(batch.spectra[row], packed, 1 / WINDOW, -1.0)
        first, last = batch.spectra[row, 0, 0] / WINDOW, batch.spectra[row, 0, BINS] / WINDOW
        packed[0, 0], packed[1, 0] = last + first, last - first
        _transform(_get, packed, _unpack_conjugate, batch.samples[row])


@inlined
def read_spectrum(batch: Record, row: int, spectrum: Floats) -> None:
    """To [real or imaginary, bin], with the bin at 8 kHz if there is room for it."""
    _copy_bins(batch.spectra[row], spectrum)


@inlined
def write_spectrum(batch: Record, row: int, spectrum: Floats) -> None:
    """The reverse. Without a bin at 8 kHz, that is zero."""
    batch.spectra[row, 0, BINS] = 0
    _copy_bins(spectrum, batch.spectra[row])


@inlined
def _copy_bins(source: Floats, target: Floats) -> None:
    for k in range(0, BINS, LANES):
        store(target, (k,), load(source, (k,)))
    if min(source.shape[1], target.shape[1]) > BINS:
        target[0, BINS], target[1, BINS] = source[0, BINS], source[1, BINS]
