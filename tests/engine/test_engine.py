import numpy as np
import pytest

from engine.scenery import collect, decibels, errors_deg, rendered, ring, run, sdr_db, seconds, talker
from network_support import INPUTS
from steadybeam import Bearing, Block, Engine, Floor, MicArray, SteadybeamError
from steadybeam.constants import HOP, RATE, WINDOW
from steadybeam.network import features
from steadybeam.network.weights import load_weights, save_weights
from steadybeam.separation.refiner import FULL, LIGHT
from steadybeam.simulate import DiffuseNoise, Loudspeaker, MicErrors, make_music
from steadybeam.spatial.health import MicrophoneHealth
from steadybeam.spectral.stft import Analysis, Synthesis


@pytest.fixture(scope="module")
def scene():
    return rendered(5, talker(0, 30), talker(1, 140, [(1.5, 5)]), yaw_deg=[(0, 0), (2, 0), (3, 90)])


@pytest.fixture(scope="module")
def musical():
    music = Loudspeaker(make_music(4, 0), level_db=-25)
    return rendered(4, talker(0, 30), talker(1, 140, [(2, 4)]), yaw_deg=[(0, 0), (4, 90)], loudspeaker=music)


def test_analysis_and_synthesis_give_the_sound_back_a_hop_later():
    tone = np.sin(0.3 * np.arange(20 * HOP), dtype=np.float32) * np.hanning(20 * HOP).astype(np.float32)
    assert Synthesis().process(Analysis(1).process(tone[:, None])[:, 0])[HOP:] == pytest.approx(tone[:-HOP], abs=1e-4)


@pytest.mark.parametrize("all_talkers", [False, True])
@pytest.mark.parametrize("block", [17, 256, 5000])
def test_the_block_size_changes_nothing(musical, block, all_talkers):
    whole, parts = (run(musical, block=size, all_talkers=all_talkers) for size in (None, block))
    assert len(whole.audio) == len(musical.mixture)
    np.testing.assert_array_equal(parts.audio, whole.audio)
    np.testing.assert_array_equal(parts.tracks, whole.tracks)
    np.testing.assert_equal(parts.voices, whole.voices)


@pytest.mark.parametrize("dtype", [np.int16, np.int32, np.float64])
def test_the_kind_of_sample_changes_nothing(musical, dtype):
    pcm = [np.rint(2**15 * sound[:RATE]) for sound in (musical.mixture, musical.playback)]
    scale = {np.int16: 1, np.int32: 2**16, np.float64: 2**-15}[dtype]
    expected = Engine(MicArray(ring())).process(*(np.float32(sound / 2**15) for sound in pcm))
    given = Engine(MicArray(ring())).process(*((sound * scale).astype(dtype) for sound in pcm))
    np.testing.assert_array_equal(given.audio, expected.audio)


def test_a_result_that_is_read_late_says_what_it_would_have_said_at_once(musical):
    def fields(result):
        return result.audio.tolist(), result.tracks.tolist(), result.talkers, result.echo, result.target

    blocks = list(musical.blocks(200))
    at_once = [fields(result) for result in map(Engine(MicArray(ring())).feed, blocks)]
    assert list(map(fields, list(map(Engine(MicArray(ring())).feed, blocks)))) == at_once
    assert at_once[-1][2]


def test_the_future_never_changes_the_past(musical):
    cut = 3 * RATE + 77
    changed = musical.mixture.copy()
    changed[cut:] = np.random.default_rng(0).normal(0, 0.3, changed[cut:].shape)
    calm, disturbed = run(musical), run(musical, audio=changed)
    np.testing.assert_array_equal(disturbed.audio[: cut - WINDOW], calm.audio[: cut - WINDOW])
    np.testing.assert_array_equal(disturbed.rows(0, cut / RATE), calm.rows(0, cut / RATE))


def test_turning_the_array_in_its_file_turns_the_bearings(scene):
    quarter_turn = ring() @ np.array([[0, 1, 0], [-1, 0, 0], [0, 0, 1]])
    plain, turned = run(scene, motion=None), run(scene, quarter_turn, motion=None)
    assert turned.rows(1, 1.4)["azimuth_deg"] == pytest.approx(plain.rows(1, 1.4)["azimuth_deg"] + 90, abs=0.5)


@pytest.mark.parametrize("gain", [10 ** (-50 / 20), 100])
def test_the_level_changes_nothing(scene, gain):
    assert sdr_db(run(scene).audio, run(scene, audio=scene.mixture * gain).audio) > 40


def damaged(mixture, fault):
    audio = mixture.copy()
    match fault:
        case "dead":
            audio[:, 0] = 0
        case "dies":
            audio[RATE:, 2] = 0.01 + np.random.default_rng(0).normal(0, 1e-5, len(audio) - RATE)
        case "returns":
            audio[: 2 * RATE, 1] = 0
        case "clipped":
            audio = np.clip(audio * 30, -1, 1)
        case "muted":
            audio[seconds(0.8, 2.6)] = 0
    return audio


@pytest.mark.parametrize("fault", ["dead", "dies", "returns", "clipped", "muted"])
def test_damaged_input_loses_no_talker(scene, fault):
    outcome = run(scene, audio=damaged(scene.mixture, fault), target=Bearing(30), all_talkers=True)
    assert np.isfinite(outcome.audio).all()
    assert errors_deg(outcome.rows(4, target=True), scene).max() < 6
    assert len(outcome.ids) == 2
    late = seconds(3.5, 5)
    assert sdr_db(scene.direct[0, late], outcome.audio[late]) > 3


def test_a_pair_with_one_dead_microphone_passes_the_other_on(scene):
    audio = scene.mixture[:, :2] * np.float32([0, 1])
    assert sdr_db(audio[RATE:, 1], run(scene, ring()[:2], audio=audio).audio[RATE:]) > 30


@pytest.mark.parametrize("length", [0, 1, HOP, 3 * RATE + 1])
def test_silence_gives_silence_of_the_same_length(length):
    engine = Engine(MicArray(ring()), target=Bearing(0))
    outcome = collect([engine.process(np.zeros((length, 6)), np.zeros(length)), engine.finish()])
    np.testing.assert_array_equal(outcome.audio, np.zeros(length))


@pytest.mark.parametrize("gap", [1000, 10**10 + 5])
def test_gaps_stay_on_the_timeline(scene, gap):
    engine = Engine(MicArray(ring()))
    engine.process(scene.mixture[:RATE])
    result = engine.feed(Block(RATE + gap, scene.mixture[RATE : 2 * RATE]))
    offset = RATE + gap - result.start
    assert sdr_db(scene.direct[0, RATE : RATE + 8000], result.audio[offset : offset + 8000]) > 5
    assert [talker.id for talker in result.talkers if talker.target] == [1]


@pytest.mark.parametrize(
    ("audio", "playback", "message"),
    [
        (np.zeros((6, 300)), None, r"\[sample, channel\] with 6"),
        (np.full((300, 6), np.nan), None, "NaN"),
        (np.zeros((300, 6)), np.full(300, np.inf), "the playback holds NaN"),
        (np.r_[np.zeros((3 * RATE, 6)), np.full((1, 6), np.nan)], None, "the audio holds NaN"),
        (np.zeros((300, 6), np.uint8), None, "uint8"),
        (np.zeros((300, 6)), np.zeros(299), "299 samples of playback"),
    ],
)
def test_bad_blocks_are_refused_and_change_nothing(audio, playback, message):
    engine = Engine(MicArray(ring()))
    with pytest.raises(SteadybeamError, match=message):
        engine.process(audio, playback)
    assert engine.position == 0
    assert engine.process(np.zeros((300, 6))).echo is None


def test_an_offset_makes_no_talker_and_changes_nothing():
    faint = rendered(4, talker(0, 30, level_db=-60), mic_errors=MicErrors(noise_db=-90))
    plain, offset = run(faint), run(faint, audio=faint.mixture + np.float32([5, 5, -3, 4, 5, 9]) / 1000)
    assert offset.ids == [1]
    assert sdr_db(plain.audio[RATE // 2 : -WINDOW], offset.audio[RATE // 2 : -WINDOW]) > 40


@pytest.mark.parametrize(("count", "rubbed"), [(2, [0]), (4, [1]), (4, [0, 1])])
@pytest.mark.parametrize("start_s", [0.2, 1.5])
def test_rubbing_drops_no_microphone(scene, count, rubbed, start_s):
    audio = scene.mixture[:, :count].copy()
    audio[seconds(start_s, start_s + 0.5), rubbed] += np.random.default_rng(0).normal(0, 2, (RATE // 2, len(rubbed)))
    assert not MicrophoneHealth(count).process(Analysis(count).process(audio)).any()


def test_a_microphone_that_was_dropped_is_back_with_the_next_word(scene):
    audio = scene.mixture[:, :2] * np.float32(np.arange(len(scene.mixture))[:, None] // RATE != [-1, 1])
    dead = MicrophoneHealth(2).process(Analysis(2).process(audio))
    assert (dead[75:120] == 2).all()
    assert not dead[160:].any()


@pytest.mark.parametrize("target", [Floor(), Bearing(30)])
def test_a_quiet_room_rests_the_networks_and_loses_no_syllable(target):
    scene = rendered(9, talker(0, 30, [(0, 2), (7, 9)]), diffuse_noise=DiffuseNoise(level_db=-55))
    engine = Engine(MicArray(ring()), target=target)
    results = [engine.process(scene.mixture[seconds(0, 6)])]
    described = engine.method.stages.estimator.features.seen[0]
    results.append(engine.process(scene.mixture[seconds(6, 7)]))
    assert engine.method.stages.estimator.features.seen[0] == described
    audio = collect([*results, engine.process(scene.mixture[seconds(7, 9)]), engine.finish()]).audio
    assert decibels(audio[seconds(7, 7.1)], scene.direct[0, seconds(7, 7.1)]) > -4


def refiners_at_work(engine):
    streams = engine.method.stages.separator.streams
    return sorted(streams.refined_by[streams.running].tolist())


@pytest.mark.parametrize(("level", "refiners"), [(0, [FULL, FULL]), (1, [-1, LIGHT]), (2, [-1, -1]), (True, [-1, -1])])
def test_shedding_leaves_out_refiners_and_keeps_most_of_the_gain(scene, level, refiners):
    engine = Engine(MicArray(ring()), target=Bearing(30), all_talkers=True)
    first = engine.process(scene.mixture[seconds(0, 3)], motion=scene.imu)
    engine.shed(level)
    audio = collect([first, engine.process(scene.mixture[seconds(3, 5)]), engine.finish()]).audio
    assert refiners_at_work(engine) == refiners
    direct, late = scene.direct[0, seconds(3, 5)], seconds(3, 5)
    assert sdr_db(direct, audio[late]) > sdr_db(direct, scene.mixture[late, 0]) + 9


@pytest.mark.parametrize(
    ("options", "in_overlap"),
    [({}, [LIGHT, LIGHT]), ({"all_talkers": True}, [FULL, FULL]), ({"target": Bearing(30)}, [FULL])],
)
def test_only_a_long_overlap_that_is_heard_as_one_gets_the_light_refiner(options, in_overlap):
    scene = rendered(6, talker(0, 30), talker(1, 140, [(1.5, 3.5)]))
    engine, results, seen = Engine(MicArray(ring()), **options), [], []
    for span in (0, 1.7), (1.7, 3.4), (3.4, 6):
        results.append(engine.process(scene.mixture[seconds(*span)]))
        seen.append(refiners_at_work(engine))
    assert [set(seen[0]), seen[1], set(seen[2])] == [{FULL}, in_overlap, {FULL}]
    wanted, both = scene.direct[: len(in_overlap), seconds(2, 3.5)].sum(axis=0), seconds(2, 3.5)
    assert sdr_db(wanted, collect(results).audio[both]) > sdr_db(wanted, scene.mixture[both, 0]) + 6


def test_a_users_own_weights_are_used(scene, tmp_path):
    for name, inputs in INPUTS.items():
        weights = load_weights(name, None, inputs, features.VERSION)
        if name == "refiner":
            weights.output[:] = 0
            weights.output[-1, 0] = 20  # An open gate, and nothing added to the adaptive beam.
        save_weights(name, tmp_path, weights, features.VERSION)
    linear, own = (
        run(scene, target=Bearing(30), **more) for more in ({"max_suppression_db": 0}, {"weights": tmp_path})
    )
    assert own.audio == pytest.approx(linear.audio, abs=1e-4)
