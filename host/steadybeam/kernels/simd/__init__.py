"""Short vectors of float32 for kernels, so that their speed does not hang on an auto-vectoriser.

They are LLVM's portable vectors: the same source becomes NEON on a Pi and AVX on a PC.

    for k in range(0, BINS, LANES):
        x = load(spectra, (mic, k))          # One index short: complex, with real and imaginary rows.
        store(power, (mic, k), norm(x) * 2)  # Every index given: real.
"""

from steadybeam.kernels.simd.functions import clip, exp, log, norm, phasor, rough_phasor, sigmoid, tanh
from steadybeam.kernels.simd.memory import load, registers, store
from steadybeam.kernels.simd.vectors import (
    LANES,
    Vector,
    conj,
    imag,
    join,
    maximum,
    minimum,
    pair_means,
    real,
    splat,
    sqrt,
    total,
)

__all__ = [
    "LANES",
    "Vector",
    "clip",
    "conj",
    "exp",
    "imag",
    "join",
    "load",
    "log",
    "maximum",
    "minimum",
    "norm",
    "pair_means",
    "phasor",
    "real",
    "registers",
    "rough_phasor",
    "sigmoid",
    "splat",
    "sqrt",
    "store",
    "tanh",
    "total",
]
