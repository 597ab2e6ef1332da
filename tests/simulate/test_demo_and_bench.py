"""`steadybeam demo` and `steadybeam bench`, as users run them."""

import re
import time

import numpy as np
import pytest
import soundfile

from steadybeam.checks import timing
from steadybeam.cli import main
from steadybeam.cli.bench import verdict
from steadybeam.constants import RATE
from steadybeam.engine import Engine
from steadybeam.files.presets import PRESETS
from steadybeam.simulate import Loudspeaker, Scene, make_music, render


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    assert main(["demo", "--out", str(folder)]) == 0
    return folder


def test_the_demo_writes_audible_sound_and_a_picture(demo):
    for name in ("before.wav", "after.wav"):
        sound, rate = soundfile.read(demo / name)
        assert (sound.shape, rate) == ((24 * RATE,), RATE)
        assert np.abs(sound).max() == pytest.approx(0.7, abs=0.01)
    assert (demo / "tracks.png").read_bytes().startswith(b"\x89PNG")


def test_the_demo_brings_out_the_woman_while_the_array_turns_under_music(demo):
    def likeness(name, talker):
        sounds = [
            soundfile.read(demo / path)[0][13 * RATE :] for path in (name, f"recording/truth-talker-{talker}.wav")
        ]
        return abs(np.corrcoef(sounds)[0, 1])

    assert likeness("before.wav", 1) < 0.4
    assert likeness("after.wav", 1) > 0.7
    assert likeness("after.wav", 2) < 0.15


@pytest.mark.parametrize("playback", [True, False])
def test_bench_reports_each_stage_that_runs(playback, capsys):
    assert main(["bench", "--array", "respeaker-2", *["--no-playback"] * (not playback)]) == 0
    report = capsys.readouterr().out
    stages = re.findall(r"^(\S.*?) +[\d.]+% +[\d.]+ ms +[\d.]+ ms$", report, re.MULTILINE)
    assert {"heading", "STFT and inverse"} < set(stages)
    assert ("echo canceller" in stages) == playback
    assert "Microphones: 2." in report
    assert "Headroom" in report


def test_time_in_a_stage_is_charged_to_it_alone(monkeypatch):
    array = PRESETS["respeaker-2"]
    blocks = list(render(Scene(array.mics, 0.16, loudspeaker=Loudspeaker(make_music(1)))).blocks())
    engine = Engine(array)
    add = engine.heading.add

    def slowly(*motion):
        until_s = time.thread_time() + 0.02
        while time.thread_time() < until_s:
            pass
        add(*motion)

    monkeypatch.setattr(engine.heading, "add", slowly)
    times = timing.time_stages(engine, blocks)
    assert (times["heading"] >= 0.02).all()
    assert {name for name, spent_s in times.items() if np.median(spent_s) > 0.01} == {"heading"}
    assert {"echo canceller", "mask estimator", "tracker", "self calibration"} < set(times)


@pytest.mark.parametrize(
    ("processor_ms", "clock_ms", "words"),
    [
        (4, 4, "75.0% of the core is left.* 4.0 times.* 0 of 2 .*fast enough for live use.$"),
        (4, 20, "2 of 2 .*other programs take too much"),
        (12, 12, "tight"),
        (32, 32, " 0.0% of the core is left.*too slow"),
    ],
)
def test_the_verdict(processor_ms, clock_ms, words):
    assert re.search(words, verdict(np.full(2, processor_ms / 1000), np.full(2, clock_ms / 1000)), re.DOTALL)
