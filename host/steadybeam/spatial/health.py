"""Notices microphones that have died, or come back. One dead channel would otherwise spoil every beam.

A microphone is suspect while it is far quieter than the others. If most of them agree, or if it has sunk below its own
noise, it is soon dropped. If only half of them are louder, those may be the ones at fault, rubbed or blown on.
"""

import numpy as np
from numpy.typing import NDArray

from steadybeam.constants import BINS, HOP_S
from steadybeam.kernels.compiled import Floats, kernel
from steadybeam.kernels.simd import LANES, load, norm, splat, total

_DEAD = 10**-2.5
"""Of another microphone's power: far more than shadow or mismatch explain."""
_ALIVE = 10**-1.5
_SURE_S = 0.128
_UNSURE_S = 3.0
"""Of suspicion, without once having heard anything, after which a microphone is dropped on a tied vote."""
_NOISE_RISE = 10 ** (0.1 * HOP_S)  # 1 dB a second.
_FIRST_BIN = 16
"""A dead channel may still hum."""

_MICROPHONE = np.dtype(
    [("power", np.float64), ("noise", np.float64), ("doubt", np.float64), ("dead", np.int64)], align=True
)


class MicrophoneHealth:
    def __init__(self, count: int) -> None:
        self.microphones = np.zeros(count, _MICROPHONE)

    def process(self, spectra: Floats) -> NDArray[np.int64]:
        """For each frame, a number with a bit set for each dead microphone."""
        dead = np.zeros(len(spectra), np.int64)
        watch_microphones(self.microphones, spectra, dead)
        return dead


@kernel
def watch_microphones(microphones: NDArray[np.void], spectra: Floats, dead: NDArray[np.int64]) -> bool:
    """Fills in `dead` as `MicrophoneHealth.process` gives it, and returns whether that is all zero."""
    all_alive = True
    for frame in range(len(spectra)):
        dead[frame] = 0
        for index, microphone in enumerate(microphones):
            power = splat(0)
            for k in range(_FIRST_BIN, BINS, LANES):
                power += norm(load(spectra, (frame, index, k)))
            microphone["power"] = total(power)
        for index, microphone in enumerate(microphones):
            _judge(microphone, microphones)
            dead[frame] += microphone["dead"] << index
        all_alive &= not dead[frame]
    return all_alive


@kernel
def _judge(microphone: np.void, microphones: NDArray[np.void]) -> None:
    power, noise = microphone["power"], microphone["noise"]
    far_louder = louder = 0
    for other in microphones:
        far_louder += power < _DEAD * other["power"]
        louder += power < _ALIVE * other["power"]
    # In a quiet room a dead channel's hiss is no weaker than the rest, so to count as alive it must also have grown.
    hears = 2 * louder < len(microphones) and power * _ALIVE > noise
    sunk = power <= noise * _ALIVE
    if microphone["dead"]:
        microphone["doubt"] = (microphone["doubt"] + HOP_S / _SURE_S) * hears
    elif 2 * far_louder >= len(microphones):
        microphone["doubt"] += HOP_S / (_SURE_S if sunk or 2 * far_louder > len(microphones) else _UNSURE_S)
    elif hears:
        microphone["doubt"] = 0.0
    if microphone["doubt"] > 0.999:
        microphone["dead"], microphone["doubt"] = not microphone["dead"], 0.0
        microphone["noise"] = min(power, noise)
    elif not microphone["dead"] and not (sunk and far_louder):
        microphone["noise"] = min(power, noise * _NOISE_RISE) if noise else power
