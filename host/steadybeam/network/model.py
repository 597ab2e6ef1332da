"""The forward pass. `host/training/model.py` is the same network in PyTorch.

Each band's features are embedded alone. Groups of four bands then pass through blocks, each of which mixes the
groups across the whole spectrum and steps a GRU through time. The result is added back to each band's embedding,
from which a last pair of layers gives that band's outputs. Nothing looks ahead.
"""

from typing import NamedTuple

from steadybeam.kernels.compiled import Floats, inlined, kernel, zeros
from steadybeam.kernels.dense import ADD, LINEAR, RELU, REPLACE, Packed, dense, dense_packed, packed
from steadybeam.kernels.simd import LANES, load, sigmoid, store, tanh
from steadybeam.network.weights import GROUP, MIXED_CHANNELS, MIXERS, OUTPUTS, Weights


class Layers(NamedTuple):
    """`Weights`, as the kernel reads them."""

    embed: Packed
    gather: Packed
    position: Floats
    mix: Floats
    unmix: Packed
    gru_input: Packed
    gru_state: Packed
    scatter: Packed
    hidden: Packed
    output: Packed


class Scratch(NamedTuple):
    bands: Floats
    grouped_bands: Floats
    """The same memory as `bands`, a group to a row."""
    groups: Floats
    mixed: Floats
    from_input: Floats
    from_state: Floats
    hidden: Floats
    outputs: Floats


class Network:
    """Holds no memory of its own, so that one serves every talker."""

    def __init__(self, weights: Weights) -> None:
        self.weights = Layers(
            embed=packed(weights.embed),
            gather=packed(weights.gather, has_bias=False),
            position=weights.position,
            mix=weights.mix,
            unmix=packed(weights.unmix),
            gru_input=packed(weights.gru_input),
            gru_state=packed(weights.gru_state, has_bias=False),
            scatter=packed(weights.scatter),
            hidden=packed(weights.hidden),
            output=packed(weights.output),
        )
        width, (count, wide) = weights.embed.shape[1], weights.position.shape
        # Arrays that are never in use at once share memory, so that the caches have less to hold.
        bands, shared = zeros(GROUP * count, width), zeros(count * max(6 * wide, GROUP * width))
        from_input, from_state = shared[: 6 * count * wide].reshape(2, count, -1)
        self.scratch = Scratch(
            bands=bands,
            grouped_bands=bands.reshape(count, -1),
            groups=zeros(count, wide),
            mixed=shared[: count * MIXERS * MIXED_CHANNELS].reshape(count, -1),
            from_input=from_input,
            from_state=from_state,
            hidden=shared[: bands.size].reshape(bands.shape),
            outputs=bands.ravel()[: len(bands) * OUTPUTS].reshape(-1, OUTPUTS),
        )

    def new_memory(self) -> Floats:
        return zeros(len(self.weights.mix), *self.scratch.groups.shape)


@kernel
def forward(weights: Layers, scratch: Scratch, features: Floats, memory: Floats, outputs: Floats) -> None:
    """One frame, from [feature, band] to the first few of [OUTPUTS, band]."""
    groups = scratch.groups
    dense_packed(features.T, weights.embed, scratch.bands, REPLACE, RELU)
    for group in range(len(groups)):
        for c in range(0, groups.shape[1], LANES):
            store(groups, (group, c), load(weights.position, (group, c)))
    dense_packed(scratch.grouped_bands, weights.gather, groups, ADD, RELU)
    for block in range(len(memory)):
        for mixer in range(MIXERS):
            channels = slice(mixer * MIXED_CHANNELS, (mixer + 1) * MIXED_CHANNELS)
            dense(weights.mix[block, mixer], groups[:, channels], scratch.mixed[:, channels], REPLACE, RELU)
        dense_packed(scratch.mixed, weights.unmix[block], groups, ADD, LINEAR)
        _gru(weights.gru_input[block], weights.gru_state[block], scratch, memory[block])
    dense_packed(groups, weights.scatter, scratch.grouped_bands, ADD, RELU)
    dense_packed(scratch.bands, weights.hidden, scratch.hidden, REPLACE, RELU)
    dense_packed(scratch.hidden, weights.output, scratch.outputs, REPLACE, LINEAR)
    for row in range(len(outputs)):
        for band in range(outputs.shape[1]):
            outputs[row, band] = scratch.outputs.flat[band * OUTPUTS + row]


@inlined
def _gru(inputs: Packed, state_weights: Packed, scratch: Scratch, memory: Floats) -> None:
    """Steps every group's GRU, and adds its new state to the group."""
    groups, from_input, from_state = scratch.groups, scratch.from_input, scratch.from_state
    wide = groups.shape[1]
    dense_packed(groups, inputs, from_input, REPLACE, LINEAR)
    dense_packed(memory, state_weights, from_state, REPLACE, LINEAR)
    # Two passes, because one would be a single long chain of divisions for the processor to wait on.
    for row in range(len(groups)):
        for c in range(0, 2 * wide, LANES):
            store(from_input, (row, c), sigmoid(load(from_input, (row, c)) + load(from_state, (row, c))))
    for row in range(len(groups)):
        for c in range(0, wide, LANES):
            reset, keep = load(from_input, (row, c)), load(from_input, (row, wide + c))
            new = tanh(load(from_input, (row, 2 * wide + c)) + reset * load(from_state, (row, 2 * wide + c)))
            state = new + keep * (load(memory, (row, c)) - new)
            store(memory, (row, c), state)
            store(groups, (row, c), load(groups, (row, c)) + state)
