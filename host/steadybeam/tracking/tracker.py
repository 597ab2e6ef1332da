"""One frame of the default tracker: predict, observe, fit the mixture and move the tracks."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadybeam.constants import BIN_HZ, BINS, HOP_S, MAX_TALKERS
from steadybeam.kernels.angles import DEGREE, apart
from steadybeam.kernels.compiled import Floats, inlined, kernel, zeros
from steadybeam.kernels.simd import LANES, load, norm, splat, total
from steadybeam.network.masks import Masks
from steadybeam.selection.slots import Slots
from steadybeam.selection.target import BEARING_TOLERANCE_RAD, Choice
from steadybeam.spatial.calibration import Calibration
from steadybeam.spatial.response import ArrayResponse
from steadybeam.spatial.steering import azimuth_in_world, line_axis_rad
from steadybeam.tracking import birth, movement
from steadybeam.tracking.background import Background, learn_background, new_background
from steadybeam.tracking.body import BodyTest, new_body_test, test_bodies
from steadybeam.tracking.common_turn import new_turn, predict_turn
from steadybeam.tracking.duplicates import delete_duplicates
from steadybeam.tracking.em import Mixture, fit_weights, new_mixture, set_component, weigh_track
from steadybeam.tracking.observations import (
    Observations,
    likelihood_ratios,
    mean_speech,
    new_observations,
    observe,
    speech_weight,
)
from steadybeam.tracking.posteriors import Posteriors, new_posteriors
from steadybeam.tracking.probes import Fan, fan_out, locate, new_fan, probe_count
from steadybeam.tracking.relocation import Relocation, better_cell, new_relocation
from steadybeam.tracking.search import Search, best_cell, new_search, scan
from steadybeam.tracking.settings import TrackerSettings
from steadybeam.tracking.tracks import TRACK, Track, Tracks

_FIRST_DOUBT = 0.2
_DUPLICATES_EVERY = 4
_TURNING_RAD_S = 5 * DEGREE
_HIGHEST = 85 * DEGREE
_HZ = np.arange(BINS) * BIN_HZ
_PITCH_BAND = ((_HZ > 75) & (_HZ < 330)).astype(np.float32)
_FUNDAMENTAL_SHARE = 0.003


class Shape(NamedTuple):
    """What the array's geometry lets it hear."""

    line_azimuth: float
    """In the array's frame, pointing to the left. NaN unless the array is a line when seen from above."""
    flat: bool
    thin: bool
    """Both flat and a line."""


class Tracker(NamedTuple):
    settings: TrackerSettings
    shape: Shape
    tracks: Tracks
    serials: NDArray[np.int64]
    """[1]: the last one given out."""
    line_azimuth: NDArray[np.float64]
    """In the world, in this frame and the one before."""
    turn: NDArray[np.void]
    """[1]"""
    background: Background
    observations: Observations
    posteriors: Posteriors
    mixture: Mixture
    fan: Fan
    search: Search
    relocation: Relocation
    body_test: BodyTest
    noise_cell: NDArray[np.int64]
    """[1]: of the search, where the background comes from, or -1."""
    familiarity: Floats
    """[slot]"""
    lesson: Floats
    """[bin]: how much each teaches the track at hand."""
    modes: NDArray[np.float64]


def new_tracker(
    mics: NDArray[np.float64], response: ArrayResponse, settings: TrackerSettings, earlier: Tracker | None = None
) -> Tracker:
    """It takes over the tracks of an `earlier` one, which had other microphones."""
    axis, flat = line_axis_rad(mics), bool(np.ptp(mics[:, 2]) < 0.005)
    shape = Shape(math.nan if axis is None else math.pi - -axis % math.pi, flat, flat and axis is not None)
    tracks, serials = (earlier.tracks, earlier.serials) if earlier else (np.zeros(MAX_TALKERS, TRACK), np.zeros(1, int))
    tracks["displaced"] = True
    background, search = new_background(mics), new_search(len(mics), flat, shape.thin)
    return Tracker(
        settings,
        shape,
        tracks,
        serials,
        np.zeros(2),
        new_turn(),
        background,
        new_observations(len(mics), background.factor, settings),
        new_posteriors(),
        new_mixture(),
        new_fan(len(mics)),
        search,
        new_relocation(search),
        new_body_test(response, search),
        np.full(1, -1),
        zeros(MAX_TALKERS),
        zeros(BINS),
        np.zeros(TRACK["modes"].shape),
    )


@kernel
def predict(tracker: Tracker, choice: Choice, slots: Slots, world_from_array: Floats, drift_rad: float) -> None:
    """Steps the tracks on to this frame. `slots` are the last frame's, and `choice` has its bearing pinned."""
    line_azimuth = azimuth_in_world(tracker.shape.line_azimuth, world_from_array)
    tracker.line_azimuth[1], tracker.line_azimuth[0] = tracker.line_azimuth[0], line_azimuth
    awaited = False
    for slot, track in enumerate(tracker.tracks):
        track["protected"] = slots[slot]["id"] and slots[slot]["id"] == choice["locked_id"]
        near = apart(choice["azimuth_rad"], track["azimuth"]) < 2 * BEARING_TOLERANCE_RAD
        track["awaited"] &= choice["seeking"] and near and not choice["bearing_moved"]
        awaited |= track["awaited"] and track["serial"] != 0
    if choice["seeking"] and not awaited:
        birth.await_talker(tracker.tracks, tracker.serials, choice["azimuth_rad"], BEARING_TOLERANCE_RAD, line_azimuth)
    choice["bearing_moved"] = False
    if drift_rad or world_from_array[0, 0] != 1:  # There is motion input.
        tracker.turn[0]["turning"] = False
    else:
        predict_turn(tracker.turn[0], tracker.settings, tracker.tracks)
    for track in tracker.tracks:
        if track["serial"]:
            movement.predict(track, drift_rad, tracker.modes)
            _predict_elevation(track, tracker.settings, tracker.shape.flat and world_from_array[2, 2] > 0.99)
    birth.prune(tracker.tracks, tracker.settings, drift_rad + abs(tracker.turn[0]["rate"]) * HOP_S, line_azimuth)


@inlined
def _predict_elevation(track: Track, settings: TrackerSettings, lies_flat: bool) -> None:
    """An array that lies flat hears above and below alike, and people are more often above."""
    elevation = abs(track["elevation"]) if lies_flat else track["elevation"]
    track["elevation"] = min(max(elevation, -_HIGHEST), _HIGHEST)
    variance = track["elevation_variance"] + HOP_S * settings.elevation_sway_rad**2
    track["elevation_variance"] = min(variance, (15 * DEGREE) ** 2)


@kernel
def choose_bins(tracker: Tracker, masks: Masks, spectrum: Floats, residual_power: Floats) -> None:
    """Whitens a frame by the background, and chooses its bins."""
    learn_background(tracker.background, tracker.settings, spectrum, masks.speech_gain)
    observe(tracker.observations, tracker.settings, masks.context, spectrum, residual_power)


@kernel
def update(
    tracker: Tracker, calibration: Calibration, response: ArrayResponse, spectrum: Floats, world_from_array: Floats
) -> None:
    """Fits the mixture to the frame, moves the tracks and starts new ones."""
    tracks, settings, observations, mixture = tracker.tracks, tracker.settings, tracker.observations, tracker.mixture
    search, line_azimuth, count = tracker.search, tracker.line_azimuth[0], observations.chosen[0]
    scan(search, observations, response, world_from_array)
    for slot, track in enumerate(tracks):
        if track["serial"] and count:
            priors = tracker.fan.priors[: probe_count(track, line_azimuth)]
            fan_out(tracker.fan, track, response, world_from_array, len(priors))
            probed, learned = mixture.probed[slot], tracker.posteriors.ratios[slot]
            likelihood_ratios(observations, response, response.body[0], tracker.fan.directions, len(priors), probed)
            set_component(mixture, observations, slot, priors, learned, settings.learned_share)
    weight = _birth_weight(tracker, spectrum)
    cell = best_cell(search, settings, mixture, observations.dominance[:count], tracks, weight)
    fit_weights(mixture, settings, observations.dominance[:count], tracks)

    for slot, track in enumerate(tracks):
        if track["serial"]:
            contested = birth.contested_share(tracks, settings, tracker.familiarity, slot)
            weigh_track(mixture, settings, observations, track, slot, probe_count(track, line_azimuth), contested)
            _move(tracker, track, slot)
            if not track["silent_s"] and track["confirmed"] and track["share"] > 0.5:
                posteriors = mixture.posteriors[slot, :count]
                place = test_bodies(tracker.body_test, settings, search, observations, response, posteriors)
                if place >= 0:
                    birth.relocate(track, search.cells[place], line_azimuth)
                    unlearn(tracker, calibration)  # It was relative to the old body.
    if tracker.background.seen[0] % _DUPLICATES_EVERY == 0:
        delete_duplicates(tracks, settings, calibration, line_azimuth)
    birth.confirm(tracks, settings, weight, line_azimuth)
    if birth.admit(tracks, settings, tracker.serials, search.cells[cell], search.scores[cell], line_azimuth):
        search.scores.fill(0)


@kernel
def unlearn(tracker: Tracker, calibration: Calibration) -> None:
    calibration.by_azimuth.fill(0)
    for track in tracker.tracks:
        track["displaced"] = True


@inlined
def _move(tracker: Tracker, track: Track, slot: int) -> None:
    mixture, line_azimuth = tracker.mixture, tracker.line_azimuth[0]
    if track["silent_s"] < tracker.settings.pause_s:
        # A thin line hears only the angle from its axis. Elevation shows in how that changes as it turns.
        turning = apart(tracker.line_azimuth[1], line_azimuth) > _TURNING_RAD_S * HOP_S
        hears_elevation = not tracker.shape.thin or (turning and not track["surveying"])
        locate(track, tracker.tracks, tracker.turn[0], mixture.log_likelihoods, line_azimuth, hears_elevation)
    if not track["silent_s"]:
        posteriors = mixture.posteriors[slot, : tracker.observations.chosen[0]]
        cell = better_cell(tracker.relocation, tracker.settings, tracker.search, slot, mixture.probed[slot], posteriors)
        if cell >= 0:
            birth.relocate(track, tracker.search.cells[cell], line_azimuth)


@inlined
def _birth_weight(tracker: Tracker, spectrum: Floats) -> float:
    """How far a frame counts towards a new talker."""
    settings, observations = tracker.settings, tracker.observations
    clear = settings.new_speech + _FIRST_DOUBT * max(1 - tracker.background.seen[0] * HOP_S / settings.settling_s, 0.0)
    weight = speech_weight(settings, mean_speech(observations, observations.dominance), clear)
    return weight if not weight or _has_fundamental(spectrum[0]) else weight * settings.unvoiced_weight


@inlined
def _has_fundamental(spectrum: Floats) -> bool:
    """Whether one microphone has any sound where a voice's pitch lies. A whine or a clink has none."""
    excess = splat(0)
    for k in range(0, BINS, LANES):
        excess += norm(load(spectrum, (k,))) * (load(_PITCH_BAND, (k,)) - _FUNDAMENTAL_SHARE)
    return total(excess) > 0
