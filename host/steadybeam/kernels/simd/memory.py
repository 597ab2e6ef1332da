"""Vectors to and from arrays, whose last axis must be contiguous. `NUMBA_BOUNDSCHECK=1` checks that, and the bounds."""

import math
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import impl_ret_borrowed

from steadybeam.kernels.processor import CHECKS_BOUNDS, UNIT, WIDENS_HALVES
from steadybeam.kernels.simd.vectors import (
    COMPLEX,
    FLOATS,
    INTEGERS,
    LANES,
    REAL,
    VectorType,
    from_parts,
    intrinsic,
    parts_of,
    shuffle,
)


def _addresses(context: Any, builder: Any, signature: Any, values: Any, vector: Any = FLOATS) -> list[Any]:
    """Of the real row, and of the imaginary one if the index leaves that axis out."""
    kind, index_kind = signature.args[:2]
    array = context.make_array(kind)(context, builder, values[0])
    given = cgutils.unpack_tuple(builder, values[1])
    *outer, last = (context.cast(builder, *pair, types.intp) for pair in zip(given, index_kind, strict=True))
    middles = [[]] if len(given) == kind.ndim else [[last.type(part)] for part in (0, 1)]

    def item(middle: list[Any], lane: int) -> Any:
        index = [*outer, *middle, builder.add(last, last.type(lane)) if lane else last]
        return cgutils.get_item_pointer(context, builder, kind, array, index, boundscheck=CHECKS_BOUNDS)

    if CHECKS_BOUNDS and vector.count > 1:
        item(middles[-1], vector.count - 1)
        stride = builder.extract_value(array.strides, kind.ndim - 1)
        with cgutils.if_unlikely(builder, builder.icmp_signed("!=", stride, array.itemsize)):
            context.call_conv.return_user_exc(builder, IndexError, ("a vector's axis is not contiguous",))
    return [builder.bitcast(item(middle, 0), vector.as_pointer()) for middle in middles]


def _element(array: Any, index: Any) -> VectorType | None:
    return {0: REAL, 1: COMPLEX}.get(array.ndim - len(index)) if array.dtype == types.float32 else None


@intrinsic
def load(_typing: Any, array: Any, index: Any) -> Any:
    """LANES values from `array[index]` on."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        addresses = _addresses(context, builder, signature, values)
        return from_parts(builder, [builder.load(at, align=4) for at in addresses])

    element = _element(array, index)
    return element and (element(array, index), lower)


@intrinsic
def prefetch(_typing: Any, array: Any, index: Any) -> Any:
    """Asks for what `load` would read to be brought into the cache, which a live hop finds cold.

    The index may be past the end.
    """

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        word = ir.IntType(32)
        for at in () if CHECKS_BOUNDS else _addresses(context, builder, signature, values):
            kind = ir.FunctionType(ir.VoidType(), [at.type, word, word, word])
            function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
            builder.call(function, [at, word(0), word(2), word(1)])  # To be read, from the second level, as data.

    return types.void(array, index), lower


@intrinsic
def store(_typing: Any, array: Any, index: Any, value: Any) -> Any:
    """The reverse of `load`."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        addresses = _addresses(context, builder, signature, values)
        for part, at in zip(parts_of(context, builder, values[2], value), addresses, strict=True):
            builder.store(part, at, align=4)

    return (types.void(array, index, value), lower) if _element(array, index) == value else None


@intrinsic
def load_halves(_typing: Any, array: Any, index: Any) -> Any:
    """`load` for finite 16-bit floats, which Numba can hold only as uint16."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        stored = ir.VectorType(ir.HalfType() if WIDENS_HALVES else ir.IntType(16), LANES)
        halves = builder.load(*_addresses(context, builder, signature, values, stored), align=2)
        if WIDENS_HALVES:
            return builder.fpext(halves, FLOATS)
        # Moves sign, exponent and fraction to their places, then makes up for the exponent's other bias.
        moved = builder.shl(builder.sext(halves, INTEGERS), ir.Constant(INTEGERS, 13))
        bits = builder.and_(moved, ir.Constant(INTEGERS, 0x8FFFFFFF))
        return builder.fmul(builder.bitcast(bits, FLOATS), ir.Constant(FLOATS, 2.0**112))

    return (REAL(array, index), lower) if array.dtype == types.uint16 and array.ndim == len(index) else None


def _run(array: Any) -> int:
    return 4 if UNIT.multiplies_by_lane and array.layout == "C" else 1


@intrinsic
def run_length(_typing: Any, array: Any) -> Any:
    """How many neighbours `load_splat` reads at once. Four on NEON, which can multiply by one of their lanes."""
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, _run(array))


@intrinsic
def load_splat(_typing: Any, array: Any, index: Any, offset: Any) -> Any:
    """The value `offset` places after `array[index]`, in every lane. All offsets below `run_length` share one load."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        stored = ir.VectorType(ir.FloatType(), _run(array))
        run = builder.load(*_addresses(context, builder, signature, values, stored), align=4)
        if stored.count > 1:  # Keeps LLVM from narrowing each offset's load, after which they would not be shared.
            kind = ir.FunctionType(stored, [stored])
            fence = cgutils.get_or_insert_function(builder.module, kind, "llvm.arithmetic.fence.v4f32")
            run = builder.call(fence, [run])
        chosen = shuffle(builder, run, run, [0] * LANES)
        for lane in range(1, stored.count):  # Only one choice is left once the caller's loop is unrolled.
            is_lane = builder.icmp_signed("==", values[2], values[2].type(lane))
            chosen = builder.select(is_lane, shuffle(builder, run, run, [lane] * LANES), chosen)
        return chosen

    return (REAL(array, index, offset), lower) if _element(array, index) == REAL else None


def _strides(shape: tuple[int, ...]) -> list[int]:
    return [4 * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


@intrinsic
def of_vectors(_typing: Any, array: Any) -> Any:
    """The same [vector, (real or imaginary,) lane], with its strides known to the compiler as constants."""
    shape = (2, LANES)[3 - array.ndim :]

    def lower(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        view = context.make_array(array)(context, builder, values[0])
        count = builder.extract_value(view.shape, 0)
        view.shape = cgutils.pack_array(builder, [count, *map(cgutils.intp_t, shape)])
        view.strides = cgutils.pack_array(builder, [cgutils.intp_t(n) for n in _strides((1, *shape))])
        return impl_ret_borrowed(context, builder, array, view._getvalue())

    return (array(array), lower) if array.layout == "C" and array.ndim in (2, 3) else None


def stack_array(*shape: int) -> Any:
    """Makes a function that gives kernels uninitialised room of this shape on the stack."""

    @intrinsic
    def allocate(_typing: Any) -> Any:
        kind = types.Array(types.float32, len(shape), "C")

        def lower(context: Any, builder: Any, _signature: Any, _values: Any) -> Any:
            array = context.make_array(kind)(context, builder)
            room = cgutils.alloca_once(builder, ir.IntType(8), 4 * math.prod(shape))
            room.align = 64
            sizes, strides = ([cgutils.intp_t(n) for n in each] for each in (shape, _strides(shape)))
            data = builder.bitcast(room, array.data.type)
            context.populate_array(array, data=data, shape=sizes, strides=strides, itemsize=4, meminfo=None)
            return array._getvalue()

        return kind(), lower

    return allocate


registers = stack_array(16, LANES)
"""Room for [16, lane]. It ends up in registers if every loop over it has a constant length."""
