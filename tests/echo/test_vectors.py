"""The steps that look across bins or samples, against plain code: they may not depend on the vectors' width."""

import numpy as np

from steadybeam.constants import HOP
from steadybeam.echo import playback
from steadybeam.echo.layout import PAD, ROW, with_neighbours
from steadybeam.kernels.compiled import kernel
from steadybeam.kernels.records import blank
from steadybeam.kernels.simd import LANES, store
from steadybeam.kernels.structs import fields, layout


@kernel
def smooth(padded, out):
    for k in range(0, ROW, LANES):
        store(out, (k,), with_neighbours(padded, k))


def test_every_bin_is_averaged_with_its_own_neighbours():
    row, out = np.random.default_rng(0).random((2, ROW), np.float32)
    smooth(np.pad(row, PAD), out)
    np.testing.assert_allclose(out, np.convolve(row, [0.25, 0.5, 0.25], "same"), atol=1e-6)


def test_a_drifting_delay_moves_every_16_samples():
    state, hop, time = blank(layout(playback.Playback)), np.zeros(HOP, np.float32), np.arange(4 * HOP)
    playback.prepare(fields(state, playback.Playback))
    for played in np.sin(0.5 * time).astype(np.float32).reshape(-1, 1, HOP):
        playback.append(state[0], played)
    playback.read(hop, state[0], 0, 100.5, 4.0)
    delay = 100.5 - 4 * (1 - np.arange(HOP) // 16 * 16 / HOP)
    np.testing.assert_allclose(hop, np.sin(0.5 * (time[-HOP:] - delay)), atol=3e-3)
