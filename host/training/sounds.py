"""The sounds that training scenes are made of, varied so that a few hours go a long way."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.random import Generator
from scipy.fft import next_fast_len
from scipy.ndimage import uniform_filter1d
from scipy.signal import butter, istft, resample, sosfilt, stft
from scipy.special import diric

from steadybeam.constants import RATE
from steadybeam.errors import SteadybeamError
from steadybeam.kernels.compiled import Floats
from steadybeam.simulate import Responses, make_music, read_responses
from training.recordings import Corpus, draw, find_corpora

Sources = Sequence[Corpus | Floats]

_RUMBLE = butter(2, 55, "high", fs=RATE, output="sos")


def _coloured(sound: Floats, rng: Generator, spread_db: float) -> Floats:
    """Through a random, smooth equaliser."""
    spectrum = np.fft.rfft(sound)
    octaves = np.log2(np.linspace(1, 128, len(spectrum)))
    gain_db = np.interp(octaves, np.arange(8), rng.normal(0, spread_db, 8))
    return sosfilt(_RUMBLE, np.fft.irfft(spectrum * 10 ** (gain_db / 20), len(sound))).astype(np.float32)


def _excerpt(sources: Sources, rng: Generator, samples: int, speed_spread: float) -> Floats:
    stretch = draw(sources, rng, next_fast_len(int(samples * np.exp(rng.normal(0, speed_spread)))))
    return resample(stretch, samples)  # By FFT: a filter's roll-off would teach that nothing near 8 kHz is speech.


def _through_loudspeaker(sound: Floats, rng: Generator) -> Floats:
    """Compressed for broadcast, and short of bass."""
    bass_cut = butter(2, rng.uniform(70, 350), "high", fs=RATE, output="sos")
    return sosfilt(bass_cut, np.tanh(sound / (rng.uniform(2, 8) * sound.std()))).astype(np.float32)


def sung(speech: Floats, rng: Generator, samples: int) -> Floats:
    """A vocoder: the speech's formants, drawn out, on a tune with glides and vibrato."""
    time_s = np.arange(samples) / RATE
    changes_s = np.cumsum(rng.uniform(0.2, 1.3, 5 * samples // RATE + 1))
    semitones = rng.integers(-5, 6, len(changes_s) + 1)[np.searchsorted(changes_s, time_s)]
    vibrato = rng.uniform(0, 0.8) * np.sin(2 * np.pi * rng.uniform(4.5, 7) * time_s)
    wander = uniform_filter1d(rng.standard_normal(samples), 600) * rng.uniform(1, 5)
    pitch_hz = rng.uniform(110, 480) * 2 ** ((uniform_filter1d(1.0 * semitones, 1000) + vibrato + wander) / 12)
    pulses = diric(2 * np.pi * (np.cumsum(pitch_hz) / RATE % 1), 2 * int(RATE / 2 / pitch_hz.max()) + 1)
    voiced, breath = stft([(pulses - pulses.mean()) / pulses.std(), rng.standard_normal(samples)])[2]
    formants = np.sqrt(uniform_filter1d(np.abs(stft(speech)[2]) ** 2, 5, axis=0).clip(0))
    loudness = np.linalg.norm(formants, axis=0) + 1e-9
    voicing = (np.linalg.norm(formants[: len(formants) // 3], axis=0) / loudness) ** 2  # The share below 2.7 kHz.
    vowel = (voicing > 0.8) & (loudness > np.median(loudness))
    moments = np.searchsorted(np.cumsum(1 + rng.uniform(2, 8) * vowel), np.arange(voiced.shape[1]))
    carrier = voicing[moments] * voiced + (rng.uniform(0.02, 0.3) + 1 - voicing[moments]) * breath
    held = uniform_filter1d((formants / loudness**0.4)[:, moments], 5, axis=1)
    return istft(carrier * held)[1][:samples].astype(np.float32)


def knocks(rng: Generator, samples: int) -> Floats:
    """Claps, steps, dishes and doors: bursts that ring or hiss as they die away."""
    time_s = np.arange(RATE) / RATE
    sound = np.zeros(samples + RATE, np.float32)
    for start in rng.integers(samples, size=rng.integers(4, 40)):
        ring = np.sin(2 * np.pi * np.outer(np.exp(rng.uniform(4.6, 8.8, 4)), time_s)).sum(axis=0)
        burst = rng.random() ** 2 * ring + rng.random() * rng.standard_normal(RATE)
        sound[start : start + RATE] += rng.uniform(0.2, 1) * burst * np.exp(-time_s / np.exp(rng.uniform(-5.5, -1.8)))
    return sound[:samples]


def motor(rng: Generator, samples: int) -> Floats:
    """Servos, alarms and appliances: a whine and a rush that start, glide and stop."""
    knots = np.sort(rng.uniform(0, samples, rng.integers(4, 30)))
    glide = np.interp(np.arange(samples), knots, rng.normal(0, rng.uniform(0, 0.4), len(knots)))
    pitch_hz = np.exp(rng.uniform(4, 7.5) + glide)
    phase = (2 * np.pi * np.cumsum(pitch_hz) / RATE % (2 * np.pi)).astype(np.float32)
    orders = [order for order in range(1, rng.integers(2, 16)) if order * pitch_hz.max() < RATE / 2]
    whine = sum(rng.random() * np.sin(order * phase) for order in orders)
    running = np.searchsorted(knots, np.arange(samples)) % 2 if rng.random() < 0.7 else 1
    return ((whine + rng.uniform(0.02, 1.2) ** 2 * rng.standard_normal(samples)) * running).astype(np.float32)


@dataclass(frozen=True)
class Sounds:
    voices: Sources
    noises: Sources = ()
    pieces: Sources = ()
    vocals: Sources = ()
    """Song, laughter and shouts."""
    heads: list[Responses] = field(default_factory=list)
    """Measured without a room."""
    rooms: list[Responses] = field(default_factory=list)

    @classmethod
    def read(
        cls,
        speech: Iterable[Path],
        noise: Iterable[Path] = (),
        music: Iterable[Path] = (),
        vocal: Iterable[Path] = (),
        responses: Path | None = None,
    ) -> "Sounds":
        """Takes folders. Responses that last under 50 ms are of a body alone."""
        paths = sorted(path for path in responses.iterdir() if path.suffix in (".npz", ".sofa")) if responses else []
        if responses and not paths:
            raise SteadybeamError(f"{responses} holds no responses; give a folder of SOFA or .npz files")
        measured = [read_responses(path) for path in paths]
        return cls(
            find_corpora(speech),
            find_corpora(noise),
            find_corpora(music),
            find_corpora(vocal),
            heads=[each for each in measured if each.taps.shape[2] < RATE // 20],
            rooms=[each for each in measured if each.taps.shape[2] >= RATE // 20],
        )

    def voice(self, rng: Generator, samples: int, vocal: float) -> Floats:
        """Speech or, with the chance `vocal`, song, laughter or shouts."""
        if rng.random() >= vocal:
            return self.speech(rng, samples)
        if self.vocals and rng.random() < 0.5:
            return _coloured(_excerpt(self.vocals, rng, samples, 0.1), rng, 3)
        return _coloured(sung(self.speech(rng, samples), rng, samples), rng, 3)

    def speech(self, rng: Generator, samples: int) -> Floats:
        voice = _excerpt(self.voices, rng, samples, rng.choice([0, 0.09]))
        if rng.random() < 0.3:  # Some voices and microphones hiss far more than audiobooks do.
            treble = butter(3, rng.uniform(4000, 7200), "high", fs=RATE, output="sos")
            voice = voice + rng.uniform(1, 6) * sosfilt(treble, voice)
        return _coloured(voice, rng, rng.uniform(0, 4))

    def ambience(self, rng: Generator, samples: int) -> Floats:
        if self.noises and rng.random() < 0.7:
            return _coloured(_excerpt(self.noises, rng, samples, 0.2), rng, 5)
        return _coloured(rng.standard_normal(samples, np.float32), rng, 9)

    def disturbance(self, rng: Generator, samples: int) -> Floats:
        kind = (self.ambience, self.ambience, knocks, knocks, motor, motor, self._music, self._music)[rng.integers(8)]
        return _coloured(kind(rng, samples), rng, 6)

    def broadcast(self, rng: Generator, samples: int) -> Floats:
        return _through_loudspeaker(self.speech(rng, samples), rng)

    def radio(self, rng: Generator, samples: int) -> Floats:
        return _through_loudspeaker(_coloured(self._music(rng, samples), rng, 3), rng)

    def playback(self, rng: Generator, samples: int, speaking: float) -> Floats:
        """With the chance `speaking`, a reply. Otherwise music, which may have a voice over it."""
        if rng.random() < speaking:
            sound = self.speech(rng, samples)
        else:
            music, voice = self._music(rng, samples), self.voice(rng, samples, 0.5)
            sound = _coloured(music / music.std() + rng.choice([0, 0, 0.7]) * voice / voice.std(), rng, 4)
        return 0.9 * sound / np.abs(sound).max()

    def _music(self, rng: Generator, samples: int) -> Floats:
        if self.pieces and rng.random() < 0.8:
            return _excerpt(self.pieces, rng, samples, 0.1)
        return np.ravel(make_music(samples / RATE, int(rng.integers(2**31))))[:samples]
