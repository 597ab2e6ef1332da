"""Runs a scene through the engine itself, and pairs the networks' inputs with what they should give.

So the refiner learns on beams that the real tracker aimed and the real self-calibration shaped, faults included.
"""

from collections import defaultdict
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from steadybeam import Bearing, Engine, MicArray, Orientations
from steadybeam.constants import BINS, HOP_S
from steadybeam.kernels.compiled import Floats, zeros
from steadybeam.methods.steady import Steady
from steadybeam.network.bands import BANDS, pool
from steadybeam.selection.method import Options
from steadybeam.separation import beams
from steadybeam.simulate import Rendering, Scene, render
from steadybeam.spectral.frames import Frames, Separated, joined
from steadybeam.spectral.stft import Analysis
from training.scenes import random_scene
from training.sounds import Sounds

_DOMINANT_DB = 2.0
"""A bin is worth localising when one talker's direct sound is this far above all the rest."""
_EARLY_S = 0.003
"""Reflections this early, from a near wall or a table, are part of the array's response and count as direct sound."""
_LEAST_AIM = 0.55
"""The share of the target's direct sound that their beam must catch. Below it the tracker has lost them."""

Spectra = NDArray[np.complex64]


class Example(NamedTuple):
    """Arrays or tensors, with frames first. Spectra are scaled to make the summed beam's mean power one."""

    mask_features: Any
    mask_labels: Any
    """[frame, band, dominance or speech gain or speech share]"""
    refiner_features: Any
    candidates: Any
    target: Any


class _Tapped(Steady):
    """The default method, one frame at a time, keeping what its networks were given for the target."""

    def __init__(self, array: MicArray, weights: Path | None) -> None:
        super().__init__(array, Options(max_suppression_db=200, weights=weights))  # With a limit, it never rests.
        self.taps: dict[str, list[Floats]] = defaultdict(list)

    def process(self, frames: Frames) -> Separated:
        parts, streams = [], self.stages.separator.streams
        for frame in range(len(frames.spectra)):
            parts.append(self._separate(Frames(*(each[frame : frame + 1] for each in frames))))
            targets = parts[-1].slots["target"][0]
            taps = {
                "spectra": frames.spectra[frame],
                "mask_features": self.stages.estimator.features.by_band,
                "refiner_features": streams.refiner.features,
                "candidates": streams.beamformer.candidates,
                "steering": streams.steering[targets.argmax()] * targets.any(),
            }
            for name, values in taps.items():
                self.taps[name].append(values.copy())
        return joined(parts)


def make_example(sounds: Sounds, seed: int, index: int, weights: Path | None = None) -> Example:
    """From the first of this index's scenes in which the engine, with these `weights`, keeps its target."""
    for attempt in count():
        rng = np.random.default_rng([seed, index, attempt])
        scene = random_scene(sounds, rng)
        rendering = render(scene, early_s=_EARLY_S)
        taps = _run(scene, rendering, rng.normal(0, 5), weights)
        images = np.asarray(rendering.early_images)
        direct = np.stack([_complex(Analysis(len(scene.mics)).process(image)) for image in images])
        caught = np.mean(direct[0] * _complex(taps["steering"]).conj(), axis=1)
        power = _power(direct[0])
        if taps["steering"].any(axis=(1, 2, 3)).all() and np.sum(np.abs(caught) ** 0.6) > _LEAST_AIM**0.3 * np.sum(
            power**0.3
        ):
            break
    # The level is the microphones' mean. The phase is the beam's, since a learned response has no origin.
    target = caught * np.sqrt(power) / (np.abs(caught) + 1e-15)
    labels = _mask_labels(rendering, _complex(taps["spectra"]), direct)
    scale = 1 / np.sqrt(np.square(taps["candidates"][:, beams.SUMMED]).mean())
    by_band = (array.swapaxes(1, 2) for array in (taps["mask_features"], labels, taps["refiner_features"]))
    arrays = *by_band, taps["candidates"] * scale, np.stack([target.real, target.imag], axis=1) * scale
    return Example(*(array.astype(np.float16, "C") for array in arrays))


def _run(scene: Scene, rendering: Rendering, error_deg: float, weights: Path | None) -> dict[str, Floats]:
    array = MicArray(scene.mics)
    engine = Engine(array)
    engine.method = method = _Tapped(array, weights)
    turned, first_word = rendering.world_from_array, rendering.active[0].argmax()
    x, y, _ = rendering.world_direction[0, first_word] @ turned[0]
    engine.follow(Bearing(np.degrees(np.arctan2(y, x)) + error_deg))
    yaw_deg = np.degrees(np.unwrap(np.arctan2(turned[:, 1, 0], turned[:, 0, 0])))
    engine.process(
        rendering.mixture,
        rendering.playback,
        Orientations.from_yaw(np.arange(len(turned), dtype=float) * HOP_S, yaw_deg),
    )
    return {name: np.stack(frames) for name, frames in method.taps.items()}


def _complex(spectra: Floats) -> Spectra:
    return spectra[..., 0, :] + 1j * spectra[..., 1, :]


def _power(spectra: Spectra) -> Floats:
    """The mean over the microphones."""
    return np.mean(spectra.real**2 + spectra.imag**2, axis=-2)


def _mask_labels(rendering: Rendering, spectra: Spectra, direct: Spectra) -> Floats:
    ratio = np.max([_power(talker) / (_power(spectra - talker) + 1e-20) for talker in direct], axis=0)
    dominance = expit((10 * np.log10(ratio + 1e-9) - _DOMINANT_DB) / 1.5)
    gain = np.minimum(np.sqrt(_power(direct.sum(axis=0)) / (_power(spectra) + 1e-20)), 1)
    speech = _complex(Analysis(1).process(rendering.talker_images[:, :, :1].sum(axis=0)))[:, 0]
    share = expit(np.log((np.abs(speech) + 1e-12) / (np.abs(spectra[:, 0] - speech) + 1e-12)) * 3)
    labels = zeros(len(spectra), 3, BANDS)
    pool(np.stack([dominance, gain, share], axis=1).reshape(-1, BINS).astype(np.float32), labels.reshape(-1, BANDS))
    return labels
