"""Cholesky factors of a covariance for each bin, stored so that a vector's worth of bins lies together.

A covariance or a factor is [block, entry, (real or imaginary,) lane], with its lower triangle's entries row by row.
A factor holds what substitution multiplies by: the reciprocals of its diagonal, and the negatives of the rest.
"""

import numpy as np
from numpy.typing import NDArray

from steadybeam.constants import BINS, MAX_MICS
from steadybeam.kernels.compiled import Floats, inlined, zeros
from steadybeam.kernels.simd import LANES, Vector, conj, join, load, maximum, norm, real, splat, sqrt, store
from steadybeam.kernels.simd.memory import of_vectors, stack_array
from steadybeam.spatial.steering import diffuse_coherence

BLOCKS = BINS // LANES
STRIPE = 16
"""Bins that are updated together when work is spread over frames. It is fixed, so the lane count changes nothing."""
SENSOR_LOADING = 0.01
"""Each microphone's own noise and mismatch, relative to the diffuse field. It bounds how superdirective we get."""

new_column = stack_array(MAX_MICS, 2, LANES)
"""Room for one block's [microphone, real or imaginary, lane]."""


@inlined
def entry(row: int, column: int) -> int:
    return (row * (row + 1) >> 1) + column


def new_triangles(mic_count: int, *stack: int) -> Floats:
    """Complex zeros for every block."""
    return zeros(*stack, BLOCKS, entry(mic_count, 0), 2, LANES)


def blocked(matrices: NDArray[np.floating]) -> Floats:
    """Real [bin, row, column] to [block, entry, lane]."""
    rows, columns = np.tril_indices(matrices.shape[1])
    result = zeros(BLOCKS, len(rows), LANES)
    result[:] = matrices[:, rows, columns].reshape(BLOCKS, LANES, -1).swapaxes(1, 2)
    return result


def diffuse_factor(mics: NDArray[np.float64]) -> Floats:
    """The real factor that makes reverberation white."""
    factor = -np.linalg.cholesky(diffuse_coherence(mics, SENSOR_LOADING))
    diagonal = np.arange(len(mics))
    factor[:, diagonal, diagonal] = -1 / factor[:, diagonal, diagonal]
    return blocked(factor)


@inlined
def _substitute(factor: Floats, row: int, x: Vector, whitened: Floats) -> Vector:
    """One microphone's step of forward substitution with one block's factor. The result also goes into `whitened`."""
    factor, first = of_vectors(factor), entry(row, 0)
    for column in range(row):
        x += load(factor, (first + column, 0)) * load(whitened, (column, 0))
    x *= real(load(factor, (first + row, 0)))
    store(whitened, (row, 0), x)
    return x


@inlined
def whiten(factor: Floats, vectors: Floats, k: int, whitened: Floats) -> Vector:
    """[microphone, real or imaginary, bin] from `k` on, into `whitened`. Gives their squared lengths."""
    length = splat(0)
    for row in range(len(vectors)):
        length += norm(_substitute(factor, row, load(vectors, (row, k)), whitened))
    return length


@inlined
def trace(covariance: Floats, mics: int) -> Vector:
    summed = splat(0)
    for mic in range(mics):
        summed += real(load(of_vectors(covariance), (entry(mic, mic), 0)))
    return summed


@inlined
def factorise(covariance: Floats, mics: int, loading: Vector, factor: Floats) -> None:
    """One block's complex factor of `covariance + loading I`. Each row is the covariance's, whitened by those above."""
    covariance, factor, solved = of_vectors(covariance), of_vectors(factor), new_column()
    for row in range(mics):
        first = entry(row, 0)
        pivot = real(load(covariance, (first + row, 0))) + loading
        for column in range(row):
            x = _substitute(factor, column, conj(load(covariance, (first + column, 0))), solved)
            store(factor, (first + column, 0), conj(x) * -1)
            pivot -= norm(x)
        store(factor, (first + row, 0), join(1 / sqrt(maximum(pivot, loading)), 0))
