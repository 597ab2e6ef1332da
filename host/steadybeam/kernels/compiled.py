"""The decorators that make kernels, and the memory that kernels work on."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar, cast

import numpy as np
from numba.core.registry import CPUDispatcher
from numpy.typing import NDArray

from steadybeam.kernels.cache import KernelCache
from steadybeam.kernels.linking import HelperPipeline, KernelPipeline

Floats = NDArray[np.float32]
Function = TypeVar("Function", bound=Callable)

# Each is given, because one that is not would be inherited from whichever caller happens to be compiled first.
_OPTIONS = {
    "nopython": True,
    # Everything in LLVM's "fast" set but the promise of no NaN and no infinity, which would delete the checks for them.
    "fastmath": {"nsz", "arcp", "contract", "afn", "reassoc"},
    "error_model": "numpy",
    "forceinline": False,
    "no_cfunc_wrapper": True,
    "no_cpython_wrapper": True,
    "_nrt": False,
}


class _Callee(CPUDispatcher):
    """A kernel as other kernels call it: without the code that unpacks Python's objects, which is slow to compile."""

    def __init__(self, function: Callable, **options: Any) -> None:
        super().__init__(function, targetoptions=_OPTIONS | options, pipeline_class=KernelPipeline)
        self._cache = KernelCache(function, repr(options))


class Kernel(_Callee):
    """A kernel as Python calls it."""

    def __init__(self, function: Callable, allocates: bool) -> None:
        super().__init__(function, _nrt=allocates, no_cpython_wrapper=False, nogil=True)

    @cached_property
    def _callee(self) -> Any:
        return _Callee(self.py_func, _nrt=self.targetoptions["_nrt"])

    @property
    def _numba_type_(self) -> Any:
        return self._callee._numba_type_


def kernel(function: Function) -> Function:
    """Compiles a function, once however many kernels call it. It cannot allocate, so it counts no references either."""
    return cast(Function, Kernel(function, allocates=False))


def allocating_kernel(function: Function) -> Function:
    """Compiles a function that needs Numba's memory manager, to make or return arrays."""
    return cast(Function, Kernel(function, allocates=True))


def inlined(function: Function) -> Function:
    """Compiles a helper into its callers, whose loops can then still be vectorised. To Python it stays as it is."""
    helper = CPUDispatcher(function, targetoptions=_OPTIONS | {"forceinline": True}, pipeline_class=HelperPipeline)
    vars(function).update(_helper=helper, _numba_type_=helper._numba_type_)
    return function


def entry_point(function: Function, *arguments: Any) -> Function:
    """A kernel's machine code for arguments of just these types, which the caller must keep to: nothing checks them."""
    dispatcher = cast(Kernel, function)
    kinds = tuple(map(dispatcher.typeof_pyval, arguments))
    find = dispatcher.get_overload if kinds in dispatcher.overloads else dispatcher.compile
    return cast(Function, find(kinds))


def zeros(*shape: int) -> Floats:
    """Float32 zeros that start on a cache line, so that no vector load straddles two."""
    count = int(np.prod(shape))
    spare = np.zeros(count + 16, np.float32)
    start = -spare.ctypes.data % 64 // 4
    return spare[start : start + count].reshape(shape)
