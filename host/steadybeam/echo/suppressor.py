"""A statistical residual-echo suppressor, after Lee and Kim (IEEE Signal Processing Letters 14(10), 2007).

Noise, residual echo and speech are independent complex Gaussians in each bin. Likelihood ratios test for speech and for
echo, and the gain is the Wiener gain under each hypothesis, weighted by its probability.
"""

import math
from typing import Annotated

import numpy as np

from steadybeam.constants import BIN_HZ, BINS
from steadybeam.echo.layout import TINY
from steadybeam.echo.noise import Noise, track_noise
from steadybeam.echo.settings import SETTINGS, power_ratio, smoothing
from steadybeam.kernels.compiled import Floats, inlined, kernel
from steadybeam.kernels.records import blank
from steadybeam.kernels.simd import LANES, Vector, clip, load, log, maximum, minimum, norm, splat, store, total
from steadybeam.kernels.structs import Struct, fields, layout
from steadybeam.spectral.frames import Frames

_SPEECH_BINS = round(SETTINGS.speech_band_hz / BIN_HZ)
_SPEECH_SMOOTHING = smoothing(SETTINGS.speech_memory_s)
_MARGIN, _LEAK = power_ratio(SETTINGS.residual_margin_db), power_ratio(SETTINGS.echo_margin_db)
_DEPTH = power_ratio(SETTINGS.suppression_db)
_MINIMUM_BIAS = 1.6
"""A smoothed power's mean over its minimum."""
_EVIDENCE, _STEEPNESS = 0.35, 8
"""The mean log likelihood ratio at which speech is as likely as not, and its weight. Noise alone reaches about 0.2."""
_STARTING, _GOING_ON = 0.02, 0.99
"""The probability of speech in a frame, after one without it and one with it."""


class _State(Struct):
    power: Annotated[Floats, BINS]
    minimum: Noise
    noise: Annotated[Floats, BINS]
    speech: Annotated[Floats, BINS]
    """Its variance, before this frame is filtered,"""
    clean: Annotated[Floats, BINS]
    """and its power after."""
    feared: Annotated[Floats, BINS]
    """The residual with its margins."""
    presence: float


class ResidualSuppressor:
    """Turns down what is left of the echo behind the linear canceller."""

    def __init__(self) -> None:
        self._state = blank(layout(_State))
        state = fields(self._state, _State)
        state.minimum.least[:], state.minimum.smoothed[:] = 1 / _MINIMUM_BIAS, 1

    def process(self, frames: Frames) -> tuple[Floats, Floats]:
        """The gain [frame, bin], and the mean log likelihood ratio [frame] of residual echo against noise alone.

        The ratio is positive where the loudspeaker explains the frame, and 0 for any talker. Without playback it
        is exactly 0, and the gain exactly 1.
        """
        count = len(frames.spectra)
        gain, ratio = np.ones((count, BINS), np.float32), np.zeros(count, np.float32)
        _suppress(self._state, frames.spectra, frames.echo_power, frames.residual_power, gain, ratio)
        return gain, ratio


@kernel
def _suppress(state: np.ndarray, spectra: Floats, echo: Floats, residual: Floats, gain: Floats, ratio: Floats) -> None:
    s = state[0]
    for frame in range(len(spectra)):
        _measure(s, spectra[frame], echo[frame], residual[frame])
        ratio[frame] = _test(s, residual[frame])
        subtracted = splat(0)
        for k in range(0, BINS, LANES):
            subtracted += load(echo, (frame, k))
        if total(subtracted) > 0:
            _weigh(s, residual[frame], gain[frame])


@kernel
def _measure(s: _State, spectra: Floats, echo: Floats, residual: Floats) -> None:
    """Estimates the noise by its minimum, and the speech by Ephraim and Malah's decision-directed rule."""
    for k in range(0, BINS, LANES):
        power = splat(TINY)
        for mic in range(len(spectra)):
            power += norm(load(spectra, (mic, k)))
        power /= len(spectra)
        noise = _MINIMUM_BIAS * track_noise(s.minimum, k, power)
        feared = _MARGIN * load(residual, (k,)) + _LEAK * load(echo, (k,))
        store(s.feared, (k,), feared)
        other = noise + feared
        speech = (1 - _SPEECH_SMOOTHING) * load(s.clean, (k,)) + _SPEECH_SMOOTHING * maximum(power - other, TINY)
        store(s.power, (k,), power)
        store(s.noise, (k,), noise)
        store(s.speech, (k,), speech)
        wiener = speech / (speech + other)
        store(s.clean, (k,), wiener * wiener * power + TINY)


@kernel
def _test(s: _State, residual: Floats) -> float:
    """Updates the probability of speech, and gives the mean log likelihood ratio of echo."""
    for_speech = for_echo = splat(0)
    for k in range(0, _SPEECH_BINS, LANES):
        without = load(s.noise, (k,)) + load(s.feared, (k,))
        for_speech += clip(_log_ratio(load(s.power, (k,)), load(s.speech, (k,)), without), -1, 8)
    prior = _STARTING + (_GOING_ON - _STARTING) * s.presence
    odds = prior / (1 - prior) * math.exp(_STEEPNESS * (total(for_speech) / _SPEECH_BINS - _EVIDENCE))
    s.presence = odds / (1 + odds)
    for k in range(0, _SPEECH_BINS, LANES):
        power, noise = load(s.power, (k,)), load(s.noise, (k,))
        # The prediction errs on the loud side, which is no evidence against echo.
        echo = minimum(load(residual, (k,)), maximum(power - noise, 0))
        for_echo += minimum(_log_ratio(power, echo, noise), 10)
    return (1 - s.presence) * total(for_echo) / _SPEECH_BINS


@inlined
def _log_ratio(power: Vector, source: Vector, without: Vector) -> Vector:
    """Of a bin's likelihoods with and without a source of this variance."""
    return power / without * source / (source + without) - log(1 + source / without)


@kernel
def _weigh(s: _State, residual: Floats, gain: Floats) -> None:
    for k in range(0, BINS, LANES):
        noise = load(s.noise, (k,))
        wanted = noise + load(s.speech, (k,))
        talking, silent = wanted / (wanted + load(residual, (k,))), noise / (noise + _DEPTH * load(s.feared, (k,)))
        store(gain, (k,), s.presence * talking + (1 - s.presence) * silent)
