"""The network of `steadybeam.network.model`, in PyTorch."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from steadybeam.constants import BINS
from steadybeam.kernels.compiled import Floats
from steadybeam.network.bands import FINE_BINS, POOL, first_pair
from steadybeam.network.features import LEVELS
from steadybeam.network.masks import CONTEXT
from steadybeam.network.weights import GROUP, MIXED_CHANNELS, MIXERS, OUTPUTS, Weights
from steadybeam.separation import beams, refiner
from training.processor import Mix, Recurrence


class _Gru(nn.Module):
    """On a GPU, cuDNN gets only the recurrence: its gradient for the weights would take most of each step."""

    def __init__(self, wide: int) -> None:
        super().__init__()
        self.from_input = nn.Linear(wide, 3 * wide)
        self.from_state = nn.Linear(wide, 3 * wide, bias=False)
        self.recurrence = nn.GRU(3 * wide, wide, bias=False).requires_grad_(False)
        nn.init.eye_(self.recurrence.weight_ih_l0)

    @torch.compiler.disable
    def _recur(self, gates: Tensor) -> Tensor:
        self.recurrence.weight_hh_l0.data.copy_(self.from_state.weight.detach())
        return self.recurrence(gates)[0]

    def forward(self, x: Tensor) -> Tensor:
        wide, gates = x.shape[-1], self.from_input(x)
        if not x.is_cuda:
            return Recurrence.apply(gates.float(), self.from_state.weight).to(x.dtype)
        from_state = self.from_state(functional.pad(self._recur(gates.detach())[:-1], (0, 0, 0, 0, 1, 0)))
        reset = (gates + from_state)[..., :wide].sigmoid().detach()
        # This adds zero, but hands the state's weights their gradient by way of the gates'.
        zero = from_state - from_state.detach()
        return self._recur(gates + torch.cat([zero[..., : 2 * wide], zero[..., 2 * wide :] * reset], -1))


class _Block(nn.Module):
    def __init__(self, groups: int, wide: int) -> None:
        super().__init__()
        self.mix = nn.Parameter(torch.empty(MIXERS, groups, groups))
        self.unmix = nn.Linear(MIXERS * MIXED_CHANNELS, wide)
        self.gru = _Gru(wide)

    def forward(self, groups: Tensor) -> Tensor:
        channels = groups[..., : MIXERS * MIXED_CHANNELS].unflatten(-1, (MIXERS, MIXED_CHANNELS))
        groups = groups + self.unmix(torch.einsum("moi,tbimc->tbomc", self.mix, channels).flatten(-2).relu())
        return groups + self.gru(groups.flatten(1, 2)).view_as(groups)


class Network(nn.Module):
    def __init__(self, weights: Weights) -> None:
        super().__init__()
        width, (groups, wide) = weights.embed.shape[1], weights.position.shape
        self.bands = GROUP * groups
        self.embed = nn.Linear(len(weights.embed) - 1, width)
        self.gather = nn.Linear(GROUP * width, wide, bias=False)
        self.position = nn.Parameter(torch.empty(groups, wide))
        self.blocks = nn.ModuleList(_Block(groups, wide) for _ in weights.mix)
        self.scatter = nn.Linear(wide, GROUP * width)
        self.hidden = nn.Linear(width, width)
        self.output = nn.Linear(width, OUTPUTS)
        self._load(weights)

    def forward(self, inputs: Tensor) -> Tensor:
        """[frame, example, band, input] to [frame, example, band, OUTPUTS]."""
        bands = self.embed(inputs).relu()
        groups = (self.gather(bands.view(*bands.shape[:2], len(self.position), -1)) + self.position).relu()
        for block in self.blocks:
            groups = block(groups)
        bands = (bands + self.scatter(groups).view_as(bands)).relu()
        return self.output(self.hidden(bands).relu())

    @torch.no_grad()
    def _load(self, weights: Weights) -> None:
        """The reverse of `export`."""

        def put(layer: nn.Linear, stored: Floats) -> None:
            layer.weight.copy_(torch.tensor(stored[: layer.in_features].T))
            if layer.bias is not None:
                layer.bias.copy_(torch.tensor(stored[-1]))

        for name in ("embed", "gather", "scatter", "hidden", "output"):
            put(getattr(self, name), getattr(weights, name))
        self.position.copy_(torch.tensor(weights.position))
        for index, block in enumerate(self.blocks):
            block.mix.copy_(torch.tensor(weights.mix[index]))
            put(block.unmix, weights.unmix[index])
            put(block.gru.from_input, weights.gru_input[index])
            put(block.gru.from_state, weights.gru_state[index])

    @torch.no_grad()
    def export(self) -> Weights:
        def affine(weight: Tensor, bias: Tensor) -> Tensor:
            return torch.cat([weight.T, bias[None]])

        blocks = [
            (
                block.mix,
                affine(block.unmix.weight, block.unmix.bias),
                affine(block.gru.from_input.weight, block.gru.from_input.bias),
                block.gru.from_state.weight.T,
            )
            for block in self.blocks
        ]
        embed, *head = (affine(each.weight, each.bias) for each in (self.embed, self.scatter, self.hidden, self.output))
        tensors = embed, self.gather.weight.T, self.position, *map(torch.stack, zip(*blocks, strict=True)), *head
        return Weights(*(tensor.detach().cpu().contiguous().numpy() for tensor in tensors))


class Both(nn.Module):
    """The mask estimator feeds the refiner, so they learn together."""

    def __init__(self, mask_estimator: Network, refiner: Network) -> None:
        super().__init__()
        self.mask_estimator, self.refiner = mask_estimator, refiner

    def forward(self, described: Tensor, refiner_features: Tensor) -> tuple[Tensor, Tensor]:
        """All are [frame, example, band, channel]. The masks replace those among the refiner's features."""
        masks = self.mask_estimator(described)
        context = coarsened(masks[..., : CONTEXT - LEVELS], self.refiner.bands)
        given = refiner_features[..., :LEVELS], context, refiner_features[..., CONTEXT:]
        return masks, self.refiner(torch.cat(given, -1))


def coarsened(values: Tensor, bands: int) -> Tensor:
    """[..., band, channel], with as many of the upper bands averaged in pairs as leaves so many."""
    single, paired = values.tensor_split([2 * bands - values.shape[-2]], -2)
    return torch.cat([single, (paired[..., ::2, :] + paired[..., 1::2, :]) / 2], -2)


def refine(outputs: Tensor, candidates: Tensor) -> Tensor:
    """`steadybeam.separation.refiner`'s mix, to [frame, example, real or imaginary, bin]."""
    by_band = outputs.mT[:, :, : refiner.GAINS].float()
    if outputs.is_cuda:
        return mix(by_band, candidates)
    speech = Mix.apply(by_band.flatten(0, 1), candidates.flatten(0, 1), _band_of_bin(by_band).bincount())
    return speech.unflatten(0, outputs.shape[:2])


def mix(by_band: Tensor, candidates: Tensor) -> Tensor:
    """The same in plain operations, which a GPU fuses."""
    gate, gains = by_band.index_select(-1, _band_of_bin(by_band)).tensor_split([1], 2)
    (a, b), (x, y) = gains.unflatten(2, (-1, 2)).unbind(3), candidates.unbind(3)
    mixed = torch.stack([(a * x - b * y).sum(2), (a * y + b * x).sum(2)], 2)
    return (mixed + candidates[:, :, beams.ADAPTIVE]) * gate.sigmoid()


def _band_of_bin(by_band: Tensor) -> Tensor:
    bins = torch.arange(BINS, device=by_band.device)
    bands = torch.minimum(bins, FINE_BINS + (bins - FINE_BINS) // POOL)
    return torch.minimum(bands, (first_pair(by_band.shape[-1]) + bands) // 2)
