"""Inputs that need no direction. All are ratios, so the input's level does not matter, and all are of order one."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadybeam.constants import BINS, HOP_S
from steadybeam.kernels.compiled import Floats, inlined, kernel, zeros
from steadybeam.kernels.simd import (
    LANES,
    Vector,
    clip,
    conj,
    imag,
    join,
    load,
    log,
    minimum,
    norm,
    real,
    splat,
    sqrt,
    store,
    total,
)
from steadybeam.network.bands import BANDS, pool
from steadybeam.spatial.whitening import diffuse_factor, entry

VERSION = 1
"""Of both networks' inputs. Raise it when one changes its meaning, so that older weights are refused."""


class Levels(NamedTuple):
    """A bin's power, as logarithms of ratios. Both networks are given these."""

    over_last_frames: Vector
    over_last_seconds: Vector
    over_noise: Vector
    residual_echo: Vector
    removed_echo: Vector
    over_whole_spectrum: Vector


class Coherences(NamedTuple):
    """A plane wave looks alike in neighbouring bins and frames; reverberation does not."""

    with_last_frame_real: Vector
    with_last_frame_imaginary: Vector
    with_next_bin_real: Vector
    with_next_bin_imaginary: Vector
    unlike_last_frame: Vector
    unlike_next_bin: Vector
    unlike_second_bin: Vector
    whitening_gain: Vector
    fewness_of_microphones: Vector


NAMES = Levels._fields + Coherences._fields
LEVELS, FEATURES = len(Levels._fields), len(NAMES)
_OVER_NOISE = NAMES.index("over_noise")
TINY = 1e-17
"""A power far below 24-bit rounding. It keeps digital silence from dividing by zero or going denormal."""

_FAST = HOP_S / 0.05
_SLOW = HOP_S / 2.0
_NOISE_RISE = 10 ** (0.5 * HOP_S)  # 5 dB a second.
_ALTERNATING = np.resize(np.array([1, -1], np.float32), LANES)


class Features(NamedTuple):
    factor: Floats
    whitened: Floats
    """The frame with the diffuse field made white, and zeros after the last bin."""
    previous: Floats
    power: Floats
    """[bin]: the mean over the microphones."""
    fast: Floats
    slow: Floats
    noise: Floats
    """Its running means, and its steady minimum."""
    seen: NDArray[np.int64]
    by_bin: Floats
    by_band: Floats
    """[FEATURES, band]: the result."""


def new_features(mics: NDArray[np.float64]) -> Features:
    whitened, previous = (zeros(len(mics), 2, BINS + LANES) for _ in range(2))
    power, fast, slow, noise = zeros(4, BINS)
    rows = zeros(FEATURES, BINS), zeros(FEATURES, BANDS)
    return Features(diffuse_factor(mics), whitened, previous, power, fast, slow, noise, np.zeros(1, np.int64), *rows)


@inlined
def log_ratio(power: Vector, reference: Vector) -> Vector:
    """One unit is 13 dB."""
    return clip(log(power / reference) * (1 / 3), -4, 4)


@inlined
def noise_share(features: Floats, band: int) -> float:
    """The steady noise's part in a band's power, read back from its feature."""
    return math.exp(-3 * (features[_OVER_NOISE, band] + 1))


@inlined
def store_rows(rows: Floats, first: int, k: int, values: tuple[Vector, ...]) -> None:
    for index, value in enumerate(values):
        store(rows, (first + index, k), value)


@inlined
def one_hop_later(z: Vector) -> Vector:
    """What a tone at each bin's centre turns into over half a window."""
    return z * load(_ALTERNATING, (0,))


@kernel
def take_frame(features: Features, spectrum: Floats) -> None:
    """Fills `whitened` and `power`."""
    _whiten(features.factor, spectrum, features.whitened, features.power)


@kernel
def describe(features: Features, echo: Floats, residual: Floats) -> None:
    """Fills `by_band` for the frame that was taken, given the powers of its removed and residual echo."""
    _levels(features, echo, residual)
    _coherences(features, features.whitened)
    pool(features.by_bin, features.by_band)


@inlined
def _whiten(factor: Floats, spectrum: Floats, whitened: Floats, mean_power: Floats) -> None:
    for block in range(len(factor)):
        k = block * LANES
        power = splat(0)
        for row in range(len(spectrum)):
            x = load(spectrum, (row, k))
            power += norm(x)
            for column in range(row):
                x += load(factor, (block, entry(row, column), 0)) * load(whitened, (column, k))
            store(whitened, (row, k), x * load(factor, (block, entry(row, row), 0)))
        store(mean_power, (k,), power / len(spectrum) + TINY)


@inlined
def _levels(features: Features, echo: Floats, residual: Floats) -> None:
    features.seen[0] += 1
    fast_step, slow_step = max(_FAST, 1 / features.seen[0]), max(_SLOW, 1 / features.seen[0])
    overall = splat(0)
    for k in range(0, BINS, LANES):
        slow = load(features.slow, (k,))
        slow += (load(features.power, (k,)) - slow) * slow_step
        store(features.slow, (k,), slow)
        overall += slow
    mean = splat(total(overall) / BINS)
    for k in range(0, BINS, LANES):
        power, before, slow = load(features.power, (k,)), load(features.fast, (k,)) + TINY, load(features.slow, (k,))
        fast = before + (power - before) * fast_step
        # The share of `slow` lifts the noise at once after digital silence.
        noise = minimum(load(features.noise, (k,)) * _NOISE_RISE + slow * (slow_step * slow_step * 0.1), fast)
        store(features.fast, (k,), fast)
        store(features.noise, (k,), noise)
        levels = Levels(
            over_last_frames=log_ratio(power, before),
            over_last_seconds=log_ratio(power, slow),
            over_noise=log_ratio(power, noise) - 1,
            residual_echo=log_ratio(load(residual, (k,)) * 100 + power, power),
            removed_echo=log_ratio(load(echo, (k,)) * 10 + power, power),
            over_whole_spectrum=log_ratio(power * 10, mean),
        )
        store_rows(features.by_bin, 0, k, levels)


@inlined
def _coherences(features: Features, x: Floats) -> None:
    mics = len(x)
    for k in range(0, BINS, LANES):
        own = past = above = further = splat(TINY)
        with_past = with_above = with_further = join(0, 0)
        for mic in range(mics):
            here, before = load(x, (mic, k)), one_hop_later(load(features.previous, (mic, k)))
            first, second = load(x, (mic, k + 1)), load(x, (mic, k + 2))
            store(features.previous, (mic, k), here)
            own, past = own + norm(here), past + norm(before)
            above, further = above + norm(first), further + norm(second)
            with_past += before * conj(here)
            with_above += first * conj(here)
            with_further += second * conj(here)
        size = sqrt(own)
        with_past, with_above = with_past / (size * sqrt(past)), with_above / (size * sqrt(above))
        coherences = Coherences(
            with_last_frame_real=real(with_past),
            with_last_frame_imaginary=imag(with_past),
            with_next_bin_real=real(with_above),
            with_next_bin_imaginary=imag(with_above),
            unlike_last_frame=log_ratio(1.01 - norm(with_past), splat(0.3)),
            unlike_next_bin=log_ratio(1.01 - norm(with_above), splat(0.3)),
            unlike_second_bin=log_ratio(1.01 - norm(with_further / (size * sqrt(further))), splat(0.3)),
            whitening_gain=log_ratio(own, load(features.power, (k,)) * mics) * 3,
            fewness_of_microphones=splat(4 / mics - 1),
        )
        store_rows(features.by_bin, LEVELS, k, coherences)
