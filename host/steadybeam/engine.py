"""One block in, one result out: checks the input, and sends it down the signal's path."""

import math
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from steadybeam.array import MicArray
from steadybeam.constants import HOP, MAX_IGNORED, RATE, WINDOW
from steadybeam.echo import EchoCanceller
from steadybeam.errors import SteadybeamError
from steadybeam.inputs import Bearing, Block, Floor, ImuSamples, Motion, Orientations, Target
from steadybeam.kernels.boxes import Box
from steadybeam.kernels.compiled import Floats, entry_point
from steadybeam.kernels.stopwatch import Stage
from steadybeam.methods import build_method
from steadybeam.methods.single import SingleMicrophone
from steadybeam.motion import Heading
from steadybeam.results import Result, Turn, Voice
from steadybeam.selection.method import Options
from steadybeam.selection.slots import SLOT
from steadybeam.signal_path import METHOD_IS_DUE, MOST_SAMPLES, REFUSED, advance, conclude, new_path
from steadybeam.spectral.device import DeviceAudio, checked_rate
from steadybeam.spectral.frames import Separated, first_frames
from steadybeam.spectral.hops import Channels
from steadybeam.spectral.samples import FLOAT32, NO_PLAYBACK, Samples, as_floats, as_samples, check_bounded
from steadybeam.spectral.stft import Synthesis
from steadybeam.summary import summarised
from steadybeam.turns.detector import TurnDetector

LONG_GAP = RATE // 4
"""A shorter gap is processed as silence. A longer one is jumped over, so that it costs no time."""
_FLOOR = Floor()
_NO_FRAMES = Separated(np.zeros((0, 0), SLOT), np.zeros((0, 0, 0), np.float32), {})


class Engine:
    """Tracks talkers and separates the target, from audio in blocks of any size.

    The output does not depend on the block size, and runs at most 32 ms behind the input. Use it from one thread.
    `max_suppression_db` limits how far the output may fall below the linear beam; 0 is purely linear.
    `rate` is that of the audio given to `process`; the output is at 16 kHz. A pause of `pause_s` ends a turn.
    """

    def __init__(
        self,
        array: MicArray,
        *,
        method: str = "steady",
        target: Target = _FLOOR,
        all_talkers: bool = False,
        max_suppression_db: float | None = None,
        ignored_deg: Sequence[float] = (),
        weights: str | PathLike[str] | None = None,
        rate: int | None = None,
        pause_s: float = 1.0,
    ) -> None:
        self.array = array
        self.all_talkers = all_talkers
        self.position = 0
        """Samples taken so far, at 16 kHz, gaps included."""
        self.canceller: EchoCanceller | None = None
        self.heading = Heading(array.imu)
        options = Options(all_talkers, max_suppression_db, None if weights is None else Path(weights))
        self.method = build_method(method, array, options)
        self.stopwatch = options.stopwatch
        self.turns = TurnDetector(pause_s, all_talkers)
        self._rate = checked_rate(rate)
        self._device: DeviceAudio | None = None
        self._twin = lambda: Engine(array.unmapped(), method=method, all_talkers=all_talkers, weights=weights)
        self._mic_count, self._in_order = len(array.mics), np.arange(len(array.mics))
        gains = np.power(10, np.array(array.gains_db or [0] * len(array.mics), np.float32) / 20)
        path, self._packed = new_path(gains, self.turns.endpointer.state, self.stopwatch.state)
        self._path = Box(path)
        self._cancelling: Box | None = None
        """Once there has been playback, its absence is silence."""
        self._advance, self._advance_takes = advance, cast(tuple, ())
        self._voices: dict[int, Synthesis] = {}
        self.follow(target)
        self.ignore(ignored_deg)

    def follow(self, target: Target) -> None:
        """Changes the target, from the next frame on."""
        _check_target(target)
        self.method.chooser.follow(target)

    def ignore(self, azimuths_deg: Sequence[float]) -> None:
        """Replaces the ignored bearings. They are azimuths of the array as it is now, and stay put in the room."""
        _check_ignored(azimuths_deg)
        self.method.chooser.ignore(azimuths_deg)

    def learned_array(self) -> MicArray:
        """The array with the body and the response that have been learned so far, as a head start for a later run."""
        return self.method.learned(self.array)

    def shed(self, level: int) -> None:
        """Under overload, 1 refines only the target, and lightly; 2 or True refines nobody; 0 is full processing."""
        self.method.shedding = 2 if level is True else int(level)

    def process(self, audio: ArrayLike, playback: ArrayLike | None = None, motion: Motion | None = None) -> Result:
        """Takes the next [sample, channel]: the microphones, or all of the device's channels at its own rate.

        Give motion with the audio that it covers, or earlier.
        """
        device = self._device or DeviceAudio(self.array, self._rate, np.shape(audio))
        heard, played = as_samples(audio, playback, device.width)
        if motion is not None:
            check_bounded(heard, played)
            self._add_motion(motion, self.position / RATE + len(heard) / device.rate)
        result = self._push(*device.at_engine_rate(heard, played))
        self._device = device
        return result

    def feed(self, block: Block) -> Result:
        """Takes a source's block. After a gap of over 0.25 s, `Result.start` jumps too. Bad input changes nothing."""
        audio, playback = as_samples(block.audio, block.playback, self._mic_count)
        if block.start != self.position or block.target is not None or block.ignored_deg is not None:
            return self._feed_with_changes(block, audio, playback)
        if block.motion is not None:
            check_bounded(audio, playback)
            self._add_motion(block.motion, (block.start + len(audio)) / RATE)
        return self._push(audio, self._in_order, playback)

    def finish(self) -> Result:
        """Flushes the last 32 ms, so that the output is as long as the input, and ends every turn."""
        end, newest = self.position, self._push_silence(0).newest
        result = self._push_silence(HOP + -end % HOP)
        voices = [replace(voice, audio=voice.audio[: max(end - voice.start, 0)]) for voice in result.voices]
        audio, turns = result.audio[: end - result.start], self.turns.finish(end, result.turns)
        return replace(result, audio=audio, tracks=newest[:0], newest=newest, voices=voices, turns=turns)

    def warm_up(self, playback: bool = False) -> None:
        """Compiles or loads the kernels now, so that the first block is not late."""
        if playback:
            self.canceller = self.canceller or EchoCanceller(self._mic_count)
        noise = np.random.default_rng(0).normal(0, 3000, (RATE // 2, self._mic_count)).astype(np.int16)
        time_s, twin = np.arange(50) / 100, self._twin()
        # Both kinds of sample without playback, and a gap. Then both with it.
        twin.process(noise[:0], None, ImuSamples(time_s, np.zeros((50, 3)), np.tile((0.0, 0.0, 9.81), (50, 1))))
        twin.feed(Block(RATE, as_floats(noise[:HOP])))
        twin.process(noise, noise[:, 0] if playback else None)
        twin.follow(Bearing(0))
        twin.method.in_kernel = False  # As when microphones die, until one is left.
        twin.finish()
        spoken = SingleMicrophone(0).process(first_frames(twin._path.contents.frames, 0))
        if self.all_talkers:
            Synthesis().process(spoken.target)
        Heading(self.array.imu).add(Orientations.from_yaw(time_s, 0 * time_s))

    def _feed_with_changes(self, block: Block, audio: Samples, playback: Samples) -> Result:
        """A block that follows a gap, or brings a choice."""
        check_bounded(audio, playback)
        if block.start < self.position:
            raise SteadybeamError(f"a block starts at sample {block.start}, but {self.position} have been taken")
        if block.target is not None:
            _check_target(block.target)
        if block.ignored_deg is not None:
            _check_ignored(block.ignored_deg)
        if block.motion is not None:
            self._add_motion(block.motion, (block.start + len(audio)) / RATE)
        turns = self._jump_towards(block.start) if block.start - self.position > LONG_GAP else []
        gap = self._push_silence(block.start - self.position)
        gap.turns[:0] = turns
        if block.target is not None:
            self.follow(block.target)
        if block.ignored_deg is not None:
            self.ignore(block.ignored_deg)
        return _joined([gap, self._push(audio, self._in_order, playback)])

    def _add_motion(self, motion: Motion, audio_end_s: float) -> None:
        self.heading.add(motion, audio_end_s)
        self.stopwatch.lap(Stage.HEADING)

    def _jump_towards(self, sample: int) -> list[Turn]:
        """By whole hops. Of the frames before the jump, only the turns are kept."""
        turns = self._push_silence(WINDOW).turns
        jump = int(sample - self.position) // HOP * HOP
        self.heading.skip(self.position // HOP * HOP / RATE, jump / RATE)
        self.position += jump
        return turns

    def _push_silence(self, samples: int) -> Result:
        return self._push(np.zeros((samples, self._mic_count), FLOAT32), self._in_order, NO_PLAYBACK[FLOAT32])

    def _push(self, audio: Samples, channels: Channels, playback: Samples) -> Result:
        if self._cancelling is None and (len(playback) or len(channels) > self._mic_count):
            check_bounded(audio, playback)
            self.canceller = self.canceller or EchoCanceller(self._mic_count)
            self._cancelling = self.canceller.box
        room = MOST_SAMPLES - self.position % HOP
        if len(audio) <= room:
            return self._step(audio, channels, playback)
        check_bounded(audio, playback)
        batches = map(slice, [0, *(ends := range(room, len(audio), MOST_SAMPLES))], [*ends, None])
        return _joined([self._step(audio[batch], channels, playback[batch]) for batch in batches])

    def _step(self, audio: Samples, channels: Channels, playback: Samples) -> Result:
        """A batch, through every stage."""
        method, position, end = self.method, self.position, self.position + len(audio)
        framed = position - position % HOP
        samples = end - end % HOP - framed
        output, shedding = np.empty(samples, FLOAT32), method.shedding if method.in_kernel else -1
        path, canceller, poses, stages = self._path, self._cancelling, self.heading.box, method.box
        arguments = path, canceller, poses, stages, shedding, position, audio, channels, playback, output
        # Numba would take longer over the types of the boxes than over a quiet room's whole hop.
        if (takes := (audio.dtype, canceller, stages)) != self._advance_takes:
            self._advance, self._advance_takes = entry_point(advance, *arguments), takes
        size, events = self._advance(*arguments)
        if size == REFUSED:
            check_bounded(audio, playback)
        self.position, start = end, framed - HOP
        voices: list[Voice] = []
        if size == METHOD_IS_DUE:
            frames = first_frames(path.contents.frames, samples // HOP)
            slots, target, spectra_by_id = method.process(frames) if samples else _NO_FRAMES
            size, events = conclude(path, framed, slots, target, method.chooser.choice, output)
            voices = self._speak(spectra_by_id, start + samples) if samples else []
        if start < 0:  # The first frame's first half lies before the input's start.
            start, output = 0, output[HOP:]
        if samples:
            self.turns.keep(start, output, voices)
        return summarised(start, output, voices, self.turns.take() if events else [], self._packed[:size])

    def _speak(self, spectra_by_id: dict[int, Floats], end: int) -> list[Voice]:
        self._voices = {talker: self._voices.get(talker) or Synthesis() for talker in spectra_by_id}
        voices = []
        for talker, spectra in spectra_by_id.items():
            audio = self._voices[talker].process(spectra)
            start = end - len(audio)
            voices.append(Voice(talker, max(start, 0), audio[max(-start, 0) :]))
        return voices


def _joined(results: list[Result]) -> Result:
    """Consecutive ones as one. It takes the place of the last."""
    whole = results[-1]
    whole.start = results[0].start
    whole.audio = np.concatenate([result.audio for result in results])
    whole.tracks = np.concatenate([result.tracks for result in results])
    whole.voices = [voice for result in results for voice in result.voices]
    whole.turns = [turn for result in results for turn in result.turns]
    return whole


def _check_target(target: Target) -> None:
    if not isinstance(target, Target):
        raise SteadybeamError(f"{target!r} is no target; give Floor(), Hold(), Bearing(degrees) or TalkerId(id)")
    if isinstance(target, Bearing) and not math.isfinite(target.azimuth_deg):
        raise SteadybeamError(f"the target's bearing is {target.azimuth_deg}; give an azimuth in degrees")


def _check_ignored(azimuths_deg: Sequence[float]) -> None:
    if len(azimuths_deg) > MAX_IGNORED or not all(map(math.isfinite, azimuths_deg)):
        raise SteadybeamError(f"cannot ignore {list(azimuths_deg)}; give up to {MAX_IGNORED} azimuths in degrees")
