"""Teaches Numba a real and a complex vector type, with their arithmetic. Scalars mix in as float32."""

import itertools
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from steadybeam.kernels.processor import IS_ARM, UNIT

Vector = Any
"""LANES real or complex numbers. It exists only inside kernels."""
intrinsic: Callable[[Callable], Callable[..., Any]] = extending.intrinsic
"""Callers leave out the first argument, which is Numba's."""

LANES = UNIT.lanes
FLOATS = ir.VectorType(ir.FloatType(), LANES)
INTEGERS = ir.VectorType(ir.IntType(32), LANES)
_PAIR = ir.LiteralStructType([FLOATS, FLOATS])
_FLAGS = ("contract", "nsz", "arcp")
_SUM_FLAGS = (*_FLAGS, "reassoc")
"""Terms may be added in any order, so that a complex product joins a sum in four fused multiply-adds, and not six."""


class VectorType(types.Type):
    """Numba's name for a vector."""


REAL, COMPLEX = VectorType(f"float32x{LANES}"), VectorType(f"complex64x{LANES}")


@register_model(VectorType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: VectorType) -> None:
        super().__init__(manager, kind, _PAIR if kind == COMPLEX else FLOATS)


def shuffle(builder: Any, first: Any, second: Any, lanes: Any) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(INTEGERS, list(lanes)))


def parts_of(context: Any, builder: Any, value: Any, kind: Any) -> list[Any]:
    """[real] or [real, imaginary]."""
    if kind == COMPLEX:
        return [builder.extract_value(value, part) for part in (0, 1)]
    if kind != REAL:
        scalar = context.cast(builder, value, kind, types.float32)
        value = builder.insert_element(ir.Constant(FLOATS, ir.Undefined), scalar, ir.IntType(32)(0))
        value = shuffle(builder, value, value, [0] * LANES)
    return [value]


def from_parts(builder: Any, parts: list[Any]) -> Any:
    return parts[0] if len(parts) == 1 else cgutils.make_anonymous_struct(builder, parts)


def _add(builder: Any, a: list[Any], b: list[Any]) -> list[Any]:
    return [builder.fadd(x, y, flags=_SUM_FLAGS) for x, y in zip(a, b, strict=False)] + a[len(b) :] + b[len(a) :]


def _subtract(builder: Any, a: list[Any], b: list[Any]) -> list[Any]:
    return _add(builder, a, [builder.fneg(y) for y in b])


def _multiply(builder: Any, a: list[Any], b: list[Any]) -> list[Any]:
    products = [builder.fmul(x, y, flags=_FLAGS) for x in a for y in b]
    if len(products) < 4:
        return products
    return _add(builder, products[:2], [builder.fneg(products[3]), products[2]])


def _divide(builder: Any, a: list[Any], b: list[Any]) -> list[Any]:
    (divisor,) = b
    return [builder.fdiv(x, divisor, flags=_FLAGS) for x in a]


def _define_operator(function: Callable, emit: Callable) -> None:
    @type_callable(function)
    def infer(_context: Any) -> Callable:
        return lambda a, b: COMPLEX if COMPLEX in (a, b) else REAL if REAL in (a, b) else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = (parts_of(context, builder, *pair) for pair in zip(values, signature.args, strict=True))
        return from_parts(builder, emit(builder, *operands))

    for kinds in itertools.product((VectorType, types.Number, types.Boolean), repeat=2):
        if VectorType in kinds:
            lower_builtin(function, *kinds)(lower)


for _name, _emit in {"add": _add, "sub": _subtract, "mul": _multiply, "truediv": _divide}.items():
    _define_operator(getattr(operator, _name), _emit)
    _define_operator(getattr(operator, f"i{_name}"), _emit)


def _lowered(result: Any, arguments: tuple[Any, ...], emit: Callable) -> Any:
    """An intrinsic's signature and code. `emit` gets the builder and all its arguments' parts, and gives parts."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        parts = [
            part for pair in zip(values, signature.args, strict=True) for part in parts_of(context, builder, *pair)
        ]
        return from_parts(builder, emit(builder, *parts))

    return result(*arguments), lower


def _call(builder: Any, name: str, result: Any, *values: Any, flags: tuple[str, ...] = ()) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32")
    return builder.call(function, values, fastmath=flags)


@intrinsic
def splat(_typing: Any, x: Any) -> Any:
    """A scalar in every lane."""
    return _lowered(REAL, (x,), lambda _, x: [x])


@intrinsic
def join(_typing: Any, re: Any, im: Any) -> Any:
    """re + j im."""
    return _lowered(COMPLEX, (re, im), lambda _, re, im: [re, im])


@intrinsic
def real(_typing: Any, z: Any) -> Any:
    return _lowered(REAL, (z,), lambda _, re, *im: [re])


@intrinsic
def imag(_typing: Any, z: Any) -> Any:
    return _lowered(REAL, (z,), lambda _, re, im: [im])


@intrinsic
def conj(_typing: Any, z: Any) -> Any:
    return _lowered(COMPLEX, (z,), lambda builder, re, im: [re, builder.fneg(im)])


def _extreme(order: str, name: str) -> Callable:
    """Whichever form is one instruction."""
    if IS_ARM:
        return lambda builder, a, b: [_call(builder, name, FLOATS, a, b)]
    return lambda builder, a, b: [builder.select(builder.fcmp_ordered(order, a, b), a, b)]


@intrinsic
def maximum(_typing: Any, a: Any, b: Any) -> Any:
    """`b` where `a` is NaN."""
    return _lowered(REAL, (a, b), _extreme(">", "maxnum"))


@intrinsic
def minimum(_typing: Any, a: Any, b: Any) -> Any:
    """`b` where `a` is NaN."""
    return _lowered(REAL, (a, b), _extreme("<", "minnum"))


@intrinsic
def sqrt(_typing: Any, x: Any) -> Any:
    return _lowered(REAL, (x,), lambda builder, x: [_call(builder, "sqrt", FLOATS, x)])


@intrinsic
def rint(_typing: Any, x: Any) -> Any:
    return _lowered(REAL, (x,), lambda builder, x: [_call(builder, "rint", FLOATS, x)])


@intrinsic
def total(_typing: Any, x: Any) -> Any:
    """The sum of the lanes."""
    zero = ir.FloatType()(0)
    return _lowered(
        types.float32,
        (x,),
        lambda builder, x: [_call(builder, "vector.reduce.fadd", zero.type, zero, x, flags=("reassoc",))],
    )


@intrinsic
def pair_means(_typing: Any, a: Any, b: Any) -> Any:
    """The means of neighbouring lanes: those of `a`, then those of `b`."""

    def emit(builder: Any, a: Any, b: Any) -> list[Any]:
        even, odd = (shuffle(builder, a, b, range(first, 2 * LANES, 2)) for first in (0, 1))
        return [builder.fmul(builder.fadd(even, odd), ir.Constant(FLOATS, 0.5))]

    return _lowered(REAL, (a, b), emit)


@intrinsic
def linear_log2(_typing: Any, x: Any) -> Any:
    """e + f and f, where a positive x is (1 + f) 2**e. They come from reading its bits as a whole number."""

    def lower(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        bits = builder.sub(builder.bitcast(values[0], INTEGERS), ir.Constant(INTEGERS, 127 << 23))
        both = bits, builder.and_(bits, ir.Constant(INTEGERS, (1 << 23) - 1))
        unit = ir.Constant(FLOATS, 2.0**-23)
        return cgutils.pack_array(builder, [builder.fmul(builder.sitofp(each, FLOATS), unit) for each in both])

    return types.UniTuple(REAL, 2)(x), lower


@intrinsic
def ldexp(_typing: Any, x: Any, power: Any) -> Any:
    """x * 2**power for whole powers. Both x and the result must be normal numbers."""

    def emit(builder: Any, x: Any, power: Any) -> list[Any]:
        shift = builder.shl(builder.fptosi(power, INTEGERS), ir.Constant(INTEGERS, 23))
        return [builder.bitcast(builder.add(builder.bitcast(x, INTEGERS), shift), FLOATS)]

    return _lowered(REAL, (x, power), emit)
