"""The streaming short-time Fourier transform: square-root Hann windows that overlap by half."""

import numpy as np

from steadybeam.constants import BINS, HOP, WINDOW
from steadybeam.kernels.compiled import Floats, kernel, zeros
from steadybeam.kernels.fft import BATCH, read_spectrum, to_bins, to_samples, write_spectrum
from steadybeam.kernels.records import Record, blank
from steadybeam.kernels.simd import LANES, load, store
from steadybeam.spectral.hops import in_hops

TAPER = np.sin(np.pi * np.arange(WINDOW) / WINDOW).astype(np.float32)


class Analysis:
    """Each hop of audio gives the frame that ends with it."""

    def __init__(self, channels: int) -> None:
        self._batch = blank(BATCH)[0]
        self._previous_hop = zeros(channels, HOP)

    def process(self, audio: Floats) -> Floats:
        """Whole hops of [sample, channel] to [frame, channel, real or imaginary, bin]."""
        hops = in_hops(audio[: len(audio) // HOP * HOP])
        spectra = zeros(*hops.shape[:2], 2, BINS)
        analyse(hops, self._previous_hop, self._batch, spectra)
        return spectra


class Synthesis:
    """Each frame completes its first half, so the output runs one hop behind the input."""

    def __init__(self) -> None:
        self._batch = blank(BATCH)[0]
        self._overlap = zeros(HOP)

    def process(self, spectra: Floats) -> Floats:
        """[frame, real or imaginary, bin] to [sample]."""
        audio = np.empty(len(spectra) * HOP, np.float32)
        synthesise(np.ascontiguousarray(spectra), self._overlap, self._batch, audio)
        return audio


@kernel
def analyse(hops: Floats, previous_hop: Floats, batch: Record, spectra: Floats) -> None:
    """From [hop, channel, sample]. One row of the batch serves all channels, since the others would be cold."""
    for frame in range(len(hops)):
        for channel in range(hops.shape[1]):
            for n in range(0, HOP, LANES):
                newest = load(hops, (frame, channel, n))
                store(batch.samples, (0, n), load(previous_hop, (channel, n)) * load(TAPER, (n,)))
                store(batch.samples, (0, HOP + n), newest * load(TAPER, (HOP + n,)))
                store(previous_hop, (channel, n), newest)
            to_bins(batch, 1)
            read_spectrum(batch, 0, spectra[frame, channel])


@kernel
def synthesise(spectra: Floats, overlap: Floats, batch: Record, audio: Floats) -> None:
    for frame in range(len(spectra)):
        write_spectrum(batch, 0, spectra[frame])
        to_samples(batch, 1)
        for n in range(0, HOP, LANES):
            store(audio, (frame * HOP + n,), load(overlap, (n,)) + load(batch.samples, (0, n)) * load(TAPER, (n,)))
            store(overlap, (n,), load(batch.samples, (0, HOP + n)) * load(TAPER, (HOP + n,)))
