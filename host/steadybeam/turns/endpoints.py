"""Endpointing: finds where each track's utterances start and end.

An utterance follows its track, not its id: where the voice corrects an id, it goes on under the new one.
"""

import numpy as np
from numpy.typing import NDArray

from steadybeam.constants import HOP_S, MAX_TALKERS
from steadybeam.kernels.angles import DEGREE, apart
from steadybeam.kernels.compiled import inlined, kernel
from steadybeam.results import SPEAKING
from steadybeam.spectral.frames import MAX_FRAMES

START, END, CORRECTION = range(3)
LONGEST_S = 28.0
"""With its margins, an utterance then fits the 30 s that recognisers take."""

_LONG_S = 20.0
_BREATH_S = 0.3
"""A pause that can end a long utterance, or part two people in one place. A shorter one may lie within a word."""
_CONFIRMING_FRAMES = 6
_LAG_S = 0.05
"""By how much a known track's activity follows the onset."""
_BIRTH_LAG_S = 0.15
_CORRECTION_REACH_S = 5.0
"""A voice is recognised sooner than this, so what came before was someone else's."""
_RECOGNITION_S = 1.5
_SAME_TRACK_RAD = 3 * DEGREE

EVENT = np.dtype(
    [
        ("kind", np.int64),
        ("number", np.int64),
        ("id", np.int64),
        ("former_id", np.int64),  # Of a correction.
        ("in_output", np.bool_),
        ("time_s", np.float64),
        ("start_s", np.float64),
        ("end_s", np.float64),
        ("azimuth_deg", np.float64),
        ("world_azimuth_deg", np.float64),
    ],
    align=True,
)
_TRACK = np.dtype(
    [
        ("id", np.int64),  # 0 marks an unused entry.
        ("row", np.int64),  # In this frame, or -1.
        ("is_new", np.bool_),  # The id has yet to finish an utterance.
        ("activity", np.float64),
        ("azimuth_deg", np.float64),
        ("world_azimuth_deg", np.float64),
        ("number", np.int64),  # Of the utterance that has started, or 0.
        ("in_output", np.bool_),  # Some of it was the target's, or spoken on an open floor.
        ("heard_frames", np.int64),
        ("start_s", np.float64),
        ("heard_s", np.float64),  # The newest speech.
        ("paused_s", np.float64),  # The two ends of the newest breath.
        ("resumed_s", np.float64),
    ],
    align=True,
)
_STATE = np.dtype(
    [
        ("pause_s", np.float64),
        ("time_s", np.float64),
        ("highest_id", np.int64),
        ("last_number", np.int64),
        ("count", np.int64),
        ("tracks", _TRACK, MAX_TALKERS),
        ("events", EVENT, 3 * MAX_TALKERS * MAX_FRAMES),
    ],
    align=True,
)
_Records = NDArray[np.void]


class Endpointer:
    def __init__(self, pause_s: float) -> None:
        self.state = np.zeros(1, _STATE)
        self.state["pause_s"] = pause_s

    def take(self) -> list[tuple]:
        """The `EVENT`s since the last call. There is room for those of MAX_FRAMES frames."""
        state = self.state[0]
        count, state["count"] = state["count"], 0
        return state["events"][:count].tolist()


@kernel
def endpoint(states: _Records, rows: _Records, time_s: float, open_floor: bool) -> int:
    """Takes a frame's rows, and returns how many events wait. A frame without a track's row ends its utterance.

    With `open_floor` the output holds everyone, and otherwise only the target.
    """
    state = states[0]
    state["time_s"] = time_s
    _associate(state, rows)
    for track in state["tracks"]:
        if track["id"]:
            _listen(state, track, rows[track["row"]], open_floor)
    return state["count"]


@inlined
def _associate(state: np.void, rows: _Records) -> None:
    """Gives each row to a track: the same id in the same place, or else the same place, or else the same id."""
    taken = 0
    for track in state["tracks"]:
        track["row"] = -1
    for by_id, by_place in ((True, True), (False, True), (True, False)):
        for track in state["tracks"]:
            for index in range(len(rows) if track["id"] and track["row"] < 0 else 0):
                row = rows[index]
                if taken >> index & 1 or (by_id and row["id"] != track["id"]):
                    continue
                moved_rad = apart(row["world_azimuth_deg"] * DEGREE, track["world_azimuth_deg"] * DEGREE)
                if not by_place or moved_rad < _SAME_TRACK_RAD:
                    track["row"], taken = index, taken | 1 << index
                    break
    for track in state["tracks"]:
        if track["id"] and track["row"] < 0:
            _end(state, track, track["heard_s"])
            track["id"] = 0
    for track in state["tracks"]:
        for index in range(0 if track["id"] else len(rows)):
            if not taken >> index & 1:
                track["id"], track["row"], track["activity"] = rows[index]["id"], index, -1.0
                track["is_new"], taken = track["id"] > state["highest_id"], taken | 1 << index
                break
    for row in rows:
        state["highest_id"] = max(state["highest_id"], row["id"])


@inlined
def _listen(state: np.void, track: np.void, row: np.void, open_floor: bool) -> None:
    now_s = state["time_s"]
    silent_s, length_s = now_s - HOP_S - track["heard_s"], now_s - track["start_s"]
    may_pause_s = state["pause_s"] if track["number"] and length_s < _LONG_S else min(_BREATH_S, state["pause_s"])
    if track["heard_frames"] and silent_s >= may_pause_s:
        _end(state, track, track["heard_s"])
    elif track["number"] and length_s > LONGEST_S:
        _split(state, track, now_s - HOP_S, now_s - HOP_S)
    if row["id"] != track["id"]:
        _correct(state, track, row["id"])
    track["azimuth_deg"], track["world_azimuth_deg"] = row["azimuth_deg"], row["world_azimuth_deg"]

    # Activity fades slowly after speech. Only while it holds or rises is the talker heard.
    if row["activity"] > SPEAKING and row["activity"] >= track["activity"]:
        if not track["heard_frames"]:
            track["start_s"] = max(now_s - (_BIRTH_LAG_S if track["activity"] < 0 else _LAG_S), 0.0)
            track["in_output"] = False
        elif silent_s >= _BREATH_S:
            track["paused_s"], track["resumed_s"] = track["heard_s"], now_s - _LAG_S
        track["heard_s"] = now_s - HOP_S
        track["heard_frames"] += 1
        track["in_output"] |= open_floor or row["target"]
    track["activity"] = row["activity"]
    if not track["number"] and track["heard_frames"] >= _CONFIRMING_FRAMES:
        state["last_number"] += 1
        track["number"] = state["last_number"]
        _emit(state, track, START, 0.0)


@inlined
def _correct(state: np.void, track: np.void, talker: int) -> None:
    """The utterance passes to the new id, unless it is so old that one person must have taken over from another."""
    reach_s = state["time_s"] - _CORRECTION_REACH_S
    if track["number"] and track["start_s"] < reach_s and not track["is_new"]:
        if track["resumed_s"] > reach_s:
            _split(state, track, track["paused_s"], track["resumed_s"])
        else:
            _split(state, track, state["time_s"] - _RECOGNITION_S, state["time_s"] - _RECOGNITION_S)
    state["events"][state["count"]]["former_id"] = track["id"]
    track["id"], track["is_new"] = talker, False
    _emit(state, track, CORRECTION, 0.0)


@inlined
def _split(state: np.void, track: np.void, end_s: float, start_s: float) -> None:
    _end(state, track, end_s)
    if track["heard_s"] > start_s - _BREATH_S:
        track["start_s"], track["heard_frames"] = start_s, _CONFIRMING_FRAMES
        track["heard_s"] = max(track["heard_s"], start_s)


@inlined
def _end(state: np.void, track: np.void, end_s: float) -> None:
    if track["number"]:
        _emit(state, track, END, end_s)
        track["is_new"] = False
    track["number"] = track["heard_frames"] = 0


@inlined
def _emit(state: np.void, track: np.void, kind: int, end_s: float) -> None:
    event = state["events"][state["count"]]
    state["count"] += 1
    event["kind"], event["number"], event["id"] = kind, track["number"], track["id"]
    event["in_output"] = track["in_output"]
    event["time_s"], event["start_s"], event["end_s"] = state["time_s"], track["start_s"], end_s
    event["azimuth_deg"], event["world_azimuth_deg"] = track["azimuth_deg"], track["world_azimuth_deg"]
