"""What tells residual echo from talk: the powers of the residual's possible causes, against the output's, in bands."""

import math
from typing import Annotated

import numpy as np

from steadybeam.constants import BINS, HOP_S
from steadybeam.echo.error import Error
from steadybeam.echo.kalman import Kalman
from steadybeam.echo.layout import PAD, PARTITIONS, TINY
from steadybeam.echo.noise import Noise, track_noise
from steadybeam.echo.path import Path
from steadybeam.echo.path_change import PathChange
from steadybeam.echo.reference import Reference
from steadybeam.echo.settings import SETTINGS, power_ratio, room_decay
from steadybeam.kernels.compiled import Floats, inlined, kernel
from steadybeam.kernels.simd import (
    LANES,
    Vector,
    clip,
    exp,
    load,
    log,
    norm,
    pair_means,
    splat,
    sqrt,
    store,
    total,
)
from steadybeam.kernels.structs import Struct

BAND_OF_BIN = np.r_[np.arange(64) // 2, 32 + np.arange(64) // 4, 48 + np.arange(128) // 8]
"""Two bins to a band under 2 kHz, where that resolves pitch, four up to 4 kHz, and eight above."""
BANDS = 64
NAMES = (
    "estimate",
    "misadjustment",
    "tail",
    "distortion",
    "spread distortion",
    "usual leak",
    "usual distortion",
    "least leak",
    "least distortion",
    "noise",
    "smoothed output",
    "previous output",
    "mean estimate",
    "mean output",
    "heard",
    "in phase",
    "off axis",
    "frequency",
    "gain motion",
    "clipped",
    "correlation",
    "coherence",
    "subtracting",
    "constant",
)
VERSION = 1
"""Raise it when a feature changes its meaning, so that older weights are refused."""
_POWERS = 8
_OUTPUT, _ESTIMATE, _MISADJUSTMENT, _LEAVING, _DISTORTION, _HEARD, _INNOVATION, _ON_AXIS = range(_POWERS)
_TAIL_RETENTION, _SPREAD_RETENTION = room_decay(SETTINGS.tail_rt60_s), room_decay(SETTINGS.spread_rt60_s)
_RATTLE = power_ratio(SETTINGS.rattle_db)
_LEAK_STEP = math.log(power_ratio(SETTINGS.leak_learning_db_s * HOP_S))
_AUDIBLE = power_ratio(20)
"""Over the noise: a cause says nothing about its leak until it is this loud."""
_LOW_ODDS = 0.06
_FREQUENCIES = np.linspace(-1, 1, BANDS, dtype=np.float32)


class Features(Struct):
    by_bin: Annotated[Floats, _POWERS, BINS]
    powers: Annotated[Floats, _POWERS, BANDS]
    tail: Annotated[Floats, BANDS]
    """Echo that comes later than the filter reaches."""
    spread: Annotated[Floats, BANDS]
    """The distortion, as a room would draw it out."""
    previous: Annotated[Floats, BANDS]
    noise: Noise
    """Of the output."""
    total_noise: float
    leaks: Annotated[Floats, 4, BANDS]
    """Running quantiles of the output's logarithm, over the estimate's and over the distortion's."""
    rows: Annotated[Floats, len(NAMES), BANDS]


def prepare(features: Features) -> None:
    features.leaks[:] = math.log(power_ratio(SETTINGS.first_leak_db))
    features.noise.least[:] = np.inf


@kernel
def gather(
    features: Features, output_power: Floats, error: Error, kalman: Kalman, path: Path, reference: Reference
) -> None:
    """Takes this frame's powers."""
    by_bin = features.by_bin
    for k in range(0, BINS, LANES):
        leaving, direct = splat(0), load(path.power, (0, 0, k))
        for channel in range(reference.channels):
            last = (channel, PARTITIONS - 1, k)
            leaving += load(path.power, last) * norm(load(reference.frames, last))
        store(by_bin, (_OUTPUT, k), load(output_power, (k,)))
        store(by_bin, (_ESTIMATE, k), load(error.estimate_power, (k,)))
        store(by_bin, (_MISADJUSTMENT, k), load(kalman.misadjustment, (k,)) + load(error.pending_power, (k,)))
        store(by_bin, (_LEAVING, k), leaving)
        store(by_bin, (_DISTORTION, k), norm(load(reference.overdrive, (k,))) * direct)
        store(by_bin, (_HEARD, k), load(error.heard_power, (k,)))
        store(by_bin, (_INNOVATION, k), load(error.innovation_power, (PAD + k,)))
        # What the loudspeaker adds reaches the microphones in the proportions of the first partition.
        store(by_bin, (_ON_AXIS, k), norm(load(error.matched, (k,))) / (direct + TINY * TINY))
    for row in range(_POWERS):
        for band in range(0, 32, LANES):
            store(features.powers, (row, band), _means_of_2(by_bin, row, 2 * band) + TINY)
        for band in range(0, 16, LANES):
            store(features.powers, (row, 32 + band), _means_of_4(by_bin, row, 64 + 4 * band) + TINY)
            low, high = _means_of_4(by_bin, row, 128 + 8 * band), _means_of_4(by_bin, row, 128 + 8 * band + 4 * LANES)
            store(features.powers, (row, 48 + band), pair_means(low, high) + TINY)


@inlined
def _means_of_2(by_bin: Floats, row: int, k: int) -> Vector:
    return pair_means(load(by_bin, (row, k)), load(by_bin, (row, k + LANES)))


@inlined
def _means_of_4(by_bin: Floats, row: int, k: int) -> Vector:
    return pair_means(_means_of_2(by_bin, row, k), _means_of_2(by_bin, row, k + 2 * LANES))


@kernel
def describe(features: Features, change: PathChange, clipped: float, motion: float, subtracting: bool) -> None:
    """Fills in `rows`, given the share of the reference that is clipped and the mean square of the gain's slopes."""
    f, powers = features, features.powers
    estimates = outputs = splat(0)
    for band in range(0, BANDS, LANES):
        estimates += load(powers, (_ESTIMATE, band))
        outputs += load(powers, (_OUTPUT, band))
    mean_estimate, mean_output = splat(total(estimates) / BANDS), splat(total(outputs) / BANDS)
    for band in range(0, BANDS, LANES):
        output, estimate = load(powers, (_OUTPUT, band)), load(powers, (_ESTIMATE, band))
        distortion = load(powers, (_DISTORTION, band))
        tail = _TAIL_RETENTION * load(f.tail, (band,)) + load(powers, (_LEAVING, band))
        spread = _SPREAD_RETENTION * load(f.spread, (band,)) + distortion
        noise = track_noise(f.noise, band, output)
        levels = (
            estimate,
            load(powers, (_MISADJUSTMENT, band)),
            tail,
            distortion,
            spread,
            _quantile(f, 0, band, estimate, output, noise, 1.0),
            _quantile(f, 1, band, distortion + _RATTLE * mean_estimate, output, noise, 1.0),
            _quantile(f, 2, band, estimate, output, noise, _LOW_ODDS),
            _quantile(f, 3, band, distortion + _RATTLE * mean_estimate, output, noise, _LOW_ODDS),
            noise,
            load(f.noise.smoothed, (band,)),
            load(f.previous, (band,)),
            mean_estimate,
            mean_output,
            load(powers, (_HEARD, band)),
        )
        for row, level in enumerate(levels):
            store(f.rows, (row, band), 0.25 * clip(log(level / output), -12, 12))
        off_axis = 1 - load(powers, (_ON_AXIS, band)) / load(powers, (_INNOVATION, band))
        in_phase = 0.5 * (load(powers, (_HEARD, band)) - estimate - output) / (sqrt(estimate) * sqrt(output))
        others = (
            clip(in_phase, -1, 1),
            0.3 * log(clip(off_axis, 0.003, 1)),
            load(_FREQUENCIES, (band,)),
            splat(0.2 * math.log(1e-3 + 1e3 * motion)),
            splat(math.sqrt(clipped)),
            splat(4 * change.correlation),
            splat(math.sqrt(4 * change.coherence)),
            splat(subtracting),
            splat(1),
        )
        for row, value in enumerate(others):
            store(f.rows, (len(levels) + row, band), value)
        store(f.tail, (band,), tail)
        store(f.spread, (band,), spread)
        store(f.previous, (band,), output)
    f.total_noise = 0
    for k in range(BINS):
        f.total_noise += f.noise.least[BAND_OF_BIN[k]]


@inlined
def _quantile(
    features: Features, row: int, band: int, cause: Vector, output: Vector, noise: Vector, odds: float
) -> Vector:
    """The output that goes with this much of a cause, at the quantile with these odds. Talk hardly moves a low one."""
    leak = load(features.leaks, (row, band))
    step = clip(log(output / cause) - leak, -1 / math.sqrt(odds), math.sqrt(odds)) * cause / (cause + _AUDIBLE * noise)
    store(features.leaks, (row, band), leak + _LEAK_STEP * step)
    return cause * exp(leak)
