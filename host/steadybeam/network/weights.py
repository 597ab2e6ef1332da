"""Weight files. Each states the signal that it was trained on, and is checked before any kernel reads it."""

import zipfile
import zlib
from collections.abc import Callable
from importlib.resources import files
from importlib.resources.abc import Traversable
from os import PathLike
from pathlib import Path
from typing import IO, NamedTuple, TypeVar

import numpy as np

from steadybeam.constants import HOP, RATE, WINDOW
from steadybeam.errors import SteadybeamError
from steadybeam.kernels.compiled import Floats, zeros
from steadybeam.kernels.dense import COLUMNS, MAX_DEPTH

GROUP = 4
OUTPUTS = 16
MIXERS = 2
MIXED_CHANNELS = 16
"""Each mixer has its own pattern across the spectrum, for this many of the channels."""

Contents = TypeVar("Contents")

_MAX_MB = 64
_REMEDY = "train the weights again with this version"


class Inputs(NamedTuple):
    features: int
    bands: tuple[int, ...]
    """How many a network may have."""


class Weights(NamedTuple):
    """Matrices are [input, output], with any bias as a last row. Those of the blocks are stacked."""

    embed: Floats
    gather: Floats
    position: Floats
    mix: Floats
    """[block, mixer, group out, group in]"""
    unmix: Floats
    gru_input: Floats
    gru_state: Floats
    """Gates are in PyTorch's order: reset, update, new."""
    scatter: Floats
    hidden: Floats
    output: Floats


def stated_signal(feature_version: int) -> dict[str, int]:
    return {"rate_hz": RATE, "window": WINDOW, "hop": HOP, "feature_version": feature_version}


def save_weights(name: str, folder: str | PathLike, weights: Weights, feature_version: int) -> None:
    """As 16-bit floats, which is how the kernel holds them."""
    halves = {field: array.astype(np.float16) for field, array in weights._asdict().items()}
    np.savez(Path(folder, f"{name}.npz"), allow_pickle=False, **halves, **stated_signal(feature_version))


def load_weights(name: str, folder: str | PathLike | None, inputs: Inputs, feature_version: int) -> Weights:
    """From a user's folder or, given None, from the package."""
    path = (files(__package__) if folder is None else Path(folder).expanduser()) / f"{name}.npz"
    return read_weight_file(path, feature_version, lambda stored: _checked_weights(stored, inputs))


def read_weight_file(
    path: Traversable, feature_version: int, checked: Callable[[dict[str, np.ndarray]], Contents]
) -> Contents:
    """`checked` makes a model of the arrays. Its errors go on from the file's name."""
    try:
        with path.open("rb") as file:
            stored = _arrays(file)
        _check_signal(stored, stated_signal(feature_version))
        return checked(stored)
    except OSError as error:
        raise SteadybeamError(f"cannot read {path}: {error.strerror}; give the folder that training wrote") from error
    except SteadybeamError as error:
        raise SteadybeamError(f"{path} {error}") from error


def _arrays(file: IO[bytes]) -> dict[str, np.ndarray]:
    try:
        size_mb = sum(member.file_size for member in zipfile.ZipFile(file).infolist()) / 1e6
        if size_mb > _MAX_MB:
            raise SteadybeamError(f"holds {size_mb:.0f} MB, over the limit of {_MAX_MB}; train a smaller network")
        with np.lib.npyio.NpzFile(file) as archive:
            return {name: np.asarray(array) for name, array in archive.items()}
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, MemoryError, RuntimeError) as error:
        raise SteadybeamError(f"is damaged, or is no weight file ({error}); copy it again from training") from error


def _check_signal(stored: dict[str, np.ndarray], signal: dict[str, int]) -> None:
    for name, ours in signal.items():
        if name not in stored or stored[name].shape:
            raise SteadybeamError(f"does not state its {name}; {_REMEDY}")
        if stored[name].item() != ours:
            raise SteadybeamError(f"was trained with {name} {stored[name].item()!r}, but ours is {ours}; {_REMEDY}")


def _shapes(features: int, bands: int, width: int, wide: int, blocks: int) -> dict[str, tuple[int, ...]]:
    """With `width` channels for each band, and `wide` for each group."""
    groups = bands // GROUP
    return {
        "embed": (features + 1, width),
        "gather": (GROUP * width, wide),
        "position": (groups, wide),
        "mix": (blocks, MIXERS, groups, groups),
        "unmix": (blocks, MIXERS * MIXED_CHANNELS + 1, wide),
        "gru_input": (blocks, wide + 1, 3 * wide),
        "gru_state": (blocks, wide, 3 * wide),
        "scatter": (wide + 1, GROUP * width),
        "hidden": (width + 1, width),
        "output": (width + 1, OUTPUTS),
    }


def _checked_weights(stored: dict[str, np.ndarray], inputs: Inputs) -> Weights:
    for field in Weights._fields:
        if field not in stored or stored[field].dtype.kind != "f" or stored[field].ndim < 2:
            raise SteadybeamError(f"has no matrix of floats named {field}; {_REMEDY}")
    width, wide = stored["embed"].shape[-1], stored["gather"].shape[-1]
    for channels, least, most in ((width, COLUMNS, MAX_DEPTH // GROUP), (wide, MIXERS * MIXED_CHANNELS, MAX_DEPTH)):
        if channels % COLUMNS or not least <= channels <= most:
            raise SteadybeamError(f"has {channels} channels; train with a multiple of {COLUMNS}, {least} to {most}")
    bands, weights = GROUP * len(stored["position"]), {}
    if bands not in inputs.bands:
        raise SteadybeamError(f"has {bands} bands; train with {' or '.join(map(str, inputs.bands))}")
    for field, shape in _shapes(inputs.features, bands, width, wide, len(stored["mix"])).items():
        if stored[field].shape != shape:
            raise SteadybeamError(f"has {field} of shape {stored[field].shape}, where {shape} is needed; {_REMEDY}")
        if not (abs(stored[field]) <= np.finfo(np.float16).max).all():
            raise SteadybeamError(f"has values in {field} that are not finite in 16 bits; training has diverged")
        weights[field] = zeros(*shape)
        weights[field][:] = stored[field]
    return Weights(**weights)
