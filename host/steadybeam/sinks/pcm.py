"""The target as raw PCM, for a program that reads a pipe."""

from collections.abc import Callable
from functools import cache
from io import FileIO

import numpy as np
from numpy.typing import NDArray

from steadybeam.constants import RATE
from steadybeam.files.wav import write_all
from steadybeam.inputs import Block
from steadybeam.kernels.compiled import Floats, entry_point, kernel
from steadybeam.results import Result
from steadybeam.sinks.level import Gain, Level
from steadybeam.sinks.live import ThreadedSink
from steadybeam.system.pipes import PipeRoom

_LIMIT_S = 2.0
_INT16 = np.dtype(np.int16)


class PcmOutput(ThreadedSink):
    """16 kHz, mono, signed 16-bit little-endian. Gaps in the input are silence, so samples keep their place."""

    def __init__(self, descriptor: int = 1, *, gain_db: Gain = 0.0) -> None:
        # Unbuffered: a buffered file that is stuck would hold its lock, and keep the interpreter from exiting.
        self._file = FileIO(descriptor, "w", closefd=False)
        self._level = Level(gain_db)
        self._end = 0
        self._dropped_before = 0
        self._room = PipeRoom(descriptor)
        to_pcm(np.zeros(0, np.float32))  # Loads the kernel before the audio waits for it.
        super().__init__("the PCM output", _LIMIT_S)

    def _deliver_at_once(self, block: Block, result: Result) -> bool:
        if result.start != self._end or not self._room.takes(2 * len(result.audio)):
            return False
        self._deliver(block, result)
        return True

    def _deliver(self, block: Block, result: Result) -> None:
        if not len(result.audio):
            return
        if result.start > self._end:
            self._fill_gap(result.start - self._end)
        write_all(self._file, to_pcm(self._level.apply(result, block.audio.shape[1])))
        self._end = result.start + len(result.audio)

    def _fill_gap(self, samples: int) -> None:
        """Silence for what a slow reader missed would only keep it as far behind."""
        dropped, self._dropped_before = self.dropped_samples > self._dropped_before, self.dropped_samples
        if not dropped:
            for done in range(0, samples, RATE):
                write_all(self._file, bytes(2 * min(RATE, samples - done)))

    def _release(self) -> None:
        self._file.close()


def to_pcm(audio: Floats) -> bytes:
    """Signed 16-bit, clipped at full scale."""
    pcm = np.empty(len(audio), _INT16)
    _quantiser()(audio, pcm)
    return pcm.tobytes()


@cache
def _quantiser() -> Callable[[Floats, NDArray[np.int16]], None]:
    """For any strides. Numba's dispatcher would be cold, since nothing else in a plain live run uses it."""
    return entry_point(_quantise, np.zeros(4, np.float32)[::2], np.zeros(2, _INT16))


@kernel
def _quantise(audio: Floats, pcm: NDArray[np.int16]) -> None:
    for index in range(len(audio)):
        pcm[index] = np.rint(min(max(32768 * audio[index], -32768), 32767))
