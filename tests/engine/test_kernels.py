"""The compiled kernels against plain NumPy, and against the trained networks' stored outputs."""

from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from engine.scenery import LINE, ring
from network_support import INPUTS, run_network
from steadybeam import MicArray
from steadybeam.constants import BINS, HOP_S
from steadybeam.kernels.angles import DEGREE
from steadybeam.kernels.compiled import kernel, zeros
from steadybeam.kernels.simd import LANES
from steadybeam.network import features
from steadybeam.network.bands import BANDS, coarsen, pool
from steadybeam.network.masks import CONTEXT
from steadybeam.network.weights import load_weights
from steadybeam.separation import beams
from steadybeam.separation.refiner import GAINS, spread_gains
from steadybeam.separation.settings import SeparatorSettings
from steadybeam.spatial.response import aim, new_directions, new_response, steer
from steadybeam.spatial.steering import diffuse_coherence, steering_vectors
from steadybeam.spatial.whitening import SENSOR_LOADING
from steadybeam.tracking import movement
from steadybeam.tracking.background import learn_background, new_background
from steadybeam.tracking.observations import likelihood_ratios, new_observations, observe
from steadybeam.tracking.search import new_search, scan
from steadybeam.tracking.settings import TrackerSettings
from steadybeam.tracking.tracks import STILL, TRACK

DIRECTIONS = np.array([[0.6, 0.8, 0], [0, -0.6, 0.8], [-1, 0, 0]])


def noise(*shape):
    rng = np.random.default_rng(0)
    return rng.normal(size=shape) + 1j * rng.normal(size=shape)


def split(z):
    return np.stack([z.real, z.imag], axis=-2).astype(np.float32, "C")


def formed(mics, spectra, sources=(0, 1, 2)):
    beamformer, settings, steering = (
        beams.new_beamformer(mics, new_response(MicArray(mics), np.arange(len(mics)))),
        SeparatorSettings(),
        split(steering_vectors(mics, DIRECTIONS)),
    )
    beams.start_beams(beamformer, settings, sources[0], new_background(mics).covariance)
    candidates = []
    for spectrum in split(spectra):
        beams.form_beams(beamformer, settings, spectrum, steering, sources, beams.NOBODY)
        candidates.append(beamformer.candidates[:, 0] + 1j * beamformer.candidates[:, 1])
    return np.array(candidates)


@pytest.mark.parametrize(("name", "inputs"), INPUTS.items())
def test_the_compiled_network_gives_the_trained_models_outputs(name, inputs):
    stored = np.load(Path(__file__).with_name("check.npz"))
    weights = load_weights(name, None, inputs, features.VERSION)
    outputs = run_network(weights, stored[f"{name}_features"].astype(np.float32, "C"))
    np.testing.assert_allclose(outputs[-1], stored[f"{name}_outputs"], rtol=1e-3, atol=2e-3)


@pytest.mark.parametrize(
    "widths", [[1] * 32 + [2] * 48 + [8] * 16, [1] * 96 + [2] * 16 + [8] * 16, [1] * 128 + [4] * 32]
)
def test_each_of_a_refiners_bands_is_the_mean_of_its_bins_and_sets_their_gain(widths):
    band_of_bin, by_bin = np.repeat(np.arange(len(widths)), widths), noise(GAINS, BINS).real.astype(np.float32)
    by_band, coarse = zeros(GAINS, BANDS), zeros(GAINS, len(widths))
    pool(by_bin, by_band)
    coarsen(by_band, coarse)
    means = [np.bincount(band_of_bin, row) / np.bincount(band_of_bin) for row in by_bin]
    np.testing.assert_allclose(coarse, means, atol=1e-6)
    kernel(spread_gains)(coarse, by_band[0], by_bin)
    np.testing.assert_array_equal(by_bin, coarse[:, band_of_bin])


@pytest.mark.parametrize("mics", [ring(3), ring(16), LINE])
def test_every_beam_has_unit_gain_at_the_talker(mics):
    speech = noise(20, BINS)
    wave = steering_vectors(mics, DIRECTIONS)[0] * speech[:, None]
    for beam in (beams.ADAPTIVE, beams.NULLING, beams.SUPERDIRECTIVE, beams.SUMMED):
        np.testing.assert_allclose(formed(mics, wave)[:, beam], speech, atol=0.02)


@pytest.mark.parametrize(
    ("beam", "null_power"), [(beams.SUPERDIRECTIVE, 0), (beams.NULLING, SeparatorSettings().null_power)]
)
@pytest.mark.parametrize("sources", [(0, 1, 2), (0, 2, -1), (0, -1, -1)])
def test_the_fixed_beams_are_minimum_variance_beams(beam, null_power, sources):
    mics, spectra = ring(), noise(1, 6, BINS)
    vectors = steering_vectors(mics, DIRECTIONS)
    talker, others = vectors[0], vectors[[source for source in sources if source > 0]]
    covariance = diffuse_coherence(mics, SENSOR_LOADING) + null_power * np.einsum(
        "sik,sjk->kij", others, np.conj(others)
    )
    weights = np.linalg.solve(covariance, talker.T[..., None])[..., 0].conj()
    expected = (weights * spectra[0].T).sum(axis=1) / (weights * talker.T).sum(axis=1)
    np.testing.assert_allclose(formed(mics, spectra, sources)[0, beam], expected, rtol=0.01, atol=0.02)


@pytest.mark.parametrize("first", [(0, 1, 2), (2, 1, 0), (0, 1, -1), (1, -1, -1)])
@pytest.mark.parametrize("second", [(1, 2, 0), (1, 0, -1), (1, 2, -1)])
def test_sharing_work_with_another_talker_changes_no_beam(first, second):
    mics, settings, spectra = ring(), SeparatorSettings(), noise(1, 6, BINS)
    beamformer = beams.new_beamformer(mics, new_response(MicArray(mics), np.arange(len(mics))))
    steering, known = split(steering_vectors(mics, DIRECTIONS)), beams.NOBODY
    for sources in (first, second):
        beams.start_beams(beamformer, settings, sources[0], new_background(mics).covariance)
        known = beams.form_beams(beamformer, settings, split(spectra[0]), steering, sources, known)
    assert known == (first if set(first) == set(second) else second)
    np.testing.assert_allclose(beamformer.candidates, split(formed(mics, spectra, second)[0]), atol=1e-4)


def test_a_bins_likelihood_ratio_is_one_on_average_under_the_background_and_peaks_at_its_source():
    mics, context = ring(3), np.full((CONTEXT, BANDS), -9, np.float32)
    context[:, 64:96] = 9
    background, settings, response = new_background(mics), TrackerSettings(), new_response(MicArray(mics), np.arange(3))
    observations, ratios = new_observations(3, background.factor, settings), zeros(32, 16)
    azimuths = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    directions = np.column_stack([np.cos(azimuths), np.sin(azimuths), 0 * azimuths])
    aimed = new_directions(3, directions)
    aim(response, np.eye(3, dtype=np.float32), aimed, 16)

    def ratios_of(spectrum):
        observe(observations, settings, context, split(spectrum), zeros(BINS))
        likelihood_ratios(observations, response, 0, aimed, 16, ratios)
        return ratios[: observations.chosen[0]].copy()

    hiss = noise(600, 3, BINS)
    for spectrum in hiss:
        learn_background(background, settings, split(spectrum), zeros(BINS))
    assert np.mean([ratios_of(spectrum) for spectrum in hiss]) == pytest.approx(1, abs=0.1)
    assert (ratios_of(steering_vectors(mics, directions)[5]).argmax(axis=1) == 5).all()


@pytest.mark.parametrize(("body", "measured"), [(0, False), (2, False), (0, True)])
@pytest.mark.parametrize("tilt_deg", [0, 30])
@pytest.mark.parametrize("count", [4, 7])
def test_the_search_gives_every_cells_likelihood_ratio(body, measured, tilt_deg, count):
    mics, settings, spectra = ring(count), TrackerSettings(), noise(20, count, BINS)
    background, search = new_background(mics), new_search(count, is_flat=True, is_line=False)
    observations = new_observations(count, background.factor, settings)
    array = MicArray(mics, response=1 + 0.3 * noise(1, count, BINS) if measured else None)
    response, context = new_response(array, np.arange(count)), np.full((CONTEXT, BANDS), -9, np.float32)
    response.body[0], context[:, 20::5] = body, 9
    spectra += 2 * steering_vectors(mics, DIRECTIONS)[0] * noise(20, 1, BINS)
    for spectrum in split(spectra[:8]):  # Each of the first frames makes new factors.
        learn_background(background, settings, spectrum, zeros(BINS))
    observe(observations, settings, context, split(spectra[-1]), zeros(BINS))
    turned = Rotation.from_euler("zx", [40, tilt_deg], degrees=True).as_matrix().astype(np.float32)
    scan(search, observations, response, turned)

    steering = zeros(len(search.cells), count, 2, BINS)
    for direction, out in zip(search.cells @ turned, steering, strict=True):
        steer(response, direction, out)
    assert observations.chosen[0] > 20
    for n, k in enumerate(observations.bins[: observations.chosen[0]]):
        lower = np.zeros((count, count), complex)
        lower[np.tril_indices(count)] = background.covariance[k // LANES, :, :, k % LANES] @ (1, 1j)
        covariance = lower + np.tril(lower, -1).conj().T + settings.background_loading * lower.trace() * np.eye(count)
        vectors = np.vstack([spectra[-1, :, k], steering[..., k] @ (1, 1j)])
        whitened = np.linalg.solve(np.linalg.cholesky(covariance), vectors.T)
        whitened /= np.linalg.norm(whitened, axis=0)
        match, direct = np.abs(whitened[:, 0].conj() @ whitened[:, 1:]) ** 2, observations.direct_power
        expected = (1 - match * direct / (1 + direct)) ** -count / (1 + direct)
        np.testing.assert_allclose(search.ratios[n], expected, rtol=0.05)


@pytest.mark.parametrize("rate", [0, 12 * DEGREE, -90 * DEGREE])
def test_the_motion_filter_learns_a_talkers_pace(rate):
    track, room = np.zeros(1, TRACK)[0], np.zeros(TRACK["modes"].shape)
    movement.place(track, 0.0, 6 * DEGREE)
    truth, information = rate * HOP_S * np.arange(400), 1 / (2 * DEGREE) ** 2
    for heard in truth + np.random.default_rng(0).normal(0, 2 * DEGREE, 400):
        movement.predict(track, 0.0, room)
        movement.correct(track, (heard - track["azimuth"]) * information, information)
    assert track["azimuth"] == pytest.approx(truth[-1], abs=DEGREE)
    assert track["rate"] == pytest.approx(rate, abs=2 * DEGREE)
    assert (track["modes"][STILL, movement.WEIGHT] > 0.5) == (rate == 0)


def test_work_is_staggered_by_bins_and_not_by_vectors():
    """So the result does not depend on the lane count."""
    background, updated = new_background(ring(3)), []
    for spectrum in noise(3, 3, BINS):
        before = background.covariance.copy()
        learn_background(background, TrackerSettings(), split(spectrum), zeros(BINS))
        updated.append((background.covariance != before)[:, 0, 0].ravel())
    stripes = np.arange(BINS) // 16 % 2 == 1
    np.testing.assert_array_equal(updated[1:], [stripes, ~stripes])
