import numpy as np
import pytest

from steadybeam import Bearing, Block, Engine, Interferer, MicArray, Result, SteadybeamError, Turn
from steadybeam.bundled import load_voice
from steadybeam.constants import HOP, HOP_S, RATE
from steadybeam.results import TRACK_ROW, Voice
from steadybeam.simulate import Room, Scene, Source, render
from steadybeam.turns.detector import TurnDetector
from steadybeam.turns.endpoints import endpoint
from steadybeam.turns.hindsight import Hindsight

ARRAY = MicArray([[0.04, 0, 0], [0, 0.04, 0], [-0.04, 0, 0], [0, -0.04, 0]])


def detect(seconds, *tracks, all_talkers=False):
    """A track is (id, azimuth, (born, gone), spans of speech). The audio holds its azimuth, or the sample's index."""
    detector, frames, turns = TurnDetector(1.0, all_talkers), round(seconds / HOP_S), []
    for frame in range(1, frames + 1):
        time_s, start = frame * HOP / RATE, (frame - 2) * HOP
        alive = [track for track in tracks if track[2][0] <= time_s < track[2][1]]
        rows = np.zeros(len(alive), TRACK_ROW)
        for row, (talker, azimuth_deg, _, spans) in zip(rows, alive, strict=True):
            silent_s = min([max(time_s - end_s, 0) for start_s, end_s in spans if start_s <= time_s], default=9)
            row["time_s"], row["id"], row["world_azimuth_deg"] = time_s, talker, azimuth_deg
            row["activity"] = 0.5 ** (silent_s / 0.3)
        voices = [Voice(talker, start, np.full(HOP, azimuth_deg, np.float32)) for talker, azimuth_deg, *_ in alive]
        endpoint(detector.endpointer.state, rows, time_s, True)
        detector.keep(start, np.arange(start, start + HOP, dtype=np.float32), voices)
        turns += detector.take()
    return detector.finish(frames * HOP, turns)


def ends(turns):
    return [turn for turn in turns if turn.ended]


def spans(turns):
    return np.array([(turn.id, turn.start_s, turn.end_s) for turn in ends(turns)])


def near(*values, within=0.2):
    return pytest.approx(np.array(values), abs=within)


def test_breaths_stay_within_a_turn_and_a_blip_starts_none():
    turns = detect(12, (1, 30, (0, 12), [(1, 2), (2.8, 4), (7, 7.03), (9, 10)]))
    assert spans(turns) == near((1, 1, 4), (1, 9, 10), within=0.07)
    assert [turn.number for turn in turns] == [1, 1, 2, 2]
    assert [turn.time_s for turn in turns] == near(1.08, 5, 9.08, 11, within=0.04)


def test_endless_speech_comes_in_pieces_that_lose_and_repeat_nothing():
    pieces = ends(detect(64, (1, 30, (0, 99), [(0, 99)])))
    assert [len(turn.audio) <= 30 * RATE for turn in pieces] == [True] * 3
    joined = np.concatenate([turn.audio for turn in pieces])
    np.testing.assert_array_equal(joined[:-HOP], np.arange(64 * RATE - HOP))


def test_a_corrected_turn_goes_on_under_the_right_id_with_all_its_audio():
    seats = (1, 30, (0, 3), [(2, 5)]), (2, 90, (0, 3), []), (2, 30, (3, 9), [(2, 5)]), (1, 90, (3, 9), [])
    start, end = detect(8, *seats, all_talkers=True)
    assert (start.id, end.id, start.number, end.number) == (1, 2, 1, 1)
    assert (end.start_s, end.end_s) == pytest.approx((2, 5), abs=0.07)
    assert np.mean(end.audio == 30) > 0.99


def test_a_late_correction_parts_two_people_in_one_place():
    speech = [(0.5, 1), (3, 9), (9.6, 13)]
    turns = detect(15, (1, 30, (0, 11), speech), (2, 30, (11, 20), speech))
    assert spans(turns) == near((1, 0.5, 1), (1, 3, 9), (2, 9.6, 13))


def test_a_talker_who_is_found_elsewhere_keeps_their_turn():
    assert spans(detect(6, (1, 30, (0, 2), [(1, 4)]), (1, 150, (2, 6), [(1, 4)]))) == near((1, 1, 4))


def hindsight(*results):
    judge, none = Hindsight(), np.empty(0, TRACK_ROW)
    for start_s, turns, interferers in results:
        judge.add(Result(start_s * RATE, np.empty(0), none, none, [], 0, None, interferers=interferers, turns=turns))
    return judge.turns()


def test_hindsight_bridges_a_pause_unless_someone_else_spoke():
    said = [(1, 0, 2), (1, 3.2, 5), (2, 5.1, 6), (1, 6.2, 8)]
    turns = [Turn(number, talker, end + 1, start, end, 0, 0) for number, (talker, start, end) in enumerate(said)]
    assert hindsight((0, turns, ())) == [(0, 5, 1), (5.1, 6, 2), (6.2, 8, 1)]


def test_hindsight_drops_what_proved_to_be_a_radio_but_not_someone_in_front_of_it():
    radio = (Interferer(40, 40, "music", True),)
    mistaken, person = Turn(1, 1, 3, 0, 3, 41, 41), Turn(2, 2, 9, 6, 9, 41, 41)
    assert hindsight((2, [mistaken], radio), (8, [person], radio)) == [(6, 9, 2)]


@pytest.fixture(scope="module")
def scene():
    talkers = Source(load_voice(0), 30, spans_s=[(1, 3)]), Source(load_voice(1), 150, spans_s=[(4.5, 7)])
    return render(Scene(ARRAY.mics, 7, talkers, Room(rt60_s=0.3)))


def run(scene, block=RATE * 7, **options):
    engine = Engine(ARRAY, **options)
    results = [engine.process(scene.mixture[start : start + block]) for start in range(0, 7 * RATE, block)]
    return [turn for result in (*results, engine.finish()) for turn in result.turns]


@pytest.mark.parametrize("all_talkers", [False, True])
def test_each_utterance_comes_with_its_bearing_and_its_first_syllable(scene, all_talkers):
    turns, again = (ends(run(scene, block, all_talkers=all_talkers)) for block in (RATE * 7, 300))
    assert [turn.azimuth_deg for turn in turns] == near(30, 150, within=6)
    for turn, other, direct in zip(turns, again, scene.direct, strict=True):
        onset = np.argmax(np.abs(direct) > 0.1 * np.abs(direct).max())
        assert turn.start_s == pytest.approx(onset / RATE, abs=0.25)
        assert turn.audio_start <= onset and turn.audio_start + len(turn.audio) <= 7 * RATE
        assert turn.audio[onset - turn.audio_start :][: RATE // 5].std() > 0.4 * direct[onset:][: RATE // 5].std()
        np.testing.assert_array_equal(turn.audio, other.audio)


def test_someone_whom_a_lock_shuts_out_has_a_turn_but_no_audio(scene):
    assert [turn.audio is None for turn in ends(run(scene, target=Bearing(150)))] == [True, False]


def test_a_long_gap_ends_the_turn_and_keeps_its_audio(scene):
    engine = Engine(ARRAY)
    (start,) = engine.process(scene.mixture[: 5 * RATE // 2]).turns
    (end,) = engine.feed(Block(3600 * RATE, scene.mixture[: RATE // 2])).turns
    assert (end.number, end.end_s) == (start.number, pytest.approx(2.5, abs=0.3))
    assert len(end.audio) < 3 * RATE and end.audio.std() > 0.3 * scene.direct[0, RATE : 2 * RATE].std()


def test_a_pause_in_milliseconds_is_refused():
    with pytest.raises(SteadybeamError, match="5 seconds"):
        Engine(ARRAY, pause_s=800)
