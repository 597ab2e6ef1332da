import os
import subprocess
import sys

import numba
import numpy as np
import pytest

from steadybeam.kernels import simd
from steadybeam.kernels.simd import LANES, conj, load, memory, pair_means, store, total


def over(function, x, complex_result=False):
    @numba.njit
    def run(x, out):
        for k in range(0, x.shape[-1], LANES):
            store(out, (k,), function(load(x, (k,))))

    out = np.empty((2, len(x)) if complex_result else len(x), np.float32)
    run(x.astype(np.float32), out)
    return out[0] + 1j * out[1] if complex_result else out


@pytest.mark.parametrize(
    ("function", "exact", "x", "error"),
    [
        (simd.log, np.log, np.geomspace(1e-30, 1e30, 256), 2e-5),
        (simd.exp, np.exp, np.linspace(-30, 30, 256), 2e-5),
        (simd.tanh, np.tanh, np.linspace(-99, 99, 1024), 1e-4),
        (simd.sigmoid, lambda x: 1 / (1 + np.exp(-x)), np.linspace(-99, 99, 1024), 1e-4),
    ],
)
def test_functions_match_numpy(function, exact, x, error):
    assert over(function, x) == pytest.approx(exact(x), rel=2e-5, abs=error)


def test_the_logarithm_of_one_is_zero_and_a_sigmoid_is_a_probability():
    assert not over(simd.log, np.ones(LANES)).any()
    assert np.abs(over(simd.sigmoid, np.linspace(-20, 20, 4096)) - 0.5).max() < 0.5


@pytest.mark.parametrize(("phasor", "error"), [(simd.phasor, 3e-5), (simd.rough_phasor, 1.5e-3)])
def test_phasor_counts_turns(phasor, error):
    turns = np.linspace(-9, 9, 512)
    assert over(phasor, turns, complex_result=True) == pytest.approx(np.exp(2j * np.pi * turns), abs=error)


def test_complex_real_and_scalar_arithmetic_mix():
    @numba.njit
    def run(z, x, out):
        a, b, r = load(z, (0, 0)), load(z, (1, 0)), load(x, (0,))
        a -= 2 - conj(a) * b / r + r * b
        store(out, (0,), a)
        store(x, (0,), pair_means(r, load(x, (LANES,))))
        return total(r)

    rng = np.random.default_rng(0)
    z, x = rng.normal(size=(2, 2, LANES)).astype(np.float32), rng.uniform(1, 2, 2 * LANES).astype(np.float32)
    (a, b), r, means = z[:, 0] + 1j * z[:, 1], x[:LANES].copy(), x.reshape(-1, 2).mean(axis=1)
    out = np.empty((2, LANES), np.float32)
    assert run(z, x, out) == pytest.approx(r.sum())
    assert out[0] + 1j * out[1] == pytest.approx(a - (2 - a.conj() * b / r + r * b), abs=1e-5)
    assert x[:LANES] == pytest.approx(means)


OVERRUNS = """
import numpy as np
from steadybeam.kernels.compiled import kernel
from steadybeam.kernels.simd import LANES, load, store

@kernel
def copy(source, start, target, end):
    store(target, (0, end), load(source, (0, start)))

a = np.zeros((4, 4 * LANES), np.float32)[::2, : 2 * LANES]
skipping = np.zeros((2, 4 * LANES), np.float32)[:, ::2]
for case in (a, LANES, a, LANES), (a, LANES + 1, a, 0), (a, -1, a, 0), (a, 0, a, LANES + 1), (skipping, 0, a, 0):
    try:
        copy(*case)
        print("fits")
    except IndexError:
        print("refused")
print(LANES)
"""


def test_bounds_can_be_checked_at_a_raspberry_pis_lane_count(tmp_path):
    script = tmp_path / "overruns.py"
    script.write_text(OVERRUNS)
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1", "STEADYBEAM_SIMD": "neon", "NUMBA_CACHE_DIR": str(tmp_path)}
    said = subprocess.check_output([sys.executable, script], env=environment, text=True)
    assert said.split() == ["fits", *["refused"] * 4, "16"]


@pytest.mark.parametrize("in_hardware", {False, memory.WIDENS_HALVES})
def test_every_finite_half_is_widened_exactly(in_hardware, monkeypatch):
    monkeypatch.setattr(memory, "WIDENS_HALVES", in_hardware)

    @numba.njit
    def widen(halves, out):
        for k in range(0, len(halves), LANES):
            store(out, (k,), memory.load_halves(halves, (k,)))

    halves, out = np.arange(2**16, dtype=np.uint16), np.empty(2**16, np.float32)
    widen(halves, out)
    finite = np.isfinite(halves.view(np.float16))
    assert np.array_equal(out[finite], halves.view(np.float16)[finite])
