"""Records the input of a live run."""

import os

from steadybeam.array import MicArray
from steadybeam.files.log import Settings
from steadybeam.files.writer import RecordingWriter
from steadybeam.inputs import Block
from steadybeam.results import Result
from steadybeam.sinks.live import DISK_LIMIT_S, ThreadedSink


class Recorder(ThreadedSink):
    """Keeps exactly what the engine was fed, so a replay gives the same output unless work was shed."""

    _gather_s = 0.1

    def __init__(self, folder: str | os.PathLike[str], array: MicArray, settings: Settings | None = None) -> None:
        """Give the engine's `settings`, unless they are the default ones."""
        self._writer = RecordingWriter(folder, array, settings=settings)
        super().__init__("the recording", DISK_LIMIT_S)

    def _deliver(self, block: Block, result: Result) -> None:
        chooses = block.target or block.ignored_deg is not None
        if len(block.audio) or block.motion or chooses or block.start > self._writer.position:
            self._writer.write(block)

    def _release(self) -> None:
        self._writer.close()
