"""Turns down the residual echo in one microphone, which has no beam to do it.

While somebody talks, each bin keeps the power that is not echo. Only between turns is the gain any lower, and then
the noise goes down too, as far as the playback masked it in the room.
"""

from typing import Annotated

import numpy as np

from steadybeam.constants import BIN_HZ, BINS
from steadybeam.echo.layout import TINY
from steadybeam.echo.noise import Noise, track_noise
from steadybeam.echo.settings import SETTINGS, power_ratio, retention
from steadybeam.kernels.compiled import Floats, kernel
from steadybeam.kernels.records import blank
from steadybeam.kernels.simd import LANES, clip, load, log, maximum, norm, splat, sqrt, store, total
from steadybeam.kernels.structs import Struct, fields, layout
from steadybeam.spectral.frames import Frames

_SPEECH_BINS = round(SETTINGS.speech_band_hz / BIN_HZ)
_OVER_NOISE, _OVER_RESIDUAL = map(power_ratio, SETTINGS.talk_margins_db)
_MOST_EVIDENCE = 2.0
"""Of one bin, in nepers: a few loud ones are no voice."""
_NO_TALK, _TALK = SETTINGS.talk_evidence
_TALK_RETENTION, _ECHO_RETENTION = retention(SETTINGS.talk_release_s), retention(SETTINGS.masking_release_s)
_MASKING = power_ratio(SETTINGS.masking_db)
_NOISE_GAIN, _LEAST_SHARE = power_ratio(SETTINGS.masked_noise_db / 2), power_ratio(SETTINGS.least_near_share_db)


class _State(Struct):
    noise: Noise
    near_share: Annotated[Floats, BINS]
    echo: float
    """The recent peak of its power."""
    talk: float
    """The probability that somebody talks, or just did."""


class Postfilter:
    def __init__(self, least_gain: float = 0) -> None:
        self._least_gain = np.float32(least_gain)
        self._state = blank(layout(_State))
        state = fields(self._state, _State)
        state.noise.least[:] = state.noise.smoothed[:] = 1

    def process(self, frames: Frames) -> Floats:
        """The first microphone's [frame, real or imaginary, bin]. Without playback it is unchanged."""
        speech = frames.spectra[:, 0].copy()
        _filter(self._state, speech, frames.echo_power, frames.residual_power, self._least_gain)
        return speech


@kernel
def _filter(state: np.ndarray, speech: Floats, echo: Floats, residual: Floats, least_gain: np.float32) -> None:
    s = state[0]
    for frame in range(len(speech)):
        noise_gain = _measure(s, speech[frame], echo[frame], residual[frame])
        for k in range(0, BINS if s.echo > 0 else 0, LANES):
            share = load(s.near_share, (k,))
            gain = s.talk * sqrt(share) + (1 - s.talk) * noise_gain * share
            store(speech, (frame, k), load(speech, (frame, k)) * maximum(gain, least_gain))


@kernel
def _measure(s: _State, spectrum: Floats, echo: Floats, residual: Floats) -> float:
    """Gives the noise's gain between turns."""
    echoes = noises = evidence = splat(0)
    for k in range(0, BINS, LANES):
        power, left = norm(load(spectrum, (k,))) + TINY, load(residual, (k,))
        noise, share = track_noise(s.noise, k, power), maximum(1 - left / power, _LEAST_SHARE)
        store(s.near_share, (k,), share)
        echoes += load(echo, (k,)) + left
        noises += noise
        if k < _SPEECH_BINS:
            evidence += clip(log(share * power / (_OVER_NOISE * noise + _OVER_RESIDUAL * left)), 0, _MOST_EVIDENCE)
    talk = (total(evidence) / _SPEECH_BINS - _NO_TALK) / (_TALK - _NO_TALK)
    s.talk = min(max(talk, _TALK_RETENTION * s.talk, TINY), 1.0)
    fading = _ECHO_RETENTION * s.echo
    s.echo = max(total(echoes), fading if fading > total(noises) else 0.0)
    return 1 - (1 - _NOISE_GAIN) * s.echo / (s.echo + _MASKING * total(noises))
