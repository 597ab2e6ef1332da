"""The default method: builds its stages for the microphones that work, and runs batches of frames through them."""

import numpy as np
from numpy.typing import NDArray

from steadybeam.array import MicArray
from steadybeam.constants import BINS, MAX_TALKERS
from steadybeam.identity.stage import new_identity
from steadybeam.kernels.boxes import Box
from steadybeam.kernels.compiled import Floats, kernel, zeros
from steadybeam.methods.single import SingleMicrophone
from steadybeam.methods.steady_frame import Outputs, Stages, process_frames
from steadybeam.network.masks import new_mask_estimator
from steadybeam.selection.method import Method, Options
from steadybeam.selection.slots import SLOT
from steadybeam.selection.target import TargetChooser
from steadybeam.separation import pre_roll
from steadybeam.separation.separator import new_separator
from steadybeam.separation.settings import SeparatorSettings
from steadybeam.separation.streams import new_streams
from steadybeam.spatial.calibration import CalibrationSettings, learned_array, new_calibration
from steadybeam.spatial.matching import gains_in, new_matching
from steadybeam.spatial.response import new_response
from steadybeam.spectral.frames import MAX_FRAMES, Frames, Separated, joined, runs
from steadybeam.spectral.quiet import new_quiet
from steadybeam.tracking.settings import TrackerSettings
from steadybeam.tracking.tracker import Tracker, new_tracker


class Steady(Method):
    box: Box[Stages]
    tracker_settings = TrackerSettings()
    calibration_settings = CalibrationSettings()
    separator_settings = SeparatorSettings()

    def __init__(self, array: MicArray, options: Options) -> None:
        self.chooser = TargetChooser()
        self._array, self._options = array, options
        self._identity = new_identity()
        self._slots = np.zeros(MAX_TALKERS, SLOT)
        self._outputs = Outputs(
            np.zeros((MAX_FRAMES, MAX_TALKERS), SLOT),
            zeros(MAX_FRAMES, 2, BINS),
            zeros(MAX_TALKERS * options.all_talkers, pre_roll.FRAMES + MAX_FRAMES, 2, BINS),
            np.zeros(MAX_TALKERS, np.int64),
            np.zeros(1, np.int64),
        )
        self._voiced: set[int] = set()
        self._dead, self._live = 0, np.arange(len(array.mics))
        self._single: SingleMicrophone | None = None
        self._build(earlier=None)
        self.in_kernel = self._may_be_in_kernel = type(self) is Steady and not options.all_talkers

    def process(self, frames: Frames) -> Separated:
        parts: list[Separated] = []
        for start, end, dead in runs(frames.dead):
            if dead != self._dead:
                self._carry_on_without(dead)
            while start < end:
                part = frames if end - start == len(frames.spectra) else Frames(*(each[start:end] for each in frames))
                parts.append(self._separate(part._replace(spectra=part.spectra.take(self._live, 1)) if dead else part))
                start += len(parts[-1].target)
        return joined(parts)

    def learned(self, array: MicArray) -> MicArray:
        return (
            learned_array(array, self._live, self.stages.matching.gains, self.stages.calibration, self.stages.response)
            if not self._single
            else array
        )

    def _carry_on_without(self, dead: int) -> None:
        """The microphones whose bits are set."""
        self._dead, self.in_kernel = dead, self._may_be_in_kernel and not dead
        self._live = np.flatnonzero(~(dead >> np.arange(len(self._array.mics))) & 1)
        self._single = SingleMicrophone(self._options.least_gain) if len(self._live) == 1 else None
        if not self._single:
            self._build(self.stages.tracker)

    def _build(self, earlier: Tracker | None) -> None:
        mics, options = self._array.mics[self._live], self._options
        response = new_response(self._array, self._live)
        calibration = new_calibration(len(mics), self.calibration_settings)
        tracker = new_tracker(mics, response, self.tracker_settings, earlier)
        background = tracker.background.covariance
        streams = new_streams(
            mics, response, self.separator_settings, calibration.steering, background, options.weights
        )
        measured = self._array.response
        self.stages = Stages(
            matching=new_matching(mics, np.ones(len(mics)) if measured is None else gains_in(measured[:, self._live])),
            quiet=new_quiet(),
            estimator=new_mask_estimator(mics, options.weights),
            response=response,
            calibration=calibration,
            tracker=tracker,
            identity=self._identity,
            choice=self.chooser.choice,
            separator=new_separator(streams, options.all_talkers, options.least_gain),
            pre_roll=pre_roll.new_pre_roll(len(mics)),
            slots=self._slots,
            outputs=self._outputs,
            stopwatch=options.stopwatch.state,
        )
        self.box = Box(self.stages)

    def _separate(self, frames: Frames) -> Separated:
        """As many of the frames as the kernel takes in one go."""
        if self._single:
            return self._single.process(frames)
        count = _process(self.box, frames, self.shedding)
        slots = self._outputs.slots[:count].copy()
        voices = self._voices(slots["id"]) if self._options.all_talkers else {}
        return Separated(slots, self._outputs.target[:count].copy(), voices)

    def _voices(self, ids: NDArray[np.int64]) -> dict[int, Floats]:
        """By id, from [frame, slot]. Whoever has just gone gets silence, which completes their last frame."""
        voices, by_slot = {}, self._outputs.voices
        for talker in sorted((set(ids.ravel().tolist()) | self._voiced) - {0}):
            frames, slots = np.nonzero(ids == talker)
            speech = np.zeros((len(ids), 2, BINS), np.float32)
            speech[frames] = by_slot[slots, pre_roll.FRAMES + frames]
            if talker not in self._voiced:
                before = by_slot[slots[0], : self._outputs.pre_rolled[slots[0]] * (len(frames) == 1)]
                speech = np.concatenate([before, speech[frames[0] :]])
            voices[talker] = speech
        self._voiced = set(ids[-1].tolist())
        return voices


@kernel
def _process(box: Box[Stages], frames: Frames, shedding: int) -> int:
    """Python's way in, so that the frame's code is not compiled a second time."""
    return process_frames(box, frames, shedding)
