"""The motion stage: samples go in, and the array's orientation at each frame comes out."""

import math

import numpy as np

from steadybeam.array import ImuCalibration
from steadybeam.constants import HOP_S
from steadybeam.inputs import ImuSamples, Motion
from steadybeam.kernels.boxes import Box
from steadybeam.kernels.compiled import Floats, kernel
from steadybeam.motion.inertial import InertialFusion
from steadybeam.motion.poses import CURSOR, POSE_WIDTH, STAMP, Poses, look_up
from steadybeam.motion.robot import RobotFollower
from steadybeam.motion.rotation import Doubles
from steadybeam.motion.validation import MotionChecker

_SPARE_POSES = 1024


class Heading:
    """World z is up, and world yaw is zero where the array pointed at the start. Without samples it never turns."""

    def __init__(self, calibration: ImuCalibration) -> None:
        self._checker = MotionChecker()
        self._fusion = InertialFusion(calibration)
        self._follower = RobotFollower()
        cursor = np.zeros(1, CURSOR)
        cursor["newest"], cursor["framed_s"], cursor["delay_s"] = -1, -math.inf, calibration.delay_s
        self._cursor, self._count, self._framed_s = cursor[0], cursor["count"].data, cursor["framed_s"].data
        self._poses = np.empty((_SPARE_POSES, POSE_WIDTH))
        self.box = Box(Poses(self._poses, cursor))
        """For `poses.look_up`. `add` may replace it."""
        self.drifts_rad_s: Floats = np.zeros(0, np.float32)
        """[frame] of the last call to `at`: roughly how fast the heading may be going wrong. Zero without samples."""

    def add(self, motion: Motion, audio_end_s: float = math.inf) -> None:
        """Takes samples in time order, any time before the frames that need them. Bad ones change nothing.

        `audio_end_s` is how far the audio has been given. It shows up stamps from another clock.
        """
        samples = self._checker.rows(motion, self._framed_s[0], audio_end_s)
        if self._count[0] + len(samples) > len(self._poses):
            self._make_room(len(samples))
        source = self._fusion if isinstance(motion, ImuSamples) else self._follower
        source.update(samples, self._poses[self._count[0] :])
        self._count[0] += len(samples)

    def at(self, end_s: Doubles) -> tuple[Floats, Floats]:
        """world_from_array [frame, 3, 3] at the centre and at the end of frames, which must come in time order.

        Each frame uses only the samples stamped by its end, so neither batching nor the future can change it.
        """
        at_centre, at_end = np.empty((2, len(end_s), 3, 3), np.float32)
        self.drifts_rad_s = np.empty(len(end_s), np.float32)
        _look_up_each(self.box, end_s, at_centre, at_end, self.drifts_rad_s)
        return at_centre, at_end

    def skip(self, start_s: float, seconds: float) -> None:
        """Whatever it may have missed in frames that are left out is charged to the next one."""
        self.at(np.array([start_s + seconds / 2]))
        self._cursor["missed_rad_s"] = self.drifts_rad_s.item() * seconds / HOP_S

    def _make_room(self, wanted: int) -> None:
        """Forgets the poses that no later frame can need."""
        cursor, first = self._cursor, 0
        if cursor["newest"] > 0:
            stamps = self._poses[: cursor["newest"] + 1, STAMP]
            first = max(int(np.searchsorted(stamps, stamps[-1] - HOP_S - abs(cursor["delay_s"]))) - 1, 0)
        kept = self._poses[first : cursor["count"]]
        if 2 * len(kept) + wanted > len(self._poses):
            self._poses = np.empty((2 * len(kept) + wanted + _SPARE_POSES, POSE_WIDTH))
            self.box = Box(self.box.contents._replace(rows=self._poses))
        self._poses[: len(kept)] = kept
        cursor["count"] = len(kept)
        cursor["newest"] -= first


@kernel
def _look_up_each(box: Box[Poses], end_s: Doubles, at_centre: Floats, at_end: Floats, drifts_rad_s: Floats) -> None:
    for frame in range(len(end_s)):
        drifts_rad_s[frame] = look_up(box, end_s[frame], at_centre[frame], at_end[frame])
