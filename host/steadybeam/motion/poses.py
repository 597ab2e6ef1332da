"""A pose for each motion sample, and the orientation between and after them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadybeam.constants import HOP_S
from steadybeam.kernels.angles import DEGREE
from steadybeam.kernels.boxes import Box
from steadybeam.kernels.compiled import Floats, inlined, kernel
from steadybeam.motion.rotation import (
    Doubles,
    Quaternion,
    Vector,
    exp,
    inverse,
    length,
    log,
    matrix,
    product,
    quaternion,
    scaled,
    store,
    vector,
    yaw_of,
)

STAMP, TURNED, RATE, DRIFT, POSE_WIDTH = 0, 1, 5, 8, 9
"""A pose's columns: seconds, world_from_array, rad/s in the array's frame, and how fast it may drift in rad/s."""

COAST_S = 0.15
"""How long a turn is taken to go on without samples. It bridges a stalled board, or two lost samples at 20 Hz."""
GAP_DRIFT_RAD_S = 60 * DEGREE
PROMPT_S = 0.1
"""A first sample this early sets the tilt at once, since no talker can have been found yet."""
SLEW_S, MAX_SLEW_RAD_S = 0.3, 30 * DEGREE
"""Talkers are held in the world frame, so a correction is eased in, with this time constant and top speed."""
_UNTURNED = 1.0, 0.0, 0.0, 0.0

CURSOR = np.dtype(
    [
        ("count", np.int64),  # Of the rows that hold a pose.
        ("newest", np.int64),  # The last that frames have used, or -1.
        ("framed_s", np.float64),  # The end of the last frame.
        ("delay_s", np.float64),
        ("missed_rad_s", np.float64),  # The drift of frames that were skipped, which the next one reports.
        ("origin", np.float64, 4),  # Takes out the turn before the audio began. Zero until the first frame.
    ]
)


class Poses(NamedTuple):
    rows: Doubles
    cursor: NDArray[np.void]
    """[1]"""


@inlined
def coasted(pose: Doubles, elapsed_s: float) -> Quaternion:
    return product(quaternion(pose, TURNED), exp(scaled(vector(pose, RATE), min(elapsed_s, COAST_S))))


@inlined
def write_pose(pose: Doubles, best: Quaternion, lag: Doubles, step_s: float, rate: Vector, drift: float) -> None:
    """Writes all but the stamp. `lag` is the turn in the world frame from `best` to what is shown, and shrinks."""
    behind = vector(lag, 0)
    slew_rad_s = min(length(behind) / SLEW_S, MAX_SLEW_RAD_S)
    kept = max(1 - slew_rad_s * min(step_s, COAST_S) / (length(behind) + 1e-30), 0.0)
    behind = scaled(behind, kept if slew_rad_s > 1e-9 else 0.0)
    store(lag, 0, behind)
    store(pose, TURNED, product(exp(behind), best))
    store(pose, RATE, rate)
    pose[DRIFT] = drift + slew_rad_s


@inlined
def _orientation(poses: Doubles, newest: int, time_s: float) -> Quaternion:
    before = newest
    while before > 0 and poses[before, STAMP] > time_s:
        before -= 1
    elapsed_s = max(time_s - poses[before, STAMP], 0.0)
    if before == newest or poses[before + 1, STAMP] - poses[before, STAMP] > COAST_S:
        return coasted(poses[before], elapsed_s)
    share = elapsed_s / (poses[before + 1, STAMP] - poses[before, STAMP] + 1e-30)
    start = quaternion(poses[before], TURNED)
    step = log(product(inverse(start), quaternion(poses[before + 1], TURNED)))
    return product(start, exp(scaled(step, share)))


@kernel
def look_up(box: Box[Poses], end_s: float, at_centre: Floats, at_end: Floats) -> float:
    """Fills in a frame's two world_from_array from the poses stamped by its end, and returns their drift in rad/s."""
    poses, cursor = box.contents.rows, box.contents.cursor[0]
    newest, origin, delay_s = cursor["newest"], cursor["origin"], cursor["delay_s"]
    while newest + 1 < cursor["count"] and poses[newest + 1, STAMP] <= end_s:
        newest += 1
    if not (origin[0] or origin[3]):
        early = newest >= 0 and poses[0, STAMP] < 0
        store(origin, 0, inverse(yaw_of(_orientation(poses, newest, delay_s))) if early else _UNTURNED)
    for turned, time_s in ((at_centre, end_s + delay_s - HOP_S), (at_end, end_s + delay_s)):
        rows = matrix(product(quaternion(origin, 0), _orientation(poses, newest, time_s)) if newest >= 0 else _UNTURNED)
        for row in range(3):
            for column in range(3):
                turned[row, column] = rows[row][column]
    drift_rad_s = cursor["missed_rad_s"]
    if newest >= 0:
        drift_rad_s += GAP_DRIFT_RAD_S if end_s - poses[newest, STAMP] > 2 * COAST_S else poses[newest, DRIFT]
    cursor["newest"], cursor["framed_s"], cursor["missed_rad_s"] = newest, end_s, 0.0
    return drift_rad_s
