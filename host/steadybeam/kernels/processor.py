"""The processor's vector unit, which decides how kernels are laid out.

`STEADYBEAM_SIMD=neon` lays them out as for a Raspberry Pi on any processor, so that a PC can test that layout.
"""

import os
from typing import NamedTuple

from llvmlite import binding
from numba import config

from steadybeam.errors import SteadybeamError


class VectorUnit(NamedTuple):
    lanes: int
    """Floats in one of our vectors, which may be several of the processor's: short loops then cost less."""
    registers: int
    """How many of our vectors its registers hold."""
    multiplies_by_lane: bool


UNITS = {
    "avx512": VectorUnit(16, 32, False),
    "avx2": VectorUnit(8, 16, False),
    "sse": VectorUnit(8, 8, False),
    "neon": VectorUnit(16, 8, True),
}

_settings = vars(config)
_features = _settings["CPU_FEATURES"]
if _features is None:
    _features = binding.get_host_cpu_features().flatten()

IS_ARM = binding.get_process_triple().startswith(("aarch64", "arm64"))
WIDENS_HALVES = IS_ARM or "+f16c" in _features
"""Whether there is an instruction from 16-bit floats to 32-bit ones."""
CHECKS_BOUNDS = bool(_settings["BOUNDSCHECK"])
"""`NUMBA_BOUNDSCHECK=1` covers our vector loads and stores as well as Numba's own indexing."""


def _unit() -> VectorUnit:
    native = "neon" if IS_ARM else "avx512" if "+avx512f" in _features else "avx2" if "+avx" in _features else "sse"
    name = os.environ.get("STEADYBEAM_SIMD") or native
    if name not in UNITS:
        raise SteadybeamError(f"STEADYBEAM_SIMD is {name!r}; unset it, or choose from {', '.join(UNITS)}")
    return UNITS[name]


UNIT = _unit()
