import math

import pytest

torch = pytest.importorskip("torch")

from steadybeam.constants import BINS  # noqa: E402
from steadybeam.network.bands import COARSE_BANDS  # noqa: E402
from steadybeam.separation.beams import CANDIDATES  # noqa: E402
from steadybeam.separation.refiner import GAINS  # noqa: E402
from training.model import mix, refine  # noqa: E402
from training.processor import Recurrence  # noqa: E402


def assert_same_with_gradients(ours, plain, *given):
    results = [function(*given) for function in (ours, plain)]
    asked = torch.randn_like(results[0])
    ours, plain = ([result, *torch.autograd.grad(result, given, asked)] for result in results)
    torch.testing.assert_close(ours, plain, rtol=1e-3, atol=1e-3)


def drawn(*shape):
    return (0.3 * torch.randn(shape, generator=torch.manual_seed(0))).requires_grad_()


def test_the_recurrence_is_pytorchs_gru():
    def plain(given, weights):
        return torch.gru(given, torch.zeros(1, 8, 32), (torch.eye(96), weights), False, 1, 0.0, True, False, False)[0]

    assert_same_with_gradients(Recurrence.apply, plain, drawn(9, 8, 96), drawn(96, 32))


@pytest.mark.parametrize("bands", COARSE_BANDS)
@pytest.mark.parametrize("gate_logit", [0, -20])
def test_the_engines_mix_is_the_plain_one_however_far_it_is_shut(gate_logit, bands):
    candidates = drawn(3, 2, CANDIDATES, 2, BINS).detach() * math.exp(-gate_logit)
    shut = gate_logit * torch.eye(GAINS)[0]
    assert_same_with_gradients(
        lambda outputs: refine(outputs + shut, candidates),
        lambda outputs: mix((outputs + shut).mT, candidates),
        drawn(3, 2, bands, GAINS),
    )
