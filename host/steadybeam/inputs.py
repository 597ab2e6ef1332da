"""What goes into the engine."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class ImuSamples:
    """Raw inertial samples, [sample, xyz], stamped in seconds from the first audio sample."""

    time_s: NDArray[np.float64]
    gyro_rad_s: NDArray[np.float64]
    accel_m_s2: NDArray[np.float64]
    mag_ut: NDArray[np.float64] | None = None


@dataclass(frozen=True)
class Orientations:
    """A robot's own estimate of how it is turned, stamped in seconds from the first audio sample."""

    time_s: NDArray[np.float64]
    quaternion_wxyz: NDArray[np.float64]
    """[sample, 4]: takes the array's frame to the world's."""

    @classmethod
    def from_yaw(cls, time_s: NDArray[np.float64], yaw_deg: NDArray[np.float64]) -> "Orientations":
        """A level array, turned counter-clockwise by `yaw_deg`."""
        half = np.radians(yaw_deg) / 2
        return cls(np.asarray(time_s), np.column_stack([np.cos(half), 0 * half, 0 * half, np.sin(half)]))


Motion = ImuSamples | Orientations


@dataclass(frozen=True)
class Floor:
    """Hear everyone who speaks. A source that has talked on and on gives way to the others."""


@dataclass(frozen=True)
class Bearing:
    """Lock on to the talker who is near this azimuth of the array's frame now, even if they have yet to speak."""

    azimuth_deg: float


@dataclass(frozen=True)
class TalkerId:
    """Lock on to a talker by the id in the tracks."""

    id: int


@dataclass(frozen=True)
class Hold:
    """Stay on whoever spoke last until they have finished, and then go back to the floor."""


Target = Floor | Bearing | TalkerId | Hold


@dataclass  # Not frozen, which would make it several times slower to build for every hop.
class Block:
    """A stretch of input at 16 kHz, as sources deliver it."""

    start: int
    """The index of its first sample. A jump forwards is a gap."""
    audio: NDArray[np.float32]
    """[sample, microphone], full scale at 1."""
    playback: NDArray[np.float32] | None = None
    """[sample, 1 or 2]: what was sent to the loudspeaker meanwhile."""
    motion: Motion | None = None
    """The samples that arrived meanwhile."""
    target: Target | None = None
    """A change of target, which holds from this block on."""
    ignored_deg: tuple[float, ...] | None = None
    """A change of the ignored bearings, likewise. Empty ignores none."""
