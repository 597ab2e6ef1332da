"""Estimates the power of the echo that the filter leaves: a small recurrent network gives its share of each band.

Every band goes through the same weights: a dense layer, then a GRU that also sees that layer's mean over all bands.
"""

from functools import cache
from pathlib import Path
from typing import Annotated

import numpy as np

from steadybeam.constants import BINS
from steadybeam.echo.residual_features import BAND_OF_BIN, BANDS, NAMES, VERSION
from steadybeam.errors import SteadybeamError
from steadybeam.kernels.compiled import Floats, kernel
from steadybeam.kernels.dense import LINEAR, RELU, REPLACE, dense
from steadybeam.kernels.simd import LANES, load, sigmoid, splat, store, tanh, total
from steadybeam.kernels.structs import Struct, layout
from steadybeam.network.weights import read_weight_file

WEIGHTS = Path(__file__).with_name("residual.npz")
UNITS = 16


class Weights(Struct):
    """[output, input]. The gates are PyTorch's: reset, update and new."""

    first: Annotated[Floats, UNITS, len(NAMES)]
    own: Annotated[Floats, 3 * UNITS, UNITS]
    shared: Annotated[Floats, 3 * UNITS, UNITS]
    recurrent: Annotated[Floats, 3 * UNITS, UNITS]
    bias: Annotated[Floats, 3 * UNITS]
    last: Annotated[Floats, 2, UNITS]
    """Of the dense layer, and of the GRU."""


class Network(Struct):
    weights: Weights
    first: Annotated[Floats, UNITS, BANDS]
    means: Annotated[Floats, UNITS]
    biases: Annotated[Floats, 3 * UNITS]
    """With what the means add."""
    from_input: Annotated[Floats, 3 * UNITS, BANDS]
    from_memory: Annotated[Floats, 3 * UNITS, BANDS]
    memory: Annotated[Floats, UNITS, BANDS]
    share: Annotated[Floats, BANDS]


@cache
def read_weights(path: Path) -> dict[str, Floats]:
    return read_weight_file(path, VERSION, _checked)


def _checked(stored: dict[str, np.ndarray]) -> dict[str, Floats]:
    shapes = {name: kind[0].shape for name, kind in (layout(Weights).fields or {}).items()}
    for name, shape in shapes.items():
        if name not in stored or stored[name].shape != shape:
            raise SteadybeamError(f"has no {name} of shape {shape}; train it again with this version")
    return {name: stored[name] for name in shapes}


def prepare(network: Network) -> None:
    for name, values in read_weights(WEIGHTS).items():
        getattr(network.weights, name)[:] = values


@kernel
def estimate(network: Network, features: Floats, output_power: Floats, residual_power: Floats) -> None:
    """Fills in `residual_power` [bin], from [feature, band]."""
    n, w = network, network.weights
    dense(w.first[:], features[:], n.first[:], REPLACE, RELU)
    dense(w.own[:], n.first[:], n.from_input[:], REPLACE, LINEAR)
    dense(w.recurrent[:], n.memory[:], n.from_memory[:], REPLACE, LINEAR)
    for unit in range(UNITS):
        summed = splat(0)
        for band in range(0, BANDS, LANES):
            summed += load(n.first, (unit, band))
        n.means[unit] = total(summed) / BANDS
    for gate in range(3 * UNITS):
        summed = splat(0)
        for unit in range(0, UNITS, LANES):
            summed += load(w.shared, (gate, unit)) * load(n.means, (unit,))
        n.biases[gate] = w.bias[gate] + total(summed)
    for band in range(0, BANDS, LANES):
        logit = splat(0)
        for unit in range(UNITS):
            r, u, c = unit, UNITS + unit, 2 * UNITS + unit
            reset = sigmoid(load(n.from_input, (r, band)) + load(n.from_memory, (r, band)) + n.biases[r])
            update = sigmoid(load(n.from_input, (u, band)) + load(n.from_memory, (u, band)) + n.biases[u])
            new = tanh(load(n.from_input, (c, band)) + reset * load(n.from_memory, (c, band)) + n.biases[c])
            memory = new + update * (load(n.memory, (unit, band)) - new)
            store(n.memory, (unit, band), memory)
            logit += w.last[0, unit] * load(n.first, (unit, band)) + w.last[1, unit] * memory
        store(n.share, (band,), sigmoid(logit))
    for k in range(BINS):
        residual_power[k] = n.share[BAND_OF_BIN[k]] * output_power[k]
