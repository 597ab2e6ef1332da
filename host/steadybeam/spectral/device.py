"""Brings a device's own channels and rate to the engine's: its microphones in order, at 16 kHz."""

import warnings

import numpy as np

from steadybeam.array import MAX_DEVICE_RATE, MIN_DEVICE_RATE, MicArray
from steadybeam.constants import RATE
from steadybeam.errors import SteadybeamError, counted
from steadybeam.spectral.hops import Channels
from steadybeam.spectral.resampler import Resampler
from steadybeam.spectral.samples import NO_PLAYBACK, Samples, as_floats, check_bounded


class DeviceAudio:
    """Audio with all of a device's channels is at the device's rate, and the microphones alone are at 16 kHz.

    A given `rate` holds for both. It also says that audio which could be either is the device's.
    """

    def __init__(self, array: MicArray, rate: int | None, shape: tuple[int, ...]) -> None:
        """`shape` is the first block's, which settles the form."""
        mics, whole = len(array.mics), array.channel_count
        self.width = shape[1] if len(shape) == 2 else 1
        open_ended = self.width > whole and array.channels and not array.device_channels
        if self.width not in (mics, whole) and not open_ended:
            expected = counted(mics, "channel") + f", or the device's {whole}" * (whole != mics)
            raise SteadybeamError(f"the audio has shape {shape}; give [sample, channel] with {expected}")
        is_raw = self.width >= whole and (self.width != mics or rate is not None)
        device_rate, in_order = array.device_rate or RATE, array.mic_channels == tuple(range(mics))
        if not is_raw and mics == whole and (device_rate != RATE or not in_order):
            warnings.warn(
                "taking this audio for the microphones in the array's order, at 16 kHz. If it is the device's own, "
                f"give Engine(array, rate={device_rate}); if not, Engine(array.unmapped())",
                stacklevel=3,
            )
        self.rate = rate or (device_rate if is_raw else RATE)
        mic_channels, loopback = array.layout(self.width) if is_raw else (range(mics), ())
        self._mic_count, self._channels = mics, np.array([*mic_channels, *loopback], np.int64)
        self._resampler = None if self.rate == RATE else Resampler(self.rate, RATE, mics + 2)
        self._in_order = np.arange(mics + 2)
        self._has_playback = False

    def at_engine_rate(self, audio: Samples, playback: Samples) -> tuple[Samples, Channels, Samples]:
        """Audio and playback go through one filter, so they stay in step when the playback comes and goes."""
        if not self._resampler:
            return audio, self._channels, playback
        check_bounded(audio, playback)
        mics, picked = self._mic_count, as_floats(audio.take(self._channels, axis=1))
        played = as_floats(playback) if len(playback) else picked[:, mics:]
        both = np.zeros((len(audio), mics + 2), np.float32)
        both[:, :mics] = picked[:, :mics]
        if played.size:
            both[:, mics:], self._has_playback = played, True
        return self._resampler.convert(both), self._in_order[: mics + 2 * self._has_playback], NO_PLAYBACK[both.dtype]


def checked_rate(rate: float | None) -> int | None:
    if rate is not None and not MIN_DEVICE_RATE <= rate <= MAX_DEVICE_RATE:
        raise SteadybeamError(f"the rate is {rate!r}; give hertz, from {MIN_DEVICE_RATE} to {MAX_DEVICE_RATE}")
    return None if rate is None else round(rate)
