"""Brings users' samples to the two forms that kernels read, and refuses what cannot be audio."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from steadybeam.errors import SteadybeamError
from steadybeam.kernels.compiled import Floats, inlined, kernel

Samples = NDArray[Any]
"""[sample, channel] of float32 or int16, contiguous and writeable. Any other kind of array would compile a kernel."""

FLOAT32 = np.dtype(np.float32)
_KERNELS_READ = {FLOAT32, np.dtype(np.int16)}
NO_PLAYBACK = {dtype: np.empty((0, 1), dtype) for dtype in _KERNELS_READ}
_LOUDEST = np.float32(1e5)
"""Far past full scale, and past unscaled 16-bit samples. Powers of louder input would overflow a float32."""


def as_samples(audio: ArrayLike, playback: ArrayLike | None, channels: int) -> tuple[Samples, Samples]:
    """Both of one dtype, and copied only if they must be. No playback is an empty one."""
    heard = _formed(audio, "the audio", (channels,))
    if playback is None:
        return heard, NO_PLAYBACK[heard.dtype]
    played = _formed(playback, "the playback", (1, 2))
    if len(played) != len(heard):
        raise SteadybeamError(f"{len(played)} samples of playback came with {len(heard)} of audio; give as many")
    return (heard, played) if heard.dtype == played.dtype else (as_floats(heard), as_floats(played))


def _formed(values: ArrayLike, name: str, channels: tuple[int, ...]) -> Samples:
    samples = values if type(values) is np.ndarray else np.asarray(values)
    if samples.ndim == 1:
        samples = samples[:, None]
    if samples.ndim != 2 or samples.shape[1] not in channels:
        expected = " or ".join(map(str, channels))
        raise SteadybeamError(f"{name} has shape {np.shape(values)}; give [sample, channel] with {expected} channels")
    dtype = samples.dtype
    if dtype in _KERNELS_READ:
        return samples if samples.flags.carray else samples.copy()
    if dtype.kind != "f" and (dtype.kind != "i" or dtype.itemsize not in (2, 4)):
        raise SteadybeamError(f"{name} holds {dtype}; give floats, int16 or int32")
    return as_floats(samples)


def as_floats(samples: NDArray) -> Floats:
    """With full scale at 1."""
    floats = samples.astype(FLOAT32, "C")
    if samples.dtype.kind == "i":
        floats *= 2.0 ** (1 - 8 * samples.itemsize)
    return floats


@inlined
def full_scale(samples: Samples) -> int:
    return 1 << 15 if samples.itemsize == 2 else 1


def check_bounded(audio: Samples, playback: Samples) -> None:
    if not are_bounded(audio, playback):
        name = "the playback" if are_bounded(audio, playback[:0]) else "the audio"
        raise SteadybeamError(f"{name} holds NaN or huge values; give finite samples with full scale at 1")


@kernel
def are_bounded(audio: Samples, playback: Samples) -> bool:
    beyond = False
    for samples in (audio, playback):
        for value in samples.flat:
            beyond |= not abs(np.float32(value)) < _LOUDEST
    return not beyond
