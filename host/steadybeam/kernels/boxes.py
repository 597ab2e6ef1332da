"""State that reaches a kernel as one pointer.

Numba would otherwise inspect each of its arrays at every call from Python, and copy them all at every call between
kernels, which for a whole method also takes seconds and a hundred megabytes to compile.
"""

import ctypes
from typing import Any, Generic, NamedTuple, Self, TypeVar

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_getattr_generic,
    models,
    register_model,
    typeof_impl,
    unbox,
)

Contents = TypeVar("Contents")


class _Lid(NamedTuple):
    contents: Any


class Box(int, Generic[Contents]):
    """Holds a named tuple of arrays, numbers and other tuples, which a kernel reads as `contents`.

    A named tuple that holds named tuples stays in the box. Kernels read its fields or pass it on, but cannot unpack it.
    As an `int` it is the address, which a call can then read without looking up an attribute.
    """

    contents: Contents

    def __new__(cls, contents: Contents) -> Self:
        memory = _laid_out(_Lid(contents))
        box = super().__new__(cls, ctypes.addressof(memory))
        vars(box).update(contents=contents, _memory=memory, _numba_type_=_Reference(numba.typeof(_Lid(contents))))
        return box


typeof_impl.register(Box, lambda box, _: box._numba_type_)


def _laid_out(value: Any) -> Any:
    """As Numba holds it. Arrays have no owner there, so no references are counted: `Box.contents` keeps them alive."""
    if isinstance(value, tuple):
        members = [_laid_out(member) for member in value]
        fields = [(f"_{index}", type(member)) for index, member in enumerate(members)]
        return type("Tuple", (ctypes.Structure,), {"_fields_": fields})(*members)
    if isinstance(value, np.ndarray):
        words = 0, 0, value.size, value.itemsize, value.ctypes.data, *value.shape, *value.strides
        return (ctypes.c_ssize_t * len(words))(*words)
    if isinstance(value, np.void):
        return ctypes.c_void_p(np.frombuffer(value, np.uint8).ctypes.data)
    number = np.asarray(value)
    return np.ctypeslib.as_ctypes_type(number.dtype)(number.item())


def _is_named(kind: Any) -> bool:
    return isinstance(kind, types.BaseNamedTuple)


class _Reference(types.Type):
    """Numba's name for a pointer to a named tuple."""

    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"&{target}")

    @property
    def key(self) -> Any:
        return self.target

    @property
    def mangling_args(self) -> Any:
        return f"reference_{self.target.instance_class.__name__}", ()

    def field(self, name: str) -> Any:
        member = self.target[self.target.fields.index(name)]
        nested = _is_named(member) and any(map(_is_named, member))
        return _Reference(member) if nested else member


@register_model(_Reference)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Reference) -> None:
        super().__init__(manager, kind, ir.IntType(8).as_pointer())


@infer_getattr
class _Fields(AttributeTemplate):
    key = _Reference

    def generic_resolve(self, reference: _Reference, name: str) -> Any:  # type: ignore[override]
        return reference.field(name) if name in reference.target.fields else None


@lower_getattr_generic(_Reference)
def _read(context: Any, builder: Any, reference: _Reference, address: Any, name: str) -> Any:
    whole = builder.bitcast(address, context.get_value_type(reference.target).as_pointer())
    at = builder.gep(whole, [ir.IntType(32)(index) for index in (0, reference.target.fields.index(name))])
    if isinstance(reference.field(name), _Reference):
        return builder.bitcast(at, address.type)
    return _load_constant(builder, at)


def _load_constant(builder: Any, at: Any) -> Any:
    """Word by word, each marked as never changing, so that a loop's stores do not make it read them again."""
    kind = at.type.pointee
    if not isinstance(kind, ir.Aggregate):
        word = builder.load(at)
        word.set_metadata("invariant.load", builder.module.add_metadata([]))
        return word
    value = kind(ir.Undefined)
    for index in range(len(kind)):
        member = builder.gep(at, [ir.IntType(32)(0), ir.IntType(32)(index)])
        value = builder.insert_value(value, _load_constant(builder, member), index)
    return value


@unbox(_Reference)
def _unbox(_reference: _Reference, box: Any, python: Any) -> NativeValue:
    return NativeValue(python.pyapi.long_as_voidptr(box))
