"""Follows a gain that changes between the reference and the loudspeaker: a limiter, a compressor or a volume control.

No law is assumed for it. The gain is a chain of straight lines, whose newest slopes are fitted to what one microphone
has just heard, before the echo is subtracted. Bins count by the inverse of their error, so a talker hardly moves the
fit, and slopes have a heavy-tailed prior, since a limiter attacks suddenly. While the gain is still, none of this runs.
"""

from typing import Annotated

import numpy as np

from steadybeam.constants import BINS, HOP, RATE, WINDOW
from steadybeam.echo.layout import CHANNELS, LEAD, PAD, PADDED, ROW, SPAN, TINY, slide, with_neighbours
from steadybeam.echo.loudspeaker import Loudspeaker
from steadybeam.echo.microphones import Microphones
from steadybeam.echo.path import TILES, Path, filtered
from steadybeam.echo.reference import Reference, mid_or_side
from steadybeam.echo.settings import SETTINGS, hops, power_ratio, smoothing
from steadybeam.kernels.compiled import Floats, inlined, kernel
from steadybeam.kernels.fft import read_spectrum, to_bins, to_samples
from steadybeam.kernels.records import Record
from steadybeam.kernels.simd import LANES, clip, conj, join, load, maximum, norm, real, splat, store, total
from steadybeam.kernels.structs import Doubles, Struct

_STEP = round(SETTINGS.gain_step_s * RATE)
_NEW = HOP // _STEP
_SLOPES = (WINDOW - LEAD) // _STEP
"""Those of the newest hop, and before them those that are fitted once more."""
_TIMES = np.arange(WINDOW + LEAD)
"""Of the microphones' frame, and past it what is still on its way to them."""
_RAMPS = np.clip((_TIMES - LEAD) / _STEP - np.arange(_SLOPES)[:, None], 0, 1).astype(np.float32)
_FADE = 16
_WINDOW = (np.sin(np.pi / 2 * np.clip(np.minimum(_TIMES / HOP, (WINDOW - _TIMES) / _FADE), 0, 1)) ** 2).astype(
    np.float32
)
"""It ends abruptly, since the gain is needed up to the newest sample."""
_LAST_SHARE = 0.3
"""Of the hop before, in a bin's noise."""
MOST_FITS, _PASSES = 3, 3
"""Gauss-Newton steps in a hop, and reweightings in each."""
_DEGREES = 2.0
"""Of freedom, of the slopes' Student distribution."""
_FIRST_PASS_VARIANCE = 10.0
"""Over the usual one: reweighting shrinks a slope's variance readily, but is slow to grow it."""
_LEAST_VARIANCE, _MOST_VARIANCE = (sd**2 for sd in SETTINGS.gain_change_sd)
_VARIANCE_SMOOTHING = smoothing(SETTINGS.gain_change_memory_s)
_MEAN_SMOOTHING = smoothing(SETTINGS.gain_mean_memory_s)
_MOST_GAIN = power_ratio(SETTINGS.gain_range_db / 2)
_LEAST_FACTOR = 0.1
"""One fit takes the gain down by no more."""
_LEAST_CHANGE, _LARGE_CHANGE = SETTINGS.least_gain_error, SETTINGS.large_gain_error
_HOLD_HOPS = hops(SETTINGS.gain_hold_s)
_HELP = power_ratio(SETTINGS.gain_help_db)
_HANDOVER, _HANDOVER_HOPS, _HANDOVER_FROM = 1.01, 8, 1.2
"""A mean gain beyond the last goes to the echo path in steps too small for its tail to show."""


class Limiter(Struct):
    gain: Annotated[Floats, SPAN]
    """Of the loudspeaker's samples."""
    hops_left: int
    """For which it is followed."""
    variance: float
    """Of a usual slope."""
    slopes: Annotated[Doubles, _SLOPES]
    """The gain's change along each line, as a share of itself,"""
    steps: Annotated[Doubles, _SLOPES]
    """and what this hop adds to that."""
    variances: Annotated[Doubles, _SLOPES]
    equations: Annotated[Doubles, _SLOPES, _SLOPES + 1]
    spectra: Annotated[Floats, CHANNELS * _SLOPES, 2, ROW]
    responses: Annotated[Floats, _SLOPES, 2, BINS]
    """What each slope adds to the echo."""
    error: Annotated[Floats, 2, ROW]
    """Before the fit."""
    left_power: Annotated[Floats, PADDED]
    """Of the error after it,"""
    last_power: Annotated[Floats, BINS]
    """and in the hop before."""
    weights: Annotated[Floats, BINS]
    motion: float
    """The mean square of the slopes."""
    mean_gain: float
    hops: int


def prepare(limiter: Limiter) -> None:
    limiter.gain[:] = limiter.mean_gain = 1


@inlined
def reset(limiter: Limiter) -> None:
    for n in range(0, SPAN, LANES):
        store(limiter.gain, (n,), splat(1))
    limiter.hops_left, limiter.motion, limiter.mean_gain = 0, 0.0, 1.0


@inlined
def advance(limiter: Limiter) -> None:
    """Holds the gain through a new hop."""
    slide(limiter.gain)
    for n in range(SPAN - HOP, SPAN, LANES):
        store(limiter.gain, (n,), splat(limiter.gain[SPAN - HOP - 1]))
    for i in range(_SLOPES):
        limiter.slopes[i] = limiter.slopes[i + _NEW] if i + _NEW < _SLOPES else 0.0
    limiter.motion = 0


@inlined
def wake(limiter: Limiter, gain_error: float) -> None:
    """A frame has shown the gain to be wrong by this share."""
    variance = min(gain_error**2 / _SLOPES, _MOST_VARIANCE)
    limiter.variance = max(limiter.variance, variance) if limiter.hops_left else variance
    limiter.hops_left = _HOLD_HOPS


@kernel
def observe(
    limiter: Limiter,
    speaker: Loudspeaker,
    reference: Reference,
    path: Path,
    mics: Microphones,
    mic: int,
    lead: int,
    batch: Record,
) -> None:
    """Takes one microphone's error at the gain so far, and each slope's response through the first partition."""
    for tile in range(TILES):
        for age in range(2):
            store(batch.spectra, (1 - age, tile * LANES), filtered(path, reference, mic, tile, age))
    to_samples(batch, len(limiter.error))
    for n in range(0, WINDOW, LANES):
        left = load(mics.samples, (mic, n)) - load(batch.samples, (n // HOP, HOP + n % HOP))
        store(batch.samples, (0, n), left * load(_WINDOW, (n,)))
    channels = reference.channels
    for side in range(channels):
        for n in range(0, WINDOW, LANES):
            played = mid_or_side(speaker.by_gain, channels, side, HOP + n) * load(_WINDOW, (lead + n,))
            for i in range(_SLOPES):
                store(batch.samples, (1 + side * _SLOPES + i, n), played * load(_RAMPS, (i, lead + n)))
    to_bins(batch, 1 + channels * _SLOPES)
    read_spectrum(batch, 0, limiter.error)
    for row in range(channels * _SLOPES):
        read_spectrum(batch, 1 + row, limiter.spectra[row])
    for i in range(_SLOPES):
        for k in range(0, BINS, LANES):
            response = join(0, 0)
            for side in range(channels):
                response += load(path.weights, (side, mic, k // LANES, 0, 0)) * load(
                    limiter.spectra, (side * _SLOPES + i, k)
                )
            store(limiter.responses, (i, k), response)


@kernel
def fit(limiter: Limiter, lead: int) -> bool:
    """Corrects the gain of the two newest hops, by iteratively reweighted least squares.

    True if by so much that the distortion has changed, and the fit is worth repeating.
    """
    for i in range(_SLOPES):
        limiter.steps[i], limiter.variances[i] = 0, _FIRST_PASS_VARIANCE * limiter.variance
    before = after = _leave(limiter)
    for _ in range(_PASSES):
        _gather(limiter)
        _solve(limiter)
        after = _leave(limiter)
    change = 0.0
    for i in range(_SLOPES):
        limiter.slopes[i] += limiter.steps[i]
        change += limiter.steps[i]
    helped = before > _HELP * after
    if helped and abs(change) > _LEAST_CHANGE:
        limiter.hops_left = _HOLD_HOPS
    for n in range(0, WINDOW, LANES):
        factor = splat(1)
        for i in range(_SLOPES):
            factor += limiter.steps[i] * load(_RAMPS, (i, lead + n))
        gain = load(limiter.gain, (HOP + n,)) * maximum(factor, _LEAST_FACTOR)
        store(limiter.gain, (HOP + n,), clip(gain, 1 / _MOST_GAIN, _MOST_GAIN))
    return abs(change) > _LARGE_CHANGE and helped


@kernel
def settle(limiter: Limiter) -> None:
    """Ends the hop's fits, and learns from them how much the gain usually changes."""
    for k in range(0, BINS, LANES):
        store(limiter.last_power, (k,), with_neighbours(limiter.left_power, k))
    limiter.hops_left -= 1
    surprise = 0.0
    for i in range(_SLOPES):
        limiter.motion += limiter.slopes[i] ** 2 / _SLOPES
        surprise += (limiter.slopes[i] ** 2 + limiter.equations[i, i]) / limiter.variances[i] / _SLOPES
    limiter.variance *= 1 + _VARIANCE_SMOOTHING * (surprise - 1)
    limiter.variance = min(max(limiter.variance, _LEAST_VARIANCE), _MOST_VARIANCE)


@inlined
def _leave(limiter: Limiter) -> float:
    """Works out the error that the steps leave, and gives its energy."""
    energy = splat(0)
    for k in range(0, BINS, LANES):
        left = load(limiter.error, (k,))
        for i in range(_SLOPES):
            left -= limiter.steps[i] * load(limiter.responses, (i, k))
        store(limiter.left_power, (PAD + k,), norm(left) + TINY)
        energy += norm(left)
    return total(energy)


@inlined
def _gather(limiter: Limiter) -> None:
    """The normal equations, with the prior."""
    for k in range(0, BINS, LANES):
        noise = with_neighbours(limiter.left_power, k)
        store(limiter.weights, (k,), 1 / (noise + _LAST_SHARE * (load(limiter.last_power, (k,)) - noise)))
    for i in range(_SLOPES):
        for j in range(i, _SLOPES + 1):
            other = limiter.responses[j] if j < _SLOPES else limiter.error[:]
            overlap = splat(0)
            for k in range(0, BINS, LANES):
                overlap += real(load(limiter.responses, (i, k)) * conj(load(other, (k,)))) * load(limiter.weights, (k,))
            limiter.equations[i, j] = total(overlap)
            if j < _SLOPES:
                limiter.equations[j, i] = total(overlap)
        # The share is more than the sums' rounding, which could make a pivot of nothing.
        limiter.equations[i, i] += 1e-5 * limiter.equations[i, i] + 1 / limiter.variances[i]
        limiter.equations[i, _SLOPES] -= limiter.slopes[i] / limiter.variances[i]


@inlined
def _solve(limiter: Limiter) -> None:
    """Gauss-Jordan elimination in place leaves the steps and their covariance, and those the slopes' next variances."""
    rows = limiter.equations
    for i in range(_SLOPES):
        pivot, rows[i, i] = 1 / rows[i, i], 1
        for b in range(_SLOPES + 1):
            rows[i, b] *= pivot
        for a in range(_SLOPES):
            if a != i:
                share, rows[a, i] = rows[a, i], 0
                for b in range(_SLOPES + 1):
                    rows[a, b] -= share * rows[i, b]
    for i in range(_SLOPES):
        limiter.steps[i] = rows[i, _SLOPES]
        square = (limiter.slopes[i] + limiter.steps[i]) ** 2 + rows[i, i]
        limiter.variances[i] = (_DEGREES * limiter.variance + square) / (_DEGREES + 1)


@inlined
def hand_over(limiter: Limiter) -> float:
    """Keeps the gain about 1. Gives the factor that the echo path must take over."""
    limiter.mean_gain += _MEAN_SMOOTHING * (limiter.gain[HOP] - limiter.mean_gain)
    limiter.hops += 1
    if limiter.hops % _HANDOVER_HOPS or 1 / _HANDOVER_FROM < limiter.mean_gain < _HANDOVER_FROM:
        return 1.0
    factor = _HANDOVER if limiter.mean_gain > 1 else 1 / _HANDOVER
    for n in range(0, SPAN, LANES):
        store(limiter.gain, (n,), load(limiter.gain, (n,)) / factor)
    return factor
