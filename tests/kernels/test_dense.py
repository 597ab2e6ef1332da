import numpy as np
import pytest

from steadybeam.kernels.dense import ADD, LINEAR, MAX_DEPTH, RELU, REPLACE, dense, dense_packed, packed


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float16).astype(np.float32)


@pytest.mark.parametrize("has_bias", [False, True])
@pytest.mark.parametrize(("add", "least"), [(ADD, LINEAR), (REPLACE, RELU)])
@pytest.mark.parametrize(("depth", "width"), [(8, 16), (40, 32), (64, 48), (MAX_DEPTH, 16)])
def test_both_layers_match_numpy(depth, width, add, least, has_bias):
    x, weights, before = normal(80, depth), normal(depth + has_bias, width), normal(80, width)
    expected = np.maximum(x.astype(float) @ weights[:depth] + has_bias * weights[-1] + add * before, least)
    for layer, stored, rows in ((dense, weights, 8), (dense_packed, packed(weights, has_bias), 80)):
        out = before.copy()
        layer(x[:rows], stored, out[:rows], add, least)
        np.testing.assert_allclose(out[:rows], expected[:rows], atol=2e-4)
        assert np.array_equal(out[rows:], before[rows:])


def test_a_transposed_input_may_have_any_depth():
    x, weights, out = normal(15, 40).T, normal(16, 16), np.empty((40, 16), np.float32)
    dense_packed(x, packed(weights), out, REPLACE, LINEAR)
    np.testing.assert_allclose(out, x @ weights[:-1] + weights[-1], atol=1e-5)
