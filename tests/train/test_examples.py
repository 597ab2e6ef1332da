import numpy as np
import pytest

from engine.scenery import ring, talker
from steadybeam.bundled import load_voice
from steadybeam.separation import beams
from steadybeam.simulate import Room, Scene
from training import examples
from training.examples import make_example
from training.sounds import Sounds


@pytest.fixture(scope="module")
def sounds():
    return Sounds([load_voice(0), load_voice(2)], [], [])


def test_a_seed_fixes_an_example(sounds):
    np.testing.assert_equal(make_example(sounds, 3, 1), make_example(sounds, 3, 1))
    assert not np.array_equal(make_example(sounds, 4, 1).target, make_example(sounds, 3, 1).target)


@pytest.mark.parametrize("index", range(3))
def test_the_target_is_in_the_beams_at_unit_gain(sounds, index, monkeypatch):
    """In a free field, so that the talker's own reflections do not count as gain."""

    def scene(sounds, rng):
        talkers = [talker(0, rng.uniform(-180, 180), distance_m=3)]
        return Scene(ring(3 + index), 4, talkers, Room((9, 9, 3), 0), [(0, 0), (4, 60)], imu=None)

    monkeypatch.setattr(examples, "random_scene", scene)
    example = make_example(sounds, 0, index)
    assert all(np.isfinite(array).all() for array in example)
    target = example.target.astype(float)
    for beam in (beams.ADAPTIVE, beams.SUPERDIRECTIVE, beams.SUMMED):
        assert np.sum(target * example.candidates[:, beam]) / np.sum(target**2) == pytest.approx(1, abs=0.05)
