import numpy as np
import pytest

from network_support import run_network
from steadybeam.errors import SteadybeamError
from steadybeam.network.bands import BANDS
from steadybeam.network.model import Network
from steadybeam.network.weights import GROUP, Inputs, Weights, _shapes, load_weights, save_weights

FEATURES, VERSION = 7, 3
INPUTS = Inputs(FEATURES, (BANDS,))


def drawn(width=16, wide=48, blocks=3):
    rng = np.random.default_rng(0)
    shapes = _shapes(FEATURES, BANDS, width, wide, blocks).values()
    return Weights(*(rng.normal(0, shape[-2] ** -0.5, shape).astype(np.float16).astype(np.float32) for shape in shapes))


def plain_forward(w, features, memory):
    def affine(x, matrix):
        return x @ matrix[:-1] + matrix[-1]

    bands = np.maximum(affine(features.T, w.embed), 0)
    groups = np.maximum(bands.reshape(BANDS // GROUP, -1) @ w.gather + w.position, 0)
    for block, state in enumerate(memory):
        mixed = np.hstack([mix @ part for mix, part in zip(w.mix[block], np.hsplit(groups[:, :32], 2), strict=True)])
        groups = groups + affine(np.maximum(mixed, 0), w.unmix[block])
        given, kept = np.hsplit(affine(groups, w.gru_input[block]), 3), np.hsplit(state @ w.gru_state[block], 3)
        reset, keep = (1 / (1 + np.exp(-given[gate] - kept[gate])) for gate in (0, 1))
        state[:] = keep * state + (1 - keep) * np.tanh(given[2] + reset * kept[2])
        groups = groups + state
    bands = np.maximum(bands + affine(groups, w.scatter).reshape(BANDS, -1), 0)
    return affine(np.maximum(affine(bands, w.hidden), 0), w.output)


@pytest.mark.parametrize("size", [(16, 48, 3), (128, 32, 1)])
def test_a_users_network_of_any_allowed_size_runs_as_plain_numpy_does(tmp_path, size):
    weights = drawn(*size)
    save_weights("own", tmp_path, weights, VERSION)
    loaded = load_weights("own", str(tmp_path), INPUTS, VERSION)
    features = np.random.default_rng(1).normal(size=(3, FEATURES, BANDS)).astype(np.float32)
    memory = Network(loaded).new_memory().astype(float)
    expected = [plain_forward(weights, frame, memory) for frame in features]
    np.testing.assert_allclose(run_network(loaded, features), expected, atol=2e-4)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rate_hz": 48000}, "rate_hz 48000, but ours is 16000"),
        ({"hop": 128}, "hop 128, but ours is 256"),
        ({"window": None}, "does not state its window"),
        ({"feature_version": 2}, "feature_version 2, but ours is 3"),
        ({"embed": np.zeros((9, 16))}, r"embed of shape \(9, 16\), where \(8, 16\)"),
        ({"position": np.zeros((32, 48))}, "has 128 bands; train with 160"),
        ({"output": np.zeros((17, 32))}, r"output of shape \(17, 32\)"),
        ({"gru_state": np.zeros((2, 48, 144))}, "gru_state of shape"),
        ({"embed": np.zeros((8, 24))}, "24 channels"),
        ({"gather": np.zeros((64, 16))}, "16 channels"),
        ({"gather": np.zeros((64, 1024))}, "1024 channels"),
        ({"mix": None}, "no matrix of floats named mix"),
        ({"hidden": np.full((17, 16), np.nan)}, "hidden that are not finite"),
        ({"hidden": np.full((17, 16), 1e6)}, "hidden that are not finite"),
        ({"hidden": np.array([{}])}, "is no weight file"),
    ],
)
def test_a_file_that_does_not_fit_is_refused(tmp_path, changes, message):
    save_weights("own", tmp_path, drawn(), VERSION)
    with np.load(tmp_path / "own.npz") as file:
        stored = dict(file) | changes
    np.savez(tmp_path / "own.npz", **{name: value for name, value in stored.items() if value is not None})
    with pytest.raises(SteadybeamError, match=f"own.npz .*{message}"):
        load_weights("own", tmp_path, INPUTS, VERSION)


def test_a_missing_or_damaged_file_is_named(tmp_path):
    with pytest.raises(SteadybeamError, match=r"cannot read .*own\.npz: No such file"):
        load_weights("own", tmp_path, INPUTS, VERSION)
    save_weights("own", tmp_path, drawn(), VERSION)
    whole = (tmp_path / "own.npz").read_bytes()
    for damaged in (b"", b"version https://git-lfs", whole[:-999], whole[:9000] + bytes(512) + whole[9512:]):
        (tmp_path / "own.npz").write_bytes(damaged)
        with pytest.raises(SteadybeamError, match=r"own\.npz is damaged"):
            load_weights("own", tmp_path, INPUTS, VERSION)
