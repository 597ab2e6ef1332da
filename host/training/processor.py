"""The two steps that take PyTorch longest on a processor, as kernels with their gradients worked out."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from steadybeam.constants import BINS
from steadybeam.kernels.compiled import Floats, kernel, zeros
from steadybeam.kernels.dense import ADD, LINEAR, REPLACE, dense
from steadybeam.kernels.simd import LANES, conj, imag, load, real, sigmoid, store, tanh
from steadybeam.network.bands import BANDS, coarsen, pool
from steadybeam.network.features import store_rows
from steadybeam.separation.beams import CANDIDATES
from steadybeam.separation.refiner import GAINS, gate, mix_candidates, spread_gains

_RESET, _KEEP, _NEW, _RECALLED, _BEFORE = range(5)
"""What a GRU's state is differentiated by: the gates' inputs, the state's part of the last, and the state before."""


def _call(function: Callable[..., None], *given: Tensor | Floats) -> None:
    function(*(torch.as_tensor(each).detach().contiguous().numpy() for each in given))


class Recurrence(torch.autograd.Function):
    """The inputs' part of a GRU's gates, [frame, sequence, 3 * wide], to its states. `weights` are [3 * wide, wide]."""

    @staticmethod
    def forward(context: Any, given: Tensor, weights: Tensor) -> Tensor:
        (frames, sequences, _), wide = given.shape, weights.shape[1]
        states, slopes = torch.zeros(frames + 1, sequences, wide), torch.empty(frames, sequences, _BEFORE + 1, wide)
        _call(_recur, given, weights.T, states, slopes, zeros(sequences, 3 * wide))
        context.save_for_backward(weights, states, slopes)
        return states[1:]

    @staticmethod
    def backward(context: Any, d_states: Tensor) -> tuple[Tensor, Tensor]:
        weights, states, slopes = context.saved_tensors
        d_given, d_from_state = torch.empty(2, *d_states.shape[:2], len(weights))
        _call(_recur_back, slopes, weights, d_states, d_given, d_from_state, zeros(*d_states.shape[1:]))
        return d_given, d_from_state.flatten(0, 1).T @ states[:-1].flatten(0, 1)


@kernel
def _recur(given: Floats, weights: Floats, states: Floats, slopes: Floats, from_state: Floats) -> None:
    wide = states.shape[2]
    for frame, from_input in enumerate(given):
        dense(states[frame], weights, from_state, REPLACE, LINEAR)
        for row in range(len(from_state)):
            for c in range(0, wide, LANES):
                reset = sigmoid(load(from_input, (row, c)) + load(from_state, (row, c)))
                keep = sigmoid(load(from_input, (row, wide + c)) + load(from_state, (row, wide + c)))
                recalled = reset * load(from_state, (row, 2 * wide + c))
                new = tanh(load(from_input, (row, 2 * wide + c)) + recalled)
                kept, by_new = keep * (load(states, (frame, row, c)) - new), (1 - keep) * (1 - new * new)
                store(states, (frame + 1, row, c), new + kept)
                by_gates = by_new * recalled * (1 - reset), kept * (1 - keep), by_new, by_new * reset, keep
                store_rows(slopes[frame, row], _RESET, c, by_gates)


@kernel
def _recur_back(
    slopes: Floats, weights: Floats, d_states: Floats, d_given: Floats, d_from_state: Floats, d_before: Floats
) -> None:
    wide = d_states.shape[2]
    for frame in range(len(slopes) - 1, -1, -1):
        for row, slope in enumerate(slopes[frame]):
            for c in range(0, wide, LANES):
                d_state = load(d_states, (frame, row, c)) + load(d_before, (row, c))
                for part, by_state in enumerate((_RESET, _KEEP, _RECALLED)):
                    store(d_given, (frame, row, part * wide + c), d_state * load(slope, (part, c)))
                    store(d_from_state, (frame, row, part * wide + c), d_state * load(slope, (by_state, c)))
                store(d_before, (row, c), d_state * load(slope, (_BEFORE, c)))
        dense(d_from_state[frame], weights, d_before, ADD, LINEAR)


class Mix(torch.autograd.Function):
    """The refiner's [frame, GAINS, coarse band] and the frames' candidates to [frame, real or imaginary, bin]."""

    @staticmethod
    def forward(context: Any, outputs: Tensor, candidates: Tensor, bins_in_band: Tensor) -> Tensor:
        speech, gates = torch.empty(len(outputs), 2, BINS), torch.empty(len(outputs), BINS)
        _call(_mix, outputs, candidates, speech, gates, zeros(BANDS), zeros(GAINS, BINS))
        context.save_for_backward(candidates, speech, gates, bins_in_band)
        return speech

    @staticmethod
    def backward(context: Any, d_speech: Tensor) -> tuple[Tensor, None, None]:
        candidates, speech, gates, bins_in_band = context.saved_tensors
        means = torch.empty(len(speech), GAINS, len(bins_in_band))
        _call(_mix_back, candidates, speech, gates, d_speech, means, zeros(GAINS, BANDS), zeros(GAINS, BINS))
        return means * bins_in_band, None, None


@kernel
def _mix(outputs: Floats, candidates: Floats, speech: Floats, gates: Floats, by_band: Floats, gains: Floats) -> None:
    for frame in range(len(outputs)):
        spread_gains(outputs[frame], by_band, gains)
        mix_candidates(gains, candidates[frame], speech[frame])
        for k in range(0, BINS, LANES):
            store(gates, (frame, k), gate(gains, k))


@kernel
def _mix_back(
    candidates: Floats, speech: Floats, gates: Floats, d_speech: Floats, means: Floats, by_band: Floats, d_gains: Floats
) -> None:
    for frame in range(len(speech)):
        for k in range(0, BINS, LANES):
            d_out, passed = load(d_speech, (frame, k)), load(gates, (frame, k))
            store(d_gains, (0, k), real(d_out * conj(load(speech, (frame, k)))) * (1 - passed))
            for index in range(CANDIDATES):
                d_weight = d_out * conj(load(candidates, (frame, index, k))) * passed
                store_rows(d_gains, 1 + 2 * index, k, (real(d_weight), imag(d_weight)))
        pool(d_gains, by_band)
        coarsen(by_band, means[frame])
