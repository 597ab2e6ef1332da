"""Whether the microphones hear the playback at all, and until that is known, which sounds may be its echo."""

from steadybeam.constants import BINS, HOP
from steadybeam.echo.delay import DelayEstimator
from steadybeam.echo.error import Error
from steadybeam.echo.layout import TINY
from steadybeam.echo.settings import SETTINGS, hops, power_ratio, smoothing
from steadybeam.echo.subtraction import Subtraction
from steadybeam.kernels.compiled import Floats, inlined, kernel
from steadybeam.kernels.simd import LANES, load, minimum, store
from steadybeam.kernels.structs import Struct

_FIRST_SEARCH_HOPS, _UNMATCHED_HOPS = hops(SETTINGS.first_search_s), hops(SETTINGS.unmatched_s)
_SUSPICION_HOPS, _SEARCH_HOLD_HOPS = hops(SETTINGS.suspicion_s), hops(SETTINGS.search_hold_s)
_MATCH, _ONSET = power_ratio(SETTINGS.match_db), power_ratio(SETTINGS.onset_db)
_ATTACK, _RELEASE = smoothing(SETTINGS.onset_attack_s), smoothing(SETTINGS.onset_release_s)
_LOUDER = power_ratio(10)
"""Playback that is this much louder starts the first search again: what came before may have been too soft to hear."""
_STRONG = power_ratio(-20)
"""The playback's bins that are within this of its strongest say how loud its echo could be."""


class Presence(Struct):
    matched: bool
    """The echo has been seen lately."""
    ever_matched: bool
    unseen_hops: int
    """Of playback, since then."""
    loudest: float
    """The playback's power when the first search last began."""
    usual_energy: float
    """Of a microphone's recent loud hops."""
    suspicious_hops: int
    """For which an unmatched sound is still taken for echo."""
    doubtful_hops: int
    """For which the delay is still searched for, although the echo is matched."""


@inlined
def is_first_search(presence: Presence) -> bool:
    return not presence.matched and presence.unseen_hops < _FIRST_SEARCH_HOPS


@inlined
def is_unmatched(presence: Presence) -> bool:
    return presence.unseen_hops > _UNMATCHED_HOPS


@inlined
def confirm(presence: Presence) -> None:
    presence.matched = presence.ever_matched = True
    presence.unseen_hops = 0


@inlined
def suspect(presence: Presence) -> None:
    presence.suspicious_hops = _SUSPICION_HOPS


@inlined
def doubt(presence: Presence) -> None:
    presence.doubtful_hops = _SEARCH_HOLD_HOPS


@kernel
def watch_onsets(presence: Presence, hop: Floats, playing: bool) -> None:
    """Somebody who was talking before the playback began is no echo of it, but a new and louder sound may be."""
    summed = squares = 0.0
    for n in range(HOP):
        summed += hop[0, n]
        squares += float(hop[0, n]) ** 2
    energy = max(squares - summed**2 / HOP, TINY)
    presence.suspicious_hops = max(presence.suspicious_hops - 1, 0)
    if playing and is_first_search(presence) and energy > _ONSET * presence.usual_energy:
        suspect(presence)
    step = _ATTACK if energy > presence.usual_energy else _RELEASE
    presence.usual_energy += step * (energy - presence.usual_energy)


@inlined
def count(presence: Presence, played_power: float, subtraction: Subtraction, fitting: bool) -> None:
    """Counts a hop of playback against the match, unless the filter is plainly removing something."""
    if not presence.ever_matched and played_power > _LOUDER * presence.loudest:
        presence.loudest, presence.unseen_hops = played_power, 0
    presence.unseen_hops += played_power > 0
    presence.doubtful_hops = max(presence.doubtful_hops - 1, 0)
    if _MATCH * subtraction.left < subtraction.heard:
        confirm(presence)
    if not fitting or presence.unseen_hops > _UNMATCHED_HOPS // 2:
        doubt(presence)
    if is_unmatched(presence):
        presence.matched = False


@kernel
def bound_unmatched(power: Floats, presence: Presence, error: Error, estimator: DelayEstimator) -> None:
    """Fills in the most echo that there can be: what is heard, as far as the playback's spectrum could explain it."""
    strongest = coupling = 0.0
    for k in range(BINS):
        strongest = max(strongest, estimator.played_peaks[k])
    for k in range(BINS if presence.suspicious_hops else 0):
        if estimator.played_peaks[k] > _STRONG * strongest:
            coupling = max(coupling, error.heard_power[k] / estimator.played_peaks[k])
    for k in range(0, BINS, LANES):
        store(power, (k,), minimum(load(error.heard_power, (k,)), coupling * load(estimator.played_peaks, (k,))))
