"""One frame of the identity stage: listens to each track, and gives it a kind and an id."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadybeam.constants import BINS, HOP_S, MAX_TALKERS
from steadybeam.identity import recognition
from steadybeam.identity.features import ROW_FEATURES, ROW_FRAMES, SOUND, STEP_FRAMES, STEP_S, add_frame, finish_row
from steadybeam.identity.kinds import CLASSIFIER_STATE, KIND_TEST, classify, reset, weigh
from steadybeam.identity.people import PEOPLE, current_id, newcomer, unseat
from steadybeam.identity.prints import CHUNK, CHUNK_ROWS, ENCODER_SCRATCH, encode
from steadybeam.identity.weights import Classifier, Encoder, shipped
from steadybeam.kernels.angles import DEGREE, apart
from steadybeam.kernels.compiled import Floats, inlined, kernel
from steadybeam.kernels.copying import copy
from steadybeam.kernels.records import Record, blank, record
from steadybeam.kernels.simd import LANES, load, maximum, norm, store
from steadybeam.selection.slots import ACTIVE, MUSIC, PERSON, Slots, azimuth_rad_of

_LISTENING_S = 1.0
"""After a track's last sound, so that the classifier's memory bridges pauses."""
_SYLLABLE_GAP_S = 0.07
"""Rows this soon after the tracker heard speech go into the print."""
_SAME_BEARING_RAD = 15 * DEGREE
_SETTLING_S = 0.7
"""At the very start any sound is an onset, and so like speech."""
_INTERFERER_KEPT_S = 20.0
_FAR_LOUDER = 20.0  # 13 dB.
_CLEARLY_NO_PERSON = 1.8
_JUDGED_DECAY = 10 ** (-0.1 * STEP_S)  # 1 dB a second.
_LEAST_LEFT_BY_ECHO = 0.1
BACKGROUND = MAX_TALKERS - 1
"""The last slot is seldom needed. While it is empty, it listens to the sound that has no track."""
_EMPTY, _TENTATIVE, _NO_TRACK = 0, -1, -2

_MONITOR = record(
    sound=SOUND,
    test=KIND_TEST,
    chunk=CHUNK,
    last_row=(ROW_FEATURES,),
    rows=np.int64,  # In the chunk.
    source=np.int64,  # A track's serial number, or one of the three other states.
    silent_s=np.float64,
    judged_level=np.float64,  # The recent peak of what was clearly no person.
    listening=np.bool_,
)
_STATE = record(
    monitors=np.dtype((_MONITOR, (MAX_TALKERS,))),
    classifier=CLASSIFIER_STATE,
    encoder=ENCODER_SCRATCH,
    people=PEOPLE,
    power=(BINS,),
    everything=(BINS,),
    frame=np.int64,
    interferer=KIND_TEST,  # The last one heard, in case the tracker drops it and finds it again.
    interferer_rad=np.float64,
    interferer_until_s=np.float64,
)


class Identity(NamedTuple):
    classifier: Classifier
    encoder: Encoder
    state: NDArray[np.void]


class Sounds(NamedTuple):
    """What each track sounds like in this frame."""

    beams: Floats
    """[slot, real or imaginary, bin]: a linear beam at each track."""
    posteriors: Floats
    """[slot, bin]"""
    power: Floats
    """[bin]: the mean over the microphones."""
    residual_power: Floats
    """[bin]: how much of that is expected to be echo."""
    speech_gain: Floats


def new_identity() -> Identity:
    state = blank(_STATE)
    state["everything"] = 1
    return Identity(*shipped(), state)


@kernel
def identify(identity: Identity, slots: Slots, sounds: Sounds, locked_id: int) -> int:
    """Writes every slot's `id` and `kind`. Returns the locked id, which changes if it proves to be someone known."""
    state = identity.state[0]
    people, frame = state["people"], state["frame"]
    people["locked_id"], people["now_s"] = locked_id, frame * HOP_S
    for index in range(MAX_TALKERS):
        _follow_track(state, slots, index)
        _listen(state, slots, sounds, index)
    if frame % ROW_FRAMES == ROW_FRAMES - 1:
        for index in range(MAX_TALKERS):
            if state["monitors"][index]["listening"]:
                finish_row(state["monitors"][index]["sound"], frame // ROW_FRAMES)
                _hear_voice(identity, slots, index)
    if frame % STEP_FRAMES == STEP_FRAMES - 1:
        _judge_kinds(identity, slots)
    for index, slot in enumerate(slots):
        slot["kind"] = state["monitors"][index]["test"]["kind"] if slot["track"] else PERSON
        if slot["track"] and slot["kind"] == PERSON:
            recognition.attend(people, index, slot["speaking"])
        slot["id"] = people["persons"][people["seats"][index]["person"]]["id"]
    state["frame"] += 1
    return current_id(people, locked_id) if locked_id else 0


@inlined
def background_kind(identity: Identity) -> int:
    """Of the sound that no track accounts for, as last heard while no person was active.

    That says nothing of a far louder sound: a quiet room's hiss is noise, but the song that starts in it is not.
    """
    monitor = identity.state[0]["monitors"][BACKGROUND]
    known = monitor["source"] == _NO_TRACK and monitor["sound"]["level"] < _FAR_LOUDER * monitor["judged_level"]
    return monitor["test"]["kind"] if known else PERSON


@inlined
def _music_plays(state: Record) -> bool:
    return state["monitors"][BACKGROUND]["test"]["kind"] == MUSIC


@inlined
def _follow_track(state: Record, slots: Slots, index: int) -> None:
    """A tentative track is listened to as well, so that it is judged sooner once it is confirmed."""
    monitor, slot, people = state["monitors"][index], slots[index], state["people"]
    source = slot["track"] or (_TENTATIVE if slot["tentative"] else _NO_TRACK if index == BACKGROUND else _EMPTY)
    if source == monitor["source"]:
        return
    recognition.leave(people, index)
    if not (monitor["source"] == _TENTATIVE and source > 0):
        monitor["listening"], monitor["rows"], monitor["silent_s"] = False, 0, _LISTENING_S
    reset(monitor["test"], source > 0 and _music_plays(state))
    lately = source > 0 and people["now_s"] < state["interferer_until_s"]
    if lately and apart(azimuth_rad_of(slot), state["interferer_rad"]) < _SAME_BEARING_RAD:
        monitor["test"] = state["interferer"]
    if source > 0 and monitor["test"]["kind"] == PERSON:
        people["seats"][index]["person"] = newcomer(people)
    monitor["source"] = source


@inlined
def _listen(state: Record, slots: Slots, sounds: Sounds, index: int) -> None:
    """A track that wakes takes over the background's memory: it matters whether its sound is new in the room."""
    monitor, slot, power = state["monitors"][index], slots[index], state["power"]
    monitor["silent_s"] = 0.0 if slot["speaking"] else monitor["silent_s"] + HOP_S
    awake = index == BACKGROUND or (monitor["source"] != _EMPTY and monitor["silent_s"] < _LISTENING_S)
    if awake and not monitor["listening"]:
        monitor["sound"] = state["monitors"][BACKGROUND]["sound"]
        copy(state["classifier"]["state"][BACKGROUND], state["classifier"]["state"][index])
    monitor["listening"] = awake
    if monitor["source"] == _NO_TRACK:
        for k in range(0, BINS, LANES):
            heard = load(sounds.power, (k,))
            store(power, (k,), maximum(heard - load(sounds.residual_power, (k,)), heard * _LEAST_LEFT_BY_ECHO))
        add_frame(monitor["sound"], power, state["everything"], sounds.speech_gain)
    elif awake:
        for k in range(0, BINS, LANES):
            store(power, (k,), norm(load(sounds.beams, (index, k))))
        add_frame(monitor["sound"], power, sounds.posteriors[index], sounds.speech_gain)


@inlined
def _sounds(monitor: Record, slots: Slots, index: int) -> bool:
    """The background does while no person is active."""
    if monitor["source"] != _NO_TRACK:
        return monitor["listening"] and slots[index]["activity"] > ACTIVE
    return not _talking(slots)


@inlined
def _talking(slots: Slots) -> bool:
    talking = False
    for slot in slots:
        talking |= slot["id"] != 0 and slot["activity"] > ACTIVE
    return talking


@kernel
def _judge_kinds(identity: Identity, slots: Slots) -> None:
    state = identity.state[0]
    classifier, people = state["classifier"], state["people"]
    for index, monitor in enumerate(state["monitors"]):
        if monitor["listening"]:
            copy(monitor["sound"]["step"], classifier["steps"][index])
    classify(identity.classifier, classifier)
    for index, monitor in enumerate(state["monitors"]):
        if people["now_s"] < _SETTLING_S or not _sounds(monitor, slots, index):
            continue
        test, seat, was = monitor["test"], people["seats"][index], monitor["test"]["kind"]
        weigh(test, classifier["logits"][index], _music_plays(state), _talking(slots))
        if test["log_odds"] > _CLEARLY_NO_PERSON:
            monitor["judged_level"] = max(monitor["judged_level"] * _JUDGED_DECAY, monitor["sound"]["level"])
        if seat["person"] and people["persons"][seat["person"]]["id"] == people["locked_id"]:
            test["kind"] = PERSON  # The user has said so.
        if test["kind"] != PERSON and monitor["source"] > 0:
            unseat(seat)
            state["interferer"], state["interferer_rad"] = test, azimuth_rad_of(slots[index])
            state["interferer_until_s"] = people["now_s"] + _INTERFERER_KEPT_S
        elif was != PERSON and monitor["source"] > 0:
            recognition.resume(people, index)


@kernel
def _hear_voice(identity: Identity, slots: Slots, index: int) -> None:
    """Gathers a track's rows of speech into a chunk, and encodes that when it is full."""
    state = identity.state[0]
    monitor, people = state["monitors"][index], state["people"]
    row, seat = monitor["sound"]["row"], people["seats"][index]
    if monitor["silent_s"] > _LISTENING_S / 2:
        monitor["rows"] = 0
    if seat["person"] and monitor["silent_s"] < _SYLLABLE_GAP_S and not _crosses(people, slots, index):
        copy(row, monitor["chunk"][monitor["rows"]])
        copy(monitor["last_row"], monitor["chunk"][monitor["rows"], ROW_FEATURES:])
        monitor["rows"] = (monitor["rows"] + 1) % CHUNK_ROWS
        if not monitor["rows"] and monitor["test"]["log_odds"] < 0:
            encode(identity.encoder, state["encoder"], monitor["chunk"], seat["heard"])
            recognition.recognise(people, identity.encoder.calibration, index)
    copy(row, monitor["last_row"])


@inlined
def _crosses(people: Record, slots: Slots, index: int) -> bool:
    """Whether someone else speaks at the same bearing, so that the two voices cannot be had apart."""
    mixed = False
    for other, slot in enumerate(slots):
        if (
            other != index
            and slot["id"]
            and apart(azimuth_rad_of(slot), azimuth_rad_of(slots[index])) < _SAME_BEARING_RAD
        ):
            mixed |= slot["activity"] > ACTIVE
            recognition.unsettle(people, index, slot["activity"] > ACTIVE)
    return mixed
