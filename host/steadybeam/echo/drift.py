"""Follows the drift between the loudspeaker's clock and the microphones': a Kalman filter of delay and its rate."""

import math

from steadybeam.constants import BINS, HOP, HOP_S, RATE
from steadybeam.echo.error import Error
from steadybeam.echo.kalman import Kalman
from steadybeam.echo.layout import LEAD, RADIANS
from steadybeam.echo.playback import LAGS, REACH
from steadybeam.echo.settings import SETTINGS, retention
from steadybeam.kernels.compiled import inlined, kernel
from steadybeam.kernels.simd import LANES, conj, imag, load, norm, splat, total
from steadybeam.kernels.structs import Struct

PPM = HOP * 1e-6
"""In samples per hop."""
_MAX_DRIFT, _LEAST_DRIFT = SETTINGS.max_drift_ppm * PPM, SETTINGS.least_drift_ppm * PPM
_DRIFT_VARIANCE = (SETTINGS.drift_sd_ppm * PPM) ** 2
_DELAY_WANDER = (SETTINGS.delay_wander_s * RATE) ** 2 * HOP_S
_DRIFT_WANDER_SD = SETTINGS.drift_wander_ppm * PPM * math.sqrt(HOP_S)
_YOUNG_WANDER_SD = SETTINGS.young_drift_wander_ppm * PPM * math.sqrt(HOP_S)
_YOUTH_RETENTION = retention(SETTINGS.young_filter_s)
_SIGNIFICANT = 2.0
"""Standard deviations."""
_MAX_CORRECTION = 0.4
"""The share of an error that is corrected at once, since a correction takes over a hop to show."""


class Alignment(Struct):
    placed: bool
    """The filter has been put where the echo was found."""
    lead: int
    """The tap at which the strongest arrival was put."""
    delay: float
    """Samples by which the playback is held back, ahead of the filter."""
    drift: float
    """Samples per hop."""
    delay_variance: float
    covariance: float
    drift_variance: float
    young_wander_sd: float
    age: int
    """Hops measured since the filter was placed."""


@inlined
def place(alignment: Alignment, arrival: int) -> None:
    """Puts the filter around an echo this many samples late. A short delay is shared out, to leave slack for drift."""
    lead = min(LEAD, max(arrival // 2, min(arrival, REACH)))
    if alignment.placed and is_out_of_slack(alignment):
        lead = min(lead, arrival // 2)
    alignment.placed, alignment.lead, alignment.delay = True, lead, float(arrival - lead)
    alignment.delay_variance = alignment.covariance = 0
    alignment.drift_variance, alignment.young_wander_sd = _DRIFT_VARIANCE, _YOUNG_WANDER_SD
    alignment.age = 0


@inlined
def is_out_of_slack(alignment: Alignment) -> bool:
    """Drift is shortening a delay that can get no shorter, while the lead still could."""
    return alignment.delay == 0 and alignment.drift < -2 * _LEAST_DRIFT and alignment.lead > REACH // 2


@inlined
def predict(alignment: Alignment, playing: bool) -> None:
    """Advances by one hop. A drift that may be only noise is not extrapolated through silence."""
    if playing or alignment.drift**2 > _LEAST_DRIFT**2 + _SIGNIFICANT**2 * alignment.drift_variance:
        alignment.delay = min(max(alignment.delay + alignment.drift, 0.0), LAGS * HOP)
    alignment.delay_variance += 2 * alignment.covariance + alignment.drift_variance + _DELAY_WANDER
    alignment.covariance += alignment.drift_variance


@kernel
def correct(alignment: Alignment, error: Error, kalman: Kalman, mics: int) -> None:
    """An echo that comes t samples later than its estimate Y leaves the error -j w t Y."""
    slope = curvature = splat(0)
    for k in range(0, BINS, LANES):
        radians = load(RADIANS, (k,))
        weight = radians * load(kalman.precision, (k,))
        for mic in range(mics):
            estimate = load(error.estimate, (mic, k))
            slope += weight * imag(load(error.innovation, (mic, k)) * conj(estimate))
            curvature += weight * radians * norm(estimate)
    a, information = alignment, total(curvature) / mics
    step = -total(slope) / mics / (1 + information * a.delay_variance / _MAX_CORRECTION)
    a.delay = min(max(a.delay + a.delay_variance * step, 0.0), LAGS * HOP)
    a.drift = min(max(a.drift + a.covariance * step, -_MAX_DRIFT), _MAX_DRIFT)
    shrink = information / (1 + information * a.delay_variance)
    a.drift_variance -= shrink * a.covariance**2
    a.covariance -= shrink * a.covariance * a.delay_variance
    a.delay_variance -= shrink * a.delay_variance**2
    a.age += 1
    a.young_wander_sd = max(a.young_wander_sd * _YOUTH_RETENTION, 1e-3 * _DRIFT_WANDER_SD)
    a.drift_variance += (a.young_wander_sd + _DRIFT_WANDER_SD) ** 2
