import numpy as np
import pytest

from echo.rooms import SAMPLES, SECONDS, cancel, chime, echo_of, limited, music, ratio_db, reduction_db, span, talker
from steadybeam.bundled import load_voice
from steadybeam.constants import HOP, RATE
from steadybeam.echo import EchoCanceller
from steadybeam.errors import SteadybeamError


def switched(before, after, at_s=4.003):
    return np.where(np.arange(SAMPLES)[:, None] < at_s * RATE, before, after)


@pytest.mark.parametrize("mics", [1, 2, 7, 16])
def test_converges_in_constant_double_talk(mics):
    echo = echo_of(music(), mics=mics)
    assert reduction_db(echo, music(), 1, 2) > 22
    assert reduction_db(echo, music()) > 32


def test_reusing_the_last_hops_estimate_changes_nothing():
    """A limiter starts at 1.2 s, and the delay then jumps, so the filter and its reference change in every way."""
    played = music()[: 3 * RATE // HOP * HOP].reshape(-1, 1)
    heard = switched(switched(echo_of(music()), echo_of(limited(music())), 1.2), np.roll(echo_of(music()), 700, 0), 2)
    reusing, afresh, reused = EchoCanceller(heard.shape[1]), EchoCanceller(heard.shape[1]), 0
    for start in range(0, len(played), HOP):
        hop = heard[start : start + HOP], played[start : start + HOP]
        afresh.state[:] = reusing.state
        afresh.state["error"]["changes"] = -2
        before = reusing.state["error"]["changes"].item()
        expected, power = afresh.process(*hop).echo_power, reusing.process(*hop).echo_power
        np.testing.assert_allclose(power, expected, atol=1e-4 * expected.max())
        reused += reusing.state["error"]["changes"].item() == before + 1
    assert 0 < reused < len(played) // HOP


def test_converges_under_a_talker_as_loud_as_the_echo():
    assert reduction_db(echo_of(music()), music(), near=talker(0.05)) > 23


@pytest.mark.parametrize(
    "playback", [load_voice(0, SECONDS), np.sin(np.arange(SAMPLES) / 5) / 2], ids=["speech", "tone"]
)
def test_cancels_more_than_music(playback):
    assert reduction_db(echo_of(playback), playback) > 28


@pytest.mark.parametrize("delay_ms", [0, 3, 8, 136, 500, 1000])
def test_finds_the_delay(delay_ms):
    echo = echo_of(music(), delay_ms)
    assert cancel(echo + talker(), music())[1].delay_ms == pytest.approx(delay_ms + 0.3, abs=0.3)
    assert reduction_db(echo, music()) > 28


@pytest.mark.parametrize("delay_ms", [40, 700])
def test_finds_the_delay_from_a_chime(delay_ms):
    playback = np.tile(np.r_[np.zeros(RATE), chime(), np.zeros(5 * RATE // 2)], 2)
    echo = echo_of(playback, delay_ms)
    assert cancel(echo + talker(0), playback)[1].delay_ms == pytest.approx(delay_ms, abs=5)
    assert reduction_db(echo, playback, 5, 7, near=talker(0)) > 15


@pytest.mark.parametrize("drift_ppm", [-100, 0, 15, 100])
def test_follows_drift(drift_ppm):
    echo = echo_of(music(), drift_ppm=drift_ppm)
    assert cancel(echo + talker(), music())[1].drift_ppm == pytest.approx(drift_ppm, abs=2)
    assert reduction_db(echo, music()) > 30


def test_follows_drift_that_uses_up_a_short_delay():
    playback = np.tile(music(), 4)
    echo = echo_of(playback, delay_ms=4, drift_ppm=-100)
    assert reduction_db(echo, playback, 25, 28, near=np.tile(talker(), (4, 1))) > 25


CHANGES = {
    "one sample later": lambda: np.roll(echo_of(music()), 1, axis=0),
    "1 ms later": lambda: echo_of(music(), 41),
    "200 ms later": lambda: echo_of(music(), 240),
    "800 ms later": lambda: echo_of(music(), 840),
    "30 ms sooner": lambda: echo_of(music(), 10),
    "10 dB louder": lambda: echo_of(music()) * 3.2,
    "6 dB softer": lambda: echo_of(music()) / 2,
    "moved": lambda: echo_of(music(), room=1),
}


@pytest.mark.parametrize("change", CHANGES)
def test_recovers_within_two_seconds(change):
    assert reduction_db(switched(echo_of(music()), CHANGES[change]()), music(), 5.5, 6) > 21


@pytest.mark.parametrize("drift_ppm", [0, 90])
def test_keeps_its_filter_through_silence(drift_ppm):
    playback = np.r_[music(), np.zeros(3 * SAMPLES - RATE), chime(), 0 * chime()]
    echo = echo_of(playback, drift_ppm=drift_ppm)
    assert reduction_db(echo, playback, 31, 31.3, near=np.tile(talker(), (4, 1))) > 24


def test_keeps_its_filter_while_the_microphones_are_muted():
    on = np.ones((SAMPLES, 1))
    on[span(4, 6.4)] = 0
    assert reduction_db(on * echo_of(music()), music(), 6.4, 6.9, near=on * talker()) > 26


def test_cancels_two_loudspeakers_with_different_signals():
    echo = echo_of(music(0)) + echo_of(music(1), 41, room=1)
    assert reduction_db(echo, np.c_[music(0), music(1)]) > 27


def test_equal_channels_are_mono():
    echo = echo_of(music())
    assert reduction_db(echo, np.c_[music(), music()]) == pytest.approx(reduction_db(echo, music()), abs=1)


@pytest.mark.parametrize(("playback_db", "audio_db"), [(25, 0), (-40, 0), (25, -40), (90, 90)])
def test_levels_do_not_matter(playback_db, audio_db):
    gain = 10 ** (audio_db / 20)
    assert reduction_db(gain * echo_of(music()), music() * 10 ** (playback_db / 20), near=gain * talker()) > 32


def test_cancels_playback_that_was_played_clipped():
    clipped = np.clip(18 * music(), -1, 1)
    assert reduction_db(echo_of(clipped), clipped) > 28


def test_an_offset_is_neither_removed_nor_in_the_way():
    assert reduction_db(echo_of(music()), music(), near=talker() + 0.2) > 32


@pytest.mark.parametrize("level", [0, 1e-30, 1e-5])
def test_silent_playback_changes_nothing(level):
    cancelled, status = cancel(talker(0.05), level * music())
    np.testing.assert_array_equal(cancelled.audio, talker(0.05).astype(np.float32))
    assert not cancelled.echo_power.any() and not cancelled.residual_power.any()
    assert status.delay_ms is None and not status.unmatched


@pytest.mark.parametrize("playback", [music(2), load_voice(2, SECONDS)], ids=["music", "speech"])
def test_unrelated_playback_changes_nothing_and_is_reported(playback):
    audio = (talker(0.05) + echo_of(music(3))).astype(np.float32)
    cancelled, status = cancel(audio, playback)
    np.testing.assert_array_equal(cancelled.audio, audio)
    assert not cancelled.residual_power[200:].any()
    assert status.unmatched and status.delay_ms is None and status.reduction_db == 0


def test_batches_change_nothing():
    audio, playback = switched(echo_of(music()), echo_of(limited(music()), 90)) + talker(), np.c_[music(), music(1)]
    playback[: 2 * RATE, 1] = playback[: 2 * RATE, 0]
    cuts = HOP * np.unique(np.random.default_rng(0).integers(1, SAMPLES // HOP, 150))
    canceller = EchoCanceller(2)
    parts = [canceller.process(*pair) for pair in zip(np.split(audio, cuts), np.split(playback, cuts), strict=True)]
    for whole, pieces in zip(cancel(audio, playback)[0], zip(*parts, strict=True), strict=True):
        np.testing.assert_array_equal(np.concatenate(pieces), whole)


def test_stays_finite_on_hostile_input():
    rng = np.random.default_rng(0)
    canceller = EchoCanceller(2)
    for _ in range(150):
        count = HOP * rng.integers(1, 40)
        shape = rng.choice([rng.standard_normal(count), np.ones(count), np.arange(count) % 2, np.arange(count) == 7])
        audio_gain, playback_gain = rng.choice([0, 1e-30, 1e-6, 1e-3, 1, 2e4], 2)
        audio = audio_gain * np.c_[np.roll(shape, 50), -shape]
        assert all(np.isfinite(part).all() for part in canceller.process(audio, playback_gain * shape[:, None]))
    audio = echo_of(music()) + talker()
    left = canceller.process(audio, music()[:, None]).audio - talker()
    assert ratio_db(audio[span(6, 8)], left[span(6, 8)]) > 15


@pytest.mark.parametrize(("audio", "playback"), [((256, 3), (256, 1)), ((300, 2), (300, 1)), ((256, 2), (256, 3))])
def test_refuses_wrong_shapes(audio, playback):
    with pytest.raises(SteadybeamError, match="a multiple of 256"):
        EchoCanceller(2).process(np.zeros(audio), np.zeros(playback))


def test_refuses_too_many_microphones():
    with pytest.raises(SteadybeamError, match="1 to 16"):
        EchoCanceller(17)
