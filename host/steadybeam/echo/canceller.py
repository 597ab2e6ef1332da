"""The echo canceller: one hop's way through its parts. A part changes no other part's state."""

from typing import Annotated, NamedTuple

import numpy as np

from steadybeam.constants import BINS, HOP, MAX_MICS
from steadybeam.echo import (
    delay,
    distortion,
    drift,
    error,
    kalman,
    limiter,
    loudspeaker,
    microphones,
    path,
    path_change,
    playback,
    presence,
    reference,
    residual,
    residual_features,
    status,
    subtraction,
)
from steadybeam.echo.delay import DelayEstimator
from steadybeam.echo.distortion import Distortion
from steadybeam.echo.drift import Alignment
from steadybeam.echo.error import Error
from steadybeam.echo.kalman import Kalman
from steadybeam.echo.limiter import Limiter
from steadybeam.echo.loudspeaker import Loudspeaker
from steadybeam.echo.microphones import Microphones
from steadybeam.echo.path import Path
from steadybeam.echo.path_change import PathChange
from steadybeam.echo.playback import LAGS, REWIND, Playback
from steadybeam.echo.presence import Presence
from steadybeam.echo.reference import Reference
from steadybeam.echo.residual import Network
from steadybeam.echo.residual_features import Features
from steadybeam.echo.settings import SETTINGS, hops, power_ratio
from steadybeam.echo.status import Meter
from steadybeam.echo.subtraction import Subtraction
from steadybeam.errors import SteadybeamError
from steadybeam.kernels.boxes import Box
from steadybeam.kernels.compiled import Floats, kernel
from steadybeam.kernels.fft import BATCH
from steadybeam.kernels.records import Record, blank
from steadybeam.kernels.structs import Struct, fields, layout
from steadybeam.results import EchoStatus
from steadybeam.spectral.hops import in_hops

_SETTLED_HOPS, _SEARCH_PERIOD = hops(SETTINGS.settling_s), hops(SETTINGS.search_period_s)
_FIRST_GUESS = power_ratio(SETTINGS.first_guess_db)


class State(Struct):
    playback: Playback
    mics: Microphones
    estimator: DelayEstimator
    alignment: Alignment
    limiter: Limiter
    speaker: Loudspeaker
    distortion: Distortion
    reference: Reference
    path: Path
    error: Error
    kalman: Kalman
    change: PathChange
    subtraction: Subtraction
    presence: Presence
    features: Features
    network: Network
    meter: Meter
    batch: Annotated[Record, BATCH]
    models_loudspeaker: bool


class Cancelled(NamedTuple):
    audio: Floats
    """[sample, microphone]"""
    echo_power: Floats
    """[hop, bin]: of the echo that was subtracted, in the STFT frame that ends with the hop, over microphones."""
    residual_power: Floats
    """[hop, bin]: of the echo that is expected to be left, likewise. It covers a first echo that is not yet matched."""


class EchoCanceller:
    """Subtracts the playback's echo from every microphone, with no delay and no change to anything else they hear."""

    def __init__(self, mic_count: int, *, model_loudspeaker: bool = True) -> None:
        """Without the loudspeaker's model, it is a linear filter of the playback alone."""
        if not 1 <= mic_count <= MAX_MICS:
            raise SteadybeamError(f"cannot cancel echo on {mic_count} microphones; give 1 to {MAX_MICS}")
        self._mic_count = mic_count
        self.state = blank(layout(State))
        """An array of one `State`."""
        self.box = Box(self.state[0])
        self._report = self.state["meter"]["report"]
        s = fields(self.state, State)
        s.mics.count, s.models_loudspeaker = mic_count, model_loudspeaker
        playback.prepare(s.playback)
        distortion.prepare(s.distortion)
        limiter.prepare(s.limiter)
        residual_features.prepare(s.features)
        residual.prepare(s.network)

    def process(self, audio: Floats, playback: Floats) -> Cancelled:
        """Takes whole hops of finite [sample, microphone] and [sample, 1 or 2], batched in any way."""
        count = len(audio) // HOP
        if audio.shape != (count * HOP, self._mic_count) or playback.shape not in ((len(audio), 1), (len(audio), 2)):
            raise SteadybeamError(
                f"got audio {audio.shape} and playback {playback.shape}; "
                f"give (n, {self._mic_count}) and (n, 1 or 2), with n a multiple of {HOP}"
            )
        cleaned, powers = in_hops(audio), np.empty((2, count, BINS), np.float32)
        cancel(self.box, cleaned, in_hops(playback), *powers)
        return Cancelled(cleaned.swapaxes(1, 2).reshape(audio.shape), *powers)

    @property
    def status(self) -> EchoStatus:
        return status.describe(*self._report.item())


@kernel
def cancel(box: Box[State], audio: Floats, played: Floats, echo_power: Floats, residual_power: Floats) -> None:
    """[hop, microphone, sample] in place, given [hop, 1 or 2, sample]. Fills in both powers [hop, bin]."""
    for hop in range(len(audio)):
        _step(box.contents, audio[hop], played[hop], echo_power[hop], residual_power[hop])


@kernel
def _step(s: State, audio: Floats, played: Floats, echo_power: Floats, residual_power: Floats) -> None:
    for k in range(BINS):
        echo_power[k] = residual_power[k] = 0
    playback.append(s.playback, played)
    reach = s.alignment.delay / HOP + REWIND
    playing = s.playback.silent_hops <= (reach if s.presence.matched else max(reach, LAGS))
    drift.predict(s.alignment, playing)
    if not s.presence.matched:
        presence.watch_onsets(s.presence, audio, playing)
    if playing:
        microphones.append(s.mics, audio)
        _follow_playback(s, _locate(s))
        if not s.mics.muted:
            if s.limiter.hops_left:
                _follow_gain(s)
            error.estimate_echo(s.error, s.path, s.reference, s.mics, s.batch)
            subtraction.subtract(s.subtraction, audio, s.mics, s.error, s.presence.matched)
            _learn(s)
            _predict_residual(s, echo_power, residual_power)
    else:
        delay.rest(s.estimator)
    status.judge(s.meter, s.playback, s.presence, s.alignment)


@kernel
def _locate(s: State) -> int:
    """The echo's delay in samples if the filter must move, and otherwise -1."""
    fitting = subtraction.fits(s.subtraction, s.mics.count) and path_change.probability(s.change) < 1
    played_power = 0.0 if s.mics.muted else s.playback.power
    presence.count(s.presence, played_power, s.subtraction, fitting and s.alignment.placed)
    if drift.is_out_of_slack(s.alignment):
        return s.alignment.lead
    if s.presence.matched and not s.presence.doubtful_hops:
        delay.rest(s.estimator)
        return -1
    delay.correlate(s.estimator, s.mics, s.playback, s.batch)
    first = presence.is_first_search(s.presence)
    if s.mics.hops % _SEARCH_PERIOD and not first:
        return -1
    expected = int(s.alignment.delay) + s.alignment.lead if s.alignment.placed else -1
    delay.search(s.estimator, expected, s.batch)
    found, sure = s.estimator.found, s.estimator.sure
    if found < 0 or not (sure or first):
        return -1
    presence.suspect(s.presence)
    if found == expected and sure and s.alignment.age > _SETTLED_HOPS:
        presence.confirm(s.presence)
    well_placed = s.alignment.placed and subtraction.excels(s.subtraction, s.mics.count)
    return -1 if found == expected or well_placed else found


@kernel
def _follow_playback(s: State, new_delay: int) -> None:
    """Brings the reference up to this hop. At a new delay, it reads the whole history again and starts a new filter."""
    parameters, moved = s.distortion.parameters, new_delay >= 0
    distortion.fit_scale(s.distortion, s.playback.power)
    if moved:
        drift.place(s.alignment, new_delay)
        limiter.reset(s.limiter)
    for age in range(REWIND if moved else 0, -1, -1):
        back = s.alignment.delay + age * (HOP - s.alignment.drift)
        limiter.advance(s.limiter)
        loudspeaker.advance(s.speaker, parameters, s.playback, back, s.alignment.drift)
        loudspeaker.render(s.speaker, parameters, s.limiter.gain, 1)
        reference.advance(s.reference, s.speaker)
        reference.transform(s.reference, s.speaker, s.batch)
    if moved:
        path.amplify(s.path, 0.0, s.reference.channels, s.mics.count)
        kalman.forget(s.kalman, _path_power(s) / 2)
        presence.doubt(s.presence)
        status.forget(s.meter)


@kernel
def _follow_gain(s: State) -> None:
    """Fits the loudspeaker's gain to the newest hop, and brings the reference up to that."""
    parameters = s.distortion.parameters
    mic = subtraction.best_microphone(s.subtraction, s.mics.count)
    for _ in range(limiter.MOST_FITS):
        loudspeaker.differentiate(s.speaker, parameters, s.limiter.gain)
        limiter.observe(s.limiter, s.speaker, s.reference, s.path, s.mics, mic, s.alignment.lead, s.batch)
        again = limiter.fit(s.limiter, s.alignment.lead)
        loudspeaker.render(s.speaker, parameters, s.limiter.gain, 2)
        reference.transform(s.reference, s.speaker, s.batch)
        if not again:
            break
    limiter.settle(s.limiter)


@kernel
def _path_power(s: State) -> float:
    return _FIRST_GUESS * s.subtraction.heard / s.reference.energy


@kernel
def _learn(s: State) -> None:
    mics, channels = s.mics.count, s.reference.channels
    error.innovate(s.error, s.path, s.reference, mics)
    path_change.compare_gain(s.change, s.error, mics)
    if s.models_loudspeaker and s.change.gain_error and s.alignment.age > _SETTLED_HOPS:
        asleep = s.limiter.hops_left == 0
        limiter.wake(s.limiter, s.change.gain_error)
        if asleep:
            return  # The path is not to blame for this error.
    path_change.measure_coherence(s.change, s.error, s.reference, mics)
    kalman.reopen(s.kalman, s.change, channels, _path_power(s))
    kalman.weigh(s.kalman, s.reference, s.error)
    kalman.update(s.kalman, s.path, s.reference, s.error)
    path.adapt(s.path, s.kalman.gain, s.kalman.precision, s.kalman.news, s.error.innovation[:mics], channels)
    if s.alignment.placed:
        drift.correct(s.alignment, s.error, s.kalman, mics)
        if s.models_loudspeaker and s.mics.hops % distortion.PERIOD == 0:
            distortion.differentiate(s.distortion, s.speaker, s.limiter.gain, s.batch)
            distortion.learn(s.distortion, s.error, s.kalman, s.path.power[0, 0])
    path.fold(s.path, mics, s.batch)
    factor = limiter.hand_over(s.limiter)
    if factor != 1:
        path.amplify(s.path, factor, channels, mics)


@kernel
def _predict_residual(s: State, echo_power: Floats, residual_power: Floats) -> None:
    if not s.presence.matched:
        presence.bound_unmatched(residual_power, s.presence, s.error, s.estimator)
        return
    output_power = s.error.power if s.subtraction.steady else s.error.heard_power
    residual_features.gather(s.features, output_power, s.error, s.kalman, s.path, s.reference)
    residual_features.describe(s.features, s.change, s.speaker.clipped, s.limiter.motion, s.subtraction.steady)
    residual.estimate(s.network, s.features.rows, output_power, residual_power)
    status.measure(s.meter, s.error, residual_power, s.features.total_noise, s.speaker.clipped, s.subtraction.steady)
    for k in range(BINS):
        echo_power[k] = s.error.estimate_power[k]
