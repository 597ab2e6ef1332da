"""Random scenes: who speaks where, and what else is heard."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from steadybeam.constants import RATE
from steadybeam.scoring.bearings import angle_error_deg
from steadybeam.simulate import DiffuseNoise, Fan, Loudspeaker, MicErrors, Room, Scene, Source
from steadybeam.simulate.movement import unit_vectors
from steadybeam.simulate.scene import Curve, Spans
from training.devices import Device, log_uniform, measured_room, on_board_m, random_device, random_room
from training.sounds import Sounds

SECONDS = 10
SAMPLES = SECONDS * RATE
_SPEECH_DB = -30.0
_TIME_S = np.linspace(0, SECONDS, 50 * SECONDS + 1)
_APART_DEG = 25
_DISTANCES_M = ((0.25, 0.5), (0.5, 1), (1, 2), (2, 3), (3, 5))


def random_scene(sounds: Sounds, rng: Generator) -> Scene:
    """The first talker is the target."""
    kind = rng.random()
    return (_easy if kind < 0.09 else _commands if kind < 0.36 else _conversation)(sounds, rng)


def _easy(sounds: Sounds, rng: Generator) -> Scene:
    """One voice in a dry, quiet room, which is to be left alone."""
    device = random_device(sounds.heads, rng, on_body=0.3)
    room = replace(random_room(device, rng, 0.2, 0.1), rt60_s=rng.choice([0, rng.uniform(0.08, 0.25)]))
    stage = _Stage(sounds, rng, device, room)
    talker = stage.source(sounds.voice(rng, SAMPLES, 0.25), _SPEECH_DB, _spans_s(rng, 0.7))
    return stage.scene([talker], mic_errors=MicErrors(noise_db=_SPEECH_DB - rng.uniform(30, 60)))


def _commands(sounds: Sounds, rng: Generator) -> Scene:
    """A smart speaker at home hears a few words at a time, beside a television, radio or noise, or its own reply."""
    device = random_device(sounds.heads, rng, on_body=0.12)
    stage = _Stage(sounds, rng, device, random_room(device, rng, by_wall=0.7, on_table=0.4), far=0.45, away=0.5)
    starts_s = np.cumsum([rng.uniform(0.2, 2.5), *rng.uniform(2.6, 4.5, 3)])
    spans_s = [(start, start + rng.uniform(0.6, 2.4)) for start in starts_s]
    talkers, noises = [stage.source(sounds.voice(rng, SAMPLES, 0.04), _SPEECH_DB, spans_s, walks=0.05)], []
    beside = rng.choice(["nothing", "television", "radio", "noise", "reply"], p=[0.18, 0.23, 0.18, 0.16, 0.25])
    level_db = _SPEECH_DB - rng.uniform(-6, 12)
    if beside == "television":  # Its dialogue is speech like any other, and so a talker.
        talkers.append(stage.source(sounds.broadcast(rng, SAMPLES), level_db, None, walks=0))
        if rng.random() < 0.5:
            noises.append(
                replace(talkers[1], signal=sounds.radio(rng, SAMPLES), level_db=level_db - rng.uniform(4, 15))
            )
    elif beside in ("radio", "noise"):
        signal = (sounds.radio if beside == "radio" else sounds.disturbance)(rng, SAMPLES)
        noises.append(stage.source(signal, level_db, None, walks=0))
    loudspeaker = stage.loudspeaker(speaking=0.7, cheap=0.85) if beside == "reply" else None
    return stage.scene(talkers, noises=noises, loudspeaker=loudspeaker, diffuse_noise=stage.diffuse_noise(0.3, 12, 35))


def _conversation(sounds: Sounds, rng: Generator) -> Scene:
    if sounds.rooms and rng.random() < 0.17:
        device, room = measured_room(sounds.rooms, rng)
    else:
        device = random_device(sounds.heads, rng, on_body=0.35)
        room = random_room(device, rng, by_wall=0.24, on_table=0.12)
    stage = _Stage(sounds, rng, device, room)
    count = rng.choice([1, 2, 3, 4], p=[0.16, 0.66, 0.15, 0.03])
    levels_db = _SPEECH_DB + np.append(0, rng.normal(-1, 3.5, count - 1))
    vocal, always, disturbed = (0.2, 0.35, 0.35) if count == 1 else (0.05, 0.6, 0.17)
    talkers = [stage.source(sounds.voice(rng, SAMPLES, vocal), level, _spans_s(rng, always)) for level in levels_db]

    noises, fan = [], None
    if rng.random() < disturbed:
        noises.append(
            stage.source(sounds.disturbance(rng, SAMPLES), _SPEECH_DB - rng.uniform(-6, 15), _spans_s(rng, 0.5))
        )
        if rng.random() < 0.25:  # Then only its sound tells it from the talker.
            noises = [
                replace(talkers[0], signal=noises[0].signal, level_db=noises[0].level_db, spans_s=noises[0].spans_s)
            ]
    if rng.random() < 0.17:
        whirr = sounds.disturbance(rng, SAMPLES) if rng.random() < 0.5 else None
        fan = Fan(whirr, on_board_m(room, rng), _SPEECH_DB - rng.uniform(-7, 12), _spans_s(rng, 0.7))
    return stage.scene(
        talkers,
        yaw_deg=0.0 if room.responses else _yaw_deg(rng),
        noises=noises,
        diffuse_noise=stage.diffuse_noise(0.25, 0, 28),
        fan=fan,
        loudspeaker=stage.loudspeaker(speaking=0.25, cheap=0.4) if rng.random() < disturbed else None,
    )


class _Stage:
    """A device in a room. `far` and `away` are the chances of a source over 2 m off, and of one turned away."""

    def __init__(
        self, sounds: Sounds, rng: Generator, device: Device, room: Room, far: float = 0.17, away: float = 0.2
    ) -> None:
        self._sounds, self._rng, self._device, self._room, self._away = sounds, rng, device, room, away
        self._distance_odds = [*(1 - far) * np.array([0.08, 0.17, 0.75]), far / 2, far / 2]
        self._taken_deg: list[float] = []

    def scene(self, talkers: list[Source], **parts: Any) -> Scene:
        parts = {"mic_errors": self._mic_errors(), "imu": None, "seed": int(self._rng.integers(2**31))} | parts
        return Scene(self._device.mics, SECONDS, talkers, self._room, body=self._device.body, **parts)

    def source(self, signal: NDArray, level_db: float, spans_s: Spans, walks: float = 0.2) -> Source:
        rng = self._rng
        facing_deg = rng.uniform(-170, 170) if rng.random() < self._away else rng.choice([0, rng.normal(0, 25)])
        # A cardioid's back is silent, but a head's is only some 10 dB down.
        directivity = rng.uniform(0.15, 0.35) if abs(facing_deg) > 80 else rng.choice([0.5, rng.uniform(0.1, 0.5)])
        return Source(signal, *self._place(walks), level_db, spans_s, directivity, facing_deg)

    def diffuse_noise(self, chance: float, least_db: float, most_db: float) -> DiffuseNoise | None:
        """So far below the speech."""
        if self._rng.random() >= chance:
            return None
        level_db = _SPEECH_DB - self._rng.uniform(least_db, most_db)
        return DiffuseNoise(self._sounds.ambience(self._rng, SAMPLES), level_db)

    def loudspeaker(self, speaking: float, cheap: float) -> Loudspeaker:
        rng = self._rng
        good = Loudspeaker(
            self._sounds.playback(rng, SAMPLES, speaking),
            on_board_m(self._room, rng),
            _SPEECH_DB + rng.choice([rng.uniform(3, 25), rng.uniform(18, 25)]),
            _spans_s(rng, 0.6),
            delay_s=0.005 + 0.45 * rng.random() ** 3,
            drift_ppm=rng.choice([0, rng.uniform(-100, 100)], p=[0.75, 0.25]),
            distortion=rng.uniform(0.005, 0.06),
        )
        if rng.random() >= cheap:
            return good
        most = {"resonance_db": 6, "limiter_db": 10, "clipping_db": 3, "lopsided": 0.2, "rattle": 0.02}
        flaws: dict[str, Any] = {name: rng.uniform(0, top) * (rng.random() < 0.6) for name, top in most.items()}
        return replace(good, low_cut_hz=log_uniform(rng, 120, 500), **flaws)

    def _place(self, walks: float) -> tuple[Curve, float, float]:
        """Azimuth, distance and elevation: inside the room, and apart from the other sources if there is space."""
        rng, room = self._rng, self._room
        wanted_m = rng.uniform(*_DISTANCES_M[rng.choice(len(_DISTANCES_M), p=self._distance_odds)])
        walk_deg = rng.uniform(-25, 25) * SECONDS if rng.random() < walks and not room.responses else 0
        for ease in 0.985 ** np.arange(1000):
            distance_m = max(wanted_m * ease, self._device.radius_m + 0.15)
            azimuth_deg = rng.uniform(0, 360)
            elevation_deg = rng.uniform(-8, 25) if rng.random() < 0.75 else rng.uniform(20, 65)
            if room.above_table_m:
                elevation_deg = max(elevation_deg, rng.uniform(4, 12))
            path = unit_vectors(azimuth_deg + np.linspace(0, walk_deg * ease, 40), np.full(40, elevation_deg))
            if room.responses:
                index = rng.integers(len(room.responses.taps))
                azimuth_deg, elevation_deg = room.responses.azimuth_deg[index], room.responses.elevation_deg[index]
            apart_deg = angle_error_deg(self._taken_deg, azimuth_deg)
            if (apart_deg > _APART_DEG * min(1, 4 * ease)).all() and (
                room.responses or room.contains(path * (distance_m + 0.2)).all()
            ):
                break
        self._taken_deg.append(azimuth_deg)
        walk = [(0, azimuth_deg), (SECONDS, azimuth_deg + walk_deg * ease)]
        return walk if walk_deg else azimuth_deg, distance_m, elevation_deg

    def _mic_errors(self) -> MicErrors:
        rng = self._rng
        snr_db = rng.uniform(-6, 13) if rng.random() < 0.22 else rng.uniform(20, 55)
        roughness = rng.choice([0, rng.random(), rng.uniform(1, 2)], p=[0.55, 0.35, 0.1])
        inverted = [int(rng.integers(len(self._device.mics)))] if rng.random() < 0.04 else []
        position_m = 0.002 * min(roughness, 1)
        return MicErrors(1 + 2 * roughness, 1.5 * roughness, 8 * roughness, position_m, _SPEECH_DB - snr_db, inverted)


def _yaw_deg(rng: Generator) -> Curve:
    """Still, or turning in bursts like a head, or sweeping to and fro."""
    kind = rng.random()
    if kind < 0.4:
        return 0.0
    if kind < 0.75:
        starts_s = np.cumsum(rng.uniform(0.5, 4, 8))
        turns = [rng.uniform(-70, 70) * np.tanh((_TIME_S - start) / rng.uniform(0.25, 0.8)) for start in starts_s]
        yaw = np.sum(turns, axis=0)
    else:
        swing = rng.uniform(30, 120)
        travelled = np.maximum(_TIME_S - rng.uniform(0, 3), 0) * np.exp(rng.uniform(np.log(10), np.log(200)))
        yaw = gaussian_filter1d(np.abs(travelled % (2 * swing) - swing), 2)
    return np.column_stack([_TIME_S, yaw - yaw[0]])


def _spans_s(rng: Generator, always: float) -> Spans:
    """Turns and pauses, or single syllables."""
    if rng.random() < always:
        return None
    longest_s = rng.choice([0.7, 7.0], p=[0.15, 0.85])
    spans, start = [], 6 * rng.random() ** 2
    while start < SECONDS:
        spans.append((start, start + rng.uniform(0.25, longest_s)))
        start = spans[-1][1] + rng.uniform(0.3, 3.5)
    return spans
