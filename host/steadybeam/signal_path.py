"""One compiled call from a device's samples to the output, through every stage in the order of the block diagram."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadybeam.constants import HOP, MAX_TALKERS, RATE
from steadybeam.echo.canceller import State, cancel
from steadybeam.kernels.boxes import Box
from steadybeam.kernels.compiled import Floats, kernel, zeros
from steadybeam.kernels.fft import BATCH
from steadybeam.kernels.records import blank
from steadybeam.kernels.stopwatch import Stage, lap
from steadybeam.methods.steady_frame import Stages, process_frames
from steadybeam.motion.poses import Poses, look_up
from steadybeam.results import TRACK_ROW
from steadybeam.selection.rows import fill_rows
from steadybeam.selection.slots import Slots
from steadybeam.selection.target import OPEN
from steadybeam.spatial.health import MicrophoneHealth, watch_microphones
from steadybeam.spectral.frames import MAX_FRAMES, Frames, first_frames, new_frames
from steadybeam.spectral.hops import Channels, Hops, carry_over, gather_microphones, gather_playback, new_hops
from steadybeam.spectral.offset import new_offsets, remove_offsets
from steadybeam.spectral.samples import Samples, are_bounded
from steadybeam.spectral.stft import analyse, synthesise
from steadybeam.summary import SUMMARY
from steadybeam.turns.endpoints import endpoint

Records = NDArray[np.void]

REFUSED, METHOD_IS_DUE = -1, -2
"""In place of the size of a summary."""
MOST_SAMPLES = MAX_FRAMES * HOP
"""Of one call, with those of the unfinished hop before it."""
_SUMMARY_BYTES, _ROW_BYTES = SUMMARY.itemsize, TRACK_ROW.itemsize


class Path(NamedTuple):
    """The stages that every method shares, and room for a batch of frames."""

    hops: Hops
    offsets: Records
    at_end: Floats
    """[frame, 3, 3]: world_from_array."""
    batch: Records
    previous_hop: Floats
    health: Records
    frames: Frames
    overlap: Floats
    endpointer: Records
    summary: Records
    rows: Records
    stopwatch: Records


def new_path(gains: Floats, endpointer: Records, stopwatch: Records) -> tuple[Path, bytearray]:
    """And the memory of its summary and rows."""
    mics, packed = len(gains), bytearray(_SUMMARY_BYTES + MAX_FRAMES * MAX_TALKERS * _ROW_BYTES)
    path = Path(
        hops=new_hops(gains),
        offsets=new_offsets(mics),
        at_end=zeros(MAX_FRAMES, 3, 3),
        batch=blank(BATCH),
        previous_hop=zeros(mics, HOP),
        health=MicrophoneHealth(mics).microphones,
        frames=new_frames(mics),
        overlap=zeros(HOP),
        endpointer=endpointer,
        summary=np.frombuffer(packed, SUMMARY, 1),
        rows=np.frombuffer(packed, TRACK_ROW, offset=_SUMMARY_BYTES),
        stopwatch=stopwatch,
    )
    return path, packed


@kernel
def advance(
    box: Box[Path],
    canceller: Box[State] | None,
    poses: Box[Poses],
    method: Box[Stages] | None,
    shedding: int,
    position: int,
    audio: Samples,
    channels: Channels,
    playback: Samples,
    output: Floats,
) -> tuple[int, int]:
    """Takes the samples from `position` on, fills `output` with the hops that they complete, and returns as `conclude`.

    It leaves the method and `conclude` to Python when a microphone dies, and for a `shedding` below zero.
    """
    if not are_bounded(audio, playback):
        return REFUSED, 0
    path, held = box.contents, position % HOP
    hops, (count, left) = path.hops, divmod(held + len(audio), HOP)
    frames = first_frames(path.frames, count)
    gather_microphones(hops, held, audio, channels)
    lap(path.stopwatch, Stage.REST_OF_THE_ENGINE)
    if canceller is not None:
        gather_playback(hops, held, audio, channels, playback)
        cancel(canceller, hops.audio[:count], hops.playback, frames.echo_power, frames.residual_power)
        carry_over(hops.playback, count, left if count else 0)
        path.summary[0]["has_playback"], path.summary[0]["echo"] = True, canceller.contents.meter.report
        lap(path.stopwatch, Stage.ECHO_CANCELLER)
    all_alive = _analyse(box, poses, position - held, count)
    carry_over(hops.audio, count, left if count else 0)
    if method is not None and all_alive and shedding >= 0:
        process_frames(method, frames, shedding)
        separated, choices = method.contents.outputs, method.contents.choice
        return conclude(box, position - held, separated.slots[:count], separated.target, choices, output)
    return METHOD_IS_DUE, 0


@kernel
def _analyse(box: Box[Path], poses: Box[Poses], start: int, count: int) -> bool:
    """Fills in the frames of hops from sample `start` on. Returns whether every microphone is alive in them."""
    path = box.contents
    hops, frames = path.hops.audio[:count], path.frames
    for frame in range(count):
        end_s = (start + (frame + 1) * HOP) / RATE
        frames.drift_rad_s[frame] = look_up(poses, end_s, frames.world_from_array[frame], path.at_end[frame])
    lap(path.stopwatch, Stage.HEADING)
    remove_offsets(path.offsets, hops)  # Not sooner: its steps would be a part of the echo that no filter can cancel.
    analyse(hops, path.previous_hop, path.batch[0], frames.spectra)
    lap(path.stopwatch, Stage.STFT_AND_INVERSE)
    return watch_microphones(path.health, frames.spectra[:count], frames.dead)


@kernel
def conclude(
    box: Box[Path], start: int, slots: Slots, target: Floats, choices: Records, output: Floats
) -> tuple[int, int]:
    """From what the method made of the frames. Returns the size of the summary with its rows, and the turns' events."""
    path = box.contents
    summary, events = path.summary[0], 0
    lap(path.stopwatch, Stage.REST_OF_THE_METHOD)
    synthesise(target[: len(slots)], path.overlap, path.batch[0], output)
    lap(path.stopwatch, Stage.STFT_AND_INVERSE)
    summary["choice"], summary["first_row"] = choices[0], summary["row_count"]
    if len(slots):
        summary["first_row"] = summary["row_count"] = 0
        for index in range(MAX_TALKERS):
            summary["slots"][index] = slots[-1, index]
        for index in range(9):
            summary["world_from_array"].flat[index] = path.at_end[len(slots) - 1].flat[index]
    for frame in range(len(slots)):
        end_s, rows = (start + (frame + 1) * HOP) / RATE, path.rows[summary["row_count"] :]
        count = fill_rows(slots[frame], end_s, path.at_end[frame], rows)
        summary["newest_row"] = summary["row_count"]
        summary["row_count"] += count
        events = endpoint(path.endpointer, rows[:count], end_s, choices[0]["state"] == OPEN)
    return _SUMMARY_BYTES + summary["row_count"] * _ROW_BYTES, events
