"""A dense layer: out = max(x @ weights + bias [+ out], least). The width of `out` is a multiple of COLUMNS."""

import numpy as np
from numpy.typing import NDArray

from steadybeam.kernels.compiled import Floats, inlined, kernel, zeros
from steadybeam.kernels.processor import UNIT
from steadybeam.kernels.simd import LANES, load, maximum, splat, store
from steadybeam.kernels.simd.memory import load_halves, load_splat, registers, run_length, stack_array

Packed = NDArray[np.uint16]
"""16-bit floats in the order of use: [..., panel, input and then the bias, COLUMNS]."""

COLUMNS = 16
MAX_DEPTH = 512
ADD, REPLACE = np.True_, np.False_
LINEAR, RELU = np.float32(-np.inf), np.float32(0)

_VECTORS = 1 if UNIT.multiplies_by_lane else 2
_ROWS = UNIT.registers // _VECTORS // 2
"""A tile of sums takes half of the registers."""
_WIDE = _VECTORS * LANES
_new_panel = stack_array(MAX_DEPTH + 1, _WIDE)


def packed(weights: Floats, has_bias: bool = True) -> Packed:
    """From [..., input, output], with any bias as a last row."""
    *stack, rows, outputs = weights.shape
    halves = zeros(*stack, outputs // COLUMNS, rows + (not has_bias), COLUMNS // 2).view(np.float16)
    halves[..., :rows, :] = weights.reshape(*stack, rows, -1, COLUMNS).swapaxes(-2, -3)
    return halves.view(np.uint16)


@kernel
def dense(x: Floats, weights: Floats, out: Floats, add: np.bool_, least: np.float32) -> None:
    """A last row of `weights` beyond x's width is the bias. Both sides of x are multiples of 8."""
    for left in range(0, out.shape[1], _WIDE):
        _panel(x, weights[:, left:], out, left, add, least)


@kernel
def dense_packed(x: Floats, weights: Packed, out: Floats, add: np.bool_, least: np.float32) -> None:
    """Widens one panel of weights at a time, for all the rows of x, which are a multiple of 8.

    The width of x is at most MAX_DEPTH, and a multiple of 8 unless x is a transpose.
    """
    panel = _new_panel()[: weights.shape[1]]
    for left in range(0, out.shape[1], _WIDE):
        for first in range(left, min(left + _WIDE, out.shape[1]), COLUMNS):
            halves = weights[first // COLUMNS]
            for i in range(len(panel)):
                for column in range(0, COLUMNS, LANES):
                    store(panel, (i, first - left + column), load_halves(halves, (i, column)))
        _panel(x, panel, out, left, add, least)


@inlined
def _panel(x: Floats, panel: Floats, out: Floats, left: int, add: np.bool_, least: np.float32) -> None:
    if _WIDE > COLUMNS and left + _WIDE > out.shape[1]:
        _tiles(x, panel, out[:, left:], add, least, np.int64(1))
    else:
        _tiles(x, panel, out[:, left:], add, least, np.int64(_VECTORS))


@inlined
def _tiles(x: Floats, panel: Floats, out: Floats, add: np.bool_, least: np.float32, vectors: np.int64) -> None:
    """_ROWS by `vectors` sums at a time stay in registers, so that each weight and input is loaded once for many."""
    sums, depth, run = registers(), x.shape[1], run_length(x)
    for top in range(0, len(x), _ROWS):
        for vector in range(vectors):
            bias = load(panel, (len(panel) - 1, vector * LANES)) if len(panel) > depth else splat(0)
            for row in range(_ROWS):
                store(sums, (vector * _ROWS + row, 0), bias + load(out, (top + row, vector * LANES)) if add else bias)
        for first in range(0, depth, 2 * run if run > 1 else 1):
            _add_run(x, top, first, panel, vectors, sums)
            if run > 1:  # LLVM unrolls no further than one run. Two share their loads and the loop's overhead.
                _add_run(x, top, first + run, panel, vectors, sums)
        for row in range(_ROWS):
            for vector in range(vectors):
                store(out, (top + row, vector * LANES), maximum(load(sums, (vector * _ROWS + row, 0)), least))


@inlined
def _add_run(x: Floats, top: int, first: int, panel: Floats, vectors: np.int64, sums: Floats) -> None:
    for offset in range(run_length(x)):
        for row in range(_ROWS):
            value = load_splat(x, (top + row, first), offset)
            for vector in range(vectors):
                at = vector * _ROWS + row, 0
                store(sums, at, load(sums, at) + load(panel, (first + offset, vector * LANES)) * value)
