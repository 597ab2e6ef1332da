"""What the engine asks of a choice of tracker and separator."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path

from steadybeam.array import MicArray
from steadybeam.kernels.boxes import Box
from steadybeam.kernels.stopwatch import Stopwatch
from steadybeam.selection.target import TargetChooser
from steadybeam.spectral.frames import Frames, Separated


@dataclass(frozen=True)
class Options:
    all_talkers: bool = False
    max_suppression_db: float | None = None
    weights: Path | None = None
    """A folder of the user's own networks."""
    stopwatch: Stopwatch = field(default_factory=Stopwatch)

    @property
    def least_gain(self) -> float:
        """The share of the linear output that is always let through."""
        return 0.0 if self.max_suppression_db is None else 10 ** (-self.max_suppression_db / 20)


class Method(ABC):
    """Its result may not depend on how frames are split into batches."""

    chooser: TargetChooser
    shedding = 0
    """How much work to leave out under overload, from 0 to 2. Only the default method has any to spare."""
    box: Box | None = None
    """The default method's stages."""
    in_kernel = False
    """Whether the engine's kernel may run those itself, in place of `process`."""

    @abstractmethod
    def process(self, frames: Frames) -> Separated:
        """The result's arrays may be overwritten by the next call."""

    def learned(self, array: MicArray) -> MicArray:
        """The array with what has been learned of its response. Only the default method learns any."""
        return array
