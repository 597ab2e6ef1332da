"""What the benchmarks share: options, sounds and tables."""

import argparse
import os
import sys
from pathlib import Path

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

from steadybeam.array import MicArray
from steadybeam.bundled import VOICES, load_voice
from steadybeam.constants import RATE
from steadybeam.scoring.table import print_table as print_table

IMAGES = Path(__file__).parents[2] / "docs" / "images"
FULL_SCALE = 32768
_AVX2 = {"NUMBA_CPU_NAME": "x86-64-v3", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+f16c"}


def options(description: str | None, trials: int) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--sounds", type=Path, help="a folder with speech/ and music/; default: the bundled sounds")
    parser.add_argument("--trials", type=int, default=trials, help="draws of voices and positions for each condition")
    parser.add_argument("--images", type=Path, default=IMAGES, help="where the picture goes")
    return parser.parse_args()


def parse_timing_options(parser: argparse.ArgumentParser) -> argparse.Namespace:
    """Adds `--avx2`, for which it starts the program again: Numba chooses the instructions when it is imported."""
    parser.add_argument("--avx2", action="store_true", help="keep the engine to AVX2, on a processor with AVX-512")
    parsed = parser.parse_args()
    if parsed.avx2 and not _AVX2.items() <= os.environ.items():
        os.execve(sys.executable, sys.orig_argv, os.environ | _AVX2)
    return parsed


def clip(folder: Path, index: int) -> NDArray[np.float32]:
    """A folder's sounds in turn, as mono at 16 kHz."""
    paths = sorted(folder.iterdir())
    audio, rate = soundfile.read(paths[index % len(paths)], dtype="float32", always_2d=True)
    return soxr.resample(audio.mean(axis=1), rate, RATE)


def voice(sounds: Path | None, index: int) -> NDArray[np.float32]:
    return clip(sounds / "speech", index) if sounds else load_voice(index % len(VOICES))


def pcm16(samples: NDArray) -> NDArray[np.int16]:
    """[sample] or [sample, channel] as [sample, channel], for peers that take 16 bits."""
    scaled = np.rint(samples.reshape(len(samples), -1) * FULL_SCALE)
    return np.ascontiguousarray(scaled.clip(-FULL_SCALE, FULL_SCALE - 1), np.int16)


def ring(count: int) -> MicArray:
    """93 mm across. Two microphones lie left and right."""
    around = 2 * np.pi * np.arange(count) / count
    return MicArray(0.0465 * np.column_stack([np.sin(around), np.cos(around), 0 * around]))
