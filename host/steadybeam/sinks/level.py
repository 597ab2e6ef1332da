"""The level of a live output."""

import math
from typing import Annotated, Literal

import numpy as np
from numpy.typing import NDArray

from steadybeam.constants import HOP, HOP_S, RATE
from steadybeam.errors import SteadybeamError
from steadybeam.kernels.compiled import Floats, inlined, kernel, zeros
from steadybeam.kernels.records import blank
from steadybeam.kernels.structs import Struct, fields, layout
from steadybeam.results import SPEAKING, TRACK_ROW, Result

Gain = float | Literal["auto"]
"""Decibels, or automatic."""

TARGET_DBFS = -17.0
"""Of the loudest hops. Speech then averages about -24 dBFS, where recognisers and wake-word models are trained."""
CEILING = 10 ** (-1 / 20)
_GAIN_RANGE_DB = (-20.0, 40.0)
_MEMORY_S = 1.5
"""Longer than the time between stressed syllables, so that the gain does not follow them."""
_RISE_S, _FALL_S = 0.4, 0.05
_HOLD_S, _ONE_MIC_HOLD_S = 0.4, 0.8
"""A shorter silence lies within an utterance. Without the tracker, weak syllables go unnoticed too."""
_CLOSING_DB_S = 100.0
_DETECTION_S = 0.25
"""Speech may have begun this long before the tracker says so."""
_ONSET_DB = 3.0
"""Above the loudest of the background."""
_SPEECH_RANGE_DB = 35.0
"""A weak consonant is this far below a stressed vowel."""
_MODULATION_DB = 7.0
"""Above the quietest recent hop. Steady noise stays below it. With one microphone, it is the only sign of speech."""
_COMB = 8
"""A difference over so many samples favours 1 kHz. It leaves out rumble, whose level swings as that of speech does."""
_DEPTH_PER_DB = 1.5
"""Gain for each decibel by which speech clears `_MODULATION_DB`. In heavy noise a word's start is often missed, and a
large gain that came late would chop it."""
_SILENCE_DBFS = -130.0
_MEMORY, _DETECTION = round(_MEMORY_S / HOP_S), int(_DETECTION_S / HOP_S)


class _AutoGain(Struct):
    """Holds speech at `TARGET_DBFS`. It learns from speech alone, and in pauses gives no more than 0 dB.

    The tracker needs a syllable to be sure of speech, so any sound that stands out from the background gets the gain
    too, until it has become the background.
    """

    speech_gain_db: float
    applied_db: float
    factor: float
    speech_s: float
    pause_s: float
    hops: int
    silent_hops: int
    """Since the last speech. The newest of them may yet turn out to be the start of a word."""
    background_hops: int
    level_db: Annotated[Floats, _MEMORY]
    """Rings, of hops."""
    band_db: Annotated[Floats, _MEMORY]
    speech_db: Annotated[Floats, _MEMORY]
    background_db: Annotated[Floats, _MEMORY]


class Level:
    """A fixed gain that clips, or an automatic one with a limiter. Neither delays the audio."""

    def __init__(self, gain_db: Gain) -> None:
        if gain_db != "auto" and (isinstance(gain_db, str) or not math.isfinite(gain_db)):
            raise SteadybeamError(f'the gain is {gain_db!r}; give decibels or "auto"')
        self._factor = 1 if isinstance(gain_db, str) else 10 ** (gain_db / 20)
        self._auto = blank(layout(_AutoGain)) if gain_db == "auto" else None
        if self._auto is not None:
            auto = fields(self._auto, _AutoGain)
            auto.factor, auto.pause_s = 1.0, math.inf
            auto.speech_db[:] = auto.background_db[:] = _SILENCE_DBFS
            _control(self._auto, zeros(0), np.empty(0, TRACK_ROW), False)  # Loads it before the audio waits for it.

    def apply(self, result: Result, mic_count: int) -> Floats:
        if self._auto is None:
            return result.audio if self._factor == 1 else result.audio * np.float32(self._factor)
        audio = result.audio.copy()
        _control(self._auto, audio, result.newest, mic_count > 1)
        return audio


@kernel
def _control(states: NDArray[np.void], audio: Floats, rows: NDArray[np.void], has_tracker: bool) -> None:
    """In place, a hop at a time."""
    auto, speaking = states[0], False
    for row in rows:
        speaking |= row["target"] and row["activity"] > SPEAKING
    for start in range(0, len(audio), HOP):
        hop = audio[start : start + HOP]
        if len(hop) > _COMB:
            _listen(auto, hop, speaking, has_tracker)
        _amplify(auto, hop, 10 ** (auto.applied_db / 20) if len(hop) > _COMB else auto.factor)


@inlined
def _listen(auto: _AutoGain, hop: Floats, speaking: bool, has_tracker: bool) -> None:
    """Sets `applied_db`."""
    energy = band_energy = np.float32(0)
    for n in range(len(hop)):
        energy += hop[n] * hop[n]
    for n in range(len(hop) - _COMB):
        band_energy += (hop[n + _COMB] - hop[n]) ** 2
    level_db, band_db = _dbfs(float(energy), len(hop)), _dbfs(float(band_energy), len(hop) - _COMB)
    now, elapsed_s = auto.hops % _MEMORY, len(hop) / RATE
    auto.hops += 1
    auto.band_db[now] = band_db
    quietest_db, loudest_db = _extremes(auto.band_db[: auto.hops])
    is_modulated = band_db > quietest_db + _MODULATION_DB
    speaking = speaking if has_tracker else is_modulated
    stands_out = level_db > _extremes(auto.background_db)[1] + _ONSET_DB
    _remember(auto, now, level_db, speaking)
    if speaking and is_modulated:
        _adapt(auto, loudest_db - quietest_db, elapsed_s)
    is_onset = stands_out and level_db + auto.speech_gain_db > TARGET_DBFS - _SPEECH_RANGE_DB
    auto.pause_s = 0.0 if speaking or is_onset else auto.pause_s + elapsed_s
    if auto.pause_s < (_HOLD_S if has_tracker else _ONE_MIC_HOLD_S):
        auto.applied_db = auto.speech_gain_db
    else:
        auto.applied_db = max(auto.applied_db - _CLOSING_DB_S * elapsed_s, min(auto.speech_gain_db, 0))


@inlined
def _remember(auto: _AutoGain, now: int, level_db: float, speaking: bool) -> None:
    auto.level_db[now], auto.speech_db[now] = level_db, level_db if speaking else _SILENCE_DBFS
    auto.silent_hops = 0 if speaking else auto.silent_hops + 1
    if auto.silent_hops > _DETECTION:
        auto.background_db[auto.background_hops % _MEMORY] = auto.level_db[(now - _DETECTION) % _MEMORY]
        auto.background_hops += 1


@inlined
def _adapt(auto: _AutoGain, modulation_db: float, elapsed_s: float) -> None:
    safe_db = _DEPTH_PER_DB * (modulation_db - _MODULATION_DB)
    wanted_db = min(max(TARGET_DBFS - _extremes(auto.speech_db)[1], _GAIN_RANGE_DB[0]), _GAIN_RANGE_DB[1], safe_db)
    auto.speech_s += elapsed_s
    # The very first word has no level to keep to, and may be the wake word.
    time_constant_s = min(_RISE_S if wanted_db > auto.speech_gain_db else _FALL_S, auto.speech_s / 4)
    auto.speech_gain_db += (wanted_db - auto.speech_gain_db) * -math.expm1(-elapsed_s / time_constant_s)


@inlined
def _amplify(auto: _AutoGain, hop: Floats, factor: float) -> None:
    """Ramps to `factor`. The limiter steepens the ramp, just enough to pass under every peak of the hop."""
    most = CEILING / max(peak(hop), 1e-9)
    before, after = auto.factor, min(factor, most)
    auto.factor, slope = after, (after - before) / len(hop)
    for n in range(len(hop) if before > most else 0):
        slope = min(slope, (CEILING / max(abs(hop[n]), 1e-9) - before) / (n + 1))
    for n in range(len(hop)):
        hop[n] *= max(before + slope * (n + 1), min(before, after))


@kernel
def peak(audio: Floats) -> float:
    lowest, highest = _extremes(audio)
    return max(highest, -lowest)


@kernel
def _extremes(values: Floats) -> tuple[float, float]:
    lowest = highest = values[0]
    for value in values:
        lowest, highest = min(lowest, value), max(highest, value)
    return lowest, highest


@inlined
def _dbfs(energy: float, samples: int) -> float:
    return 10 * math.log10(energy / samples + 10 ** (_SILENCE_DBFS / 10))
