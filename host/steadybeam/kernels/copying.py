"""Numba's own assignment to a slice would allocate, in case the two overlap."""

from steadybeam.kernels.compiled import Floats, kernel


@kernel
def copy(source: Floats, target: Floats) -> None:
    """All of `source`, to the start of `target`."""
    for index in range(source.size):
        target.flat[index] = source.flat[index]
