"""What comes out of the engine."""

import math
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

SPEAKING = 0.5
"""The activity above which a talker counts as speaking."""

TRACK_ROW = np.dtype(
    [
        ("time_s", np.float64),
        ("id", np.int64),
        ("azimuth_deg", np.float64),
        ("activity", np.float64),
        ("target", np.bool_),
        ("world_azimuth_deg", np.float64),
        ("elevation_deg", np.float64),
        ("spread_deg", np.float64),
        ("ambiguous", np.bool_),
    ],
    align=True,
)
"""One talker at one moment: the fields of `Talker`, and the columns of tracks.csv."""


def apart_deg(first_deg: float, second_deg: float) -> float:
    """The angle between two azimuths."""
    return abs(math.remainder(second_deg - first_deg, 360))


@dataclass(frozen=True)
class Talker:
    time_s: float
    """The newest input that this estimate used."""
    id: int
    """From 1, and never used twice."""
    azimuth_deg: float
    """In the array's frame, from -180 to 180."""
    activity: float
    target: bool
    world_azimuth_deg: float
    """The world's zero is where the array pointed at the start."""
    elevation_deg: float
    """In the array's frame."""
    spread_deg: float
    """One standard deviation of the azimuth."""
    ambiguous: bool
    """Whether the mirror image about a line array fits as well."""


@dataclass(frozen=True)
class Interferer:
    """A source that is kept out of the output, and has no id."""

    azimuth_deg: float
    world_azimuth_deg: float
    kind: str
    """One of "music", "noise", or "ignored" at the user's wish."""
    sounding: bool


@dataclass(frozen=True)
class TargetStatus:
    state: str = "open"
    """One of "open" to everyone, "waiting" at a bearing, "locked", "held" until they finish, and "lost" for now."""
    id: int | None = None
    """Who is followed or sought or, while open, has the floor."""
    world_azimuth_deg: float | None = None
    """Where they are, or are awaited."""


@dataclass(frozen=True)
class Voice:
    """A stretch of one talker's speech. A talker's first stretch reaches back to before they were found."""

    id: int
    start: int
    audio: NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Turn:
    """One talker's utterance. It is reported twice: soon after it starts, and with `end_s` when it is over."""

    number: int
    """From 1. Both reports have the same."""
    id: int
    """The voice may correct it between the two."""
    time_s: float
    """The newest input that this report used."""
    start_s: float
    end_s: float | None
    azimuth_deg: float
    """At `time_s`."""
    world_azimuth_deg: float
    audio: NDArray[np.float32] | None = field(default=None, repr=False)
    """At the end, with a margin on each side. Someone whom a lock shuts out has none, unless with `all_talkers`."""
    audio_start: int = 0
    """The index of the input sample that `audio[0]` lines up with."""

    @property
    def ended(self) -> bool:
        return self.end_s is not None


EchoState = Literal["silent", "searching", "learning", "cancelling", "weak", "clipped", "unmatched"]
_ECHO_WORDS: dict[EchoState, tuple[str, str | None]] = {
    "silent": ("Nothing is playing", None),
    "searching": ("Looking for the echo", None),
    "learning": ("Learning the echo", None),
    "cancelling": ("Cancelling the echo", None),
    "weak": (
        "Much of the echo is left",
        "Turn the loudspeaker down, and turn off any effects, gain control or noise suppression on either side of it.",
    ),
    "clipped": ("The playback reference is clipped", "Turn the loopback or monitor down."),
    "unmatched": (
        "The microphones do not hear this playback",
        "Unless it goes to headphones, check that it is what the loudspeaker plays, and leads its echo by 0 to 1 s.",
    ),
}


@dataclass(frozen=True)
class EchoStatus:
    reference_dbfs: float
    delay_ms: float | None
    """None until the reference has been found in the microphones."""
    drift_ppm: float
    reduction_db: float
    """Of the echo alone, by the linear canceller: talk does not lower it. It holds while nothing plays."""
    unmatched: bool
    """The reference has played for a while, and the microphones show no trace of it."""
    state: EchoState = "cancelling"

    @property
    def verdict(self) -> str:
        """The state in plain words, without a full stop."""
        return _ECHO_WORDS[self.state][0]

    @property
    def remedy(self) -> str | None:
        """A sentence on what to do, or None while all is well."""
        return _ECHO_WORDS[self.state][1]


@dataclass  # Not frozen, which would make it several times slower to build for every block.
class Result:
    """The output that one block of input completed. It is empty when the block completed no frame."""

    start: int
    """The index of the input sample that `audio[0]` lines up with."""
    audio: NDArray[np.float32]
    """[sample]: the target."""
    tracks: NDArray[np.void]
    """A `TRACK_ROW` for each talker in each frame, in time order."""
    newest: NDArray[np.void]
    """The rows of the newest frame so far."""
    voices: list[Voice]
    """Every talker, if the engine was asked for them."""
    heading_deg: float
    echo: EchoStatus | None
    """None until playback has been given."""
    target: TargetStatus = TargetStatus()
    interferers: tuple[Interferer, ...] = ()
    ignored_world_deg: tuple[float, ...] = ()
    turns: list[Turn] = field(default_factory=list)
    """The utterances that this block showed to have started or ended."""

    @property
    def talkers(self) -> list[Talker]:
        """Who is where now."""
        return [Talker(*row) for row in self.newest.tolist()]

    def to_array_deg(self, world_azimuth_deg: float) -> float:
        """The array's azimuth for one of the world, as `heading_deg` has the array turned."""
        return math.remainder(world_azimuth_deg - self.heading_deg, 360)
