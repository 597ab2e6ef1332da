"""The timeline of a sound card, on a modelled clock."""

from types import SimpleNamespace

import numpy as np
import pytest

from steadybeam.constants import HOP, RATE
from steadybeam.errors import SteadybeamError
from steadybeam.sources import capture
from steadybeam.sources.arrival_clock import ArrivalClock
from steadybeam.sources.capture import Capture


class ModelledCard:
    """Each start delivers the next list of (first sample, overran). Every sample holds a tone at its true time."""

    name, channels = "the card", 1

    def __init__(self, monkeypatch, rate, *lives):
        self.rate, self.lives, self.period = rate, list(lives), rate // 125
        self.now_s = 0.0
        monkeypatch.setattr(capture, "time", SimpleNamespace(monotonic=lambda: self.now_s))
        monkeypatch.setattr(capture, "WATCHDOG_S", 0.05)
        monkeypatch.setattr(capture, "_RETRY_S", 0.01)

    def start(self, deliver):
        if not self.lives:
            return self.source.close()
        if (life := self.lives.pop(0)) is None:
            raise SteadybeamError("unplugged")
        buffer = np.empty((self.period, 1), np.float32)  # One buffer serves every callback, as in PortAudio.
        for index, overran in life:
            buffer[:, 0] = tone((index * self.period + np.arange(self.period)) / self.rate)
            self.now_s = 500 + (index + 1) * self.period / self.rate
            deliver(buffer, overran)

    def stop(self):
        pass

    def blocks(self):
        self.source = Capture(self)
        return list(self.source)


def tone(time_s):
    return np.sin(2 * np.pi * 17 * time_s)


def periods(first, last, overran=False):
    return [(index, overran and index == first) for index in range(first, last)]


def assert_on_time(blocks):
    audio = np.concatenate([block.audio[:, 0] for block in blocks])
    time_s = np.concatenate([block.start + np.arange(len(block.audio)) for block in blocks]) / RATE
    assert np.percentile(np.abs(audio - tone(time_s)), 98) < 0.025


@pytest.mark.parametrize("rate", [16_000, 44_100, 48_000])
def test_an_overrun_leaves_a_gap_as_long_as_what_was_lost(monkeypatch, rate):
    card = ModelledCard(monkeypatch, rate, periods(0, 100) + periods(130, 200, overran=True))
    blocks = card.blocks()
    assert_on_time(blocks)
    assert blocks[-1].start + len(blocks[-1].audio) == pytest.approx(200 * 128, abs=300)


def test_an_unplugged_card_comes_back_on_the_same_timeline(monkeypatch, caplog):
    card = ModelledCard(monkeypatch, RATE, periods(0, 100), None, None, periods(900, 1000))
    blocks = card.blocks()
    assert [block.start for block in blocks] == [
        *range(0, 12_800, HOP),
        *range(115_200, 128_000, HOP),
    ]
    assert_on_time(blocks)
    assert "waiting for it to come back" in caplog.text


@pytest.mark.parametrize("rate", [16_000, 44_100, 48_000])
def test_the_engine_is_woken_once_for_each_hop_and_as_soon_as_it_is_whole(monkeypatch, rate):
    card = ModelledCard(monkeypatch, rate, periods(0, 200))
    card.source = Capture(card)
    arrivals = card.source.take(0)
    card.source.close()
    ends = np.array([block.start + len(block.audio) for block, _ in arrivals])
    assert (ends // HOP).tolist() == list(range(1, len(ends) + 1)) and len(ends) >= 99
    waits_s = np.array([time_s for _, time_s in arrivals]) - 500 - ends // HOP * HOP / RATE
    assert waits_s.max() < (1e-9 if rate % RATE == 0 else card.period / rate)


@pytest.mark.parametrize("rate", [16_000, 44_100])
def test_a_device_that_gives_what_is_asked_for_is_called_once_for_each_hop(monkeypatch, rate):
    source, wanted = Capture(ModelledCard(monkeypatch, rate)), 100
    for _ in range(50):
        wanted = source._deliver(np.zeros((wanted, 1), np.float32), False)
    source.close()
    assert [(block.start + len(block.audio)) // HOP for block, _ in source.take(0)] == list(range(1, 50))


@pytest.mark.parametrize("value", [np.nan, 1e30])
def test_samples_that_the_engine_would_refuse_become_silence(monkeypatch, value):
    source = Capture(ModelledCard(monkeypatch, RATE))
    source._deliver(np.full((HOP, 1), value, np.float32), False)
    source.close()
    assert source.take(0)[0].block.audio.tolist() == [[0]] * HOP


def test_what_a_slow_reader_misses_is_an_exact_gap(monkeypatch):
    blocks = ModelledCard(monkeypatch, RATE, periods(0, 1000)).blocks()
    assert 0 <= blocks[0].start - 3 * RATE < HOP
    assert_on_time(blocks)


def test_a_card_that_cannot_be_opened_at_first_is_an_error(monkeypatch):
    with pytest.raises(SteadybeamError, match="unplugged"):
        ModelledCard(monkeypatch, RATE, None).blocks()


@pytest.mark.parametrize("drift", [-200e-6, 0, 90e-6])
def test_offset_and_drift_are_found_under_jitter_and_stalls(drift):
    random = np.random.default_rng(1)
    sender_s = 1.7e9 + np.arange(0, 100, 0.02)
    true_s = 40 + (sender_s - sender_s[0]) * (1 + drift)
    delays_s = random.exponential(0.005, len(true_s)) + 0.3 * (random.random(len(true_s)) < 0.005)
    clock, errors_s = ArrivalClock(), []
    for sent_s, right_s, arrival_s in zip(sender_s, true_s, np.maximum.accumulate(true_s + delays_s), strict=True):
        clock.observe(sent_s, arrival_s)
        errors_s.append(clock.to_host(sent_s) - right_s)
    assert np.abs(errors_s[50:]).max() < 0.001
    assert clock.drift == pytest.approx(drift, abs=10e-6)
    assert clock.to_sender(clock.to_host(sender_s[-1])) == pytest.approx(sender_s[-1], abs=1e-6)


@pytest.mark.parametrize("jump_s", [-3600, 3600])
def test_a_sender_whose_clock_is_set_is_followed_at_once(jump_s):
    clock = ArrivalClock()
    for now_s in np.arange(0, 20, 0.1):
        sender_s = now_s + jump_s * (now_s > 10)
        clock.observe(sender_s, now_s)
        assert clock.to_host(sender_s) == pytest.approx(now_s, abs=1e-6)
