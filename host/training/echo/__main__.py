"""Runs random scenes through the echo canceller, and trains its residual estimator on what that leaves."""

import argparse
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn
from torch.nn import functional

from steadybeam.constants import HOP
from steadybeam.echo import EchoCanceller
from steadybeam.echo.canceller import State
from steadybeam.echo.residual import UNITS, WEIGHTS
from steadybeam.echo.residual_features import BAND_OF_BIN, BANDS, NAMES, VERSION
from steadybeam.kernels.structs import fields
from steadybeam.network.weights import stated_signal
from steadybeam.spectral.stft import Analysis
from training.echo.scenes import SAMPLES, Take, random_take
from training.sounds import Sounds

_FRAMES = SAMPLES // HOP
_SHARE, _WEIGHT = len(NAMES), len(NAMES) + 1
_BATCH, _STRETCH, _SAMPLED_BANDS = 24, 64, 16
_FROM_MATCH = 2
"""Stretches of a batch that start where the echo is first matched: a rare moment, but every user hears it."""
_LEAST_SHARE = 1e-4


class Estimator(nn.Module):
    """The twin of `steadybeam.echo.residual.estimate`."""

    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Linear(len(NAMES), UNITS, bias=False)
        self.gru = nn.GRU(2 * UNITS + 1, UNITS, bias=False)
        self.last = nn.Linear(2 * UNITS, 1, bias=False)

    def forward(self, features: torch.Tensor, bands: torch.Tensor) -> torch.Tensor:
        """[frame, take, band, feature] to the logits [frame, take, band] of some bands."""
        first = self.first(features).relu()
        own = first[:, :, bands]
        inputs = torch.cat([own, first.mean(2, keepdim=True).expand_as(own), torch.ones_like(own[..., :1])], -1)
        memory = self.gru(inputs.flatten(1, 2))[0].view_as(own)
        return self.last(torch.cat([own, memory], -1))[..., 0]

    def save(self, path: Path) -> None:
        first, inputs, recurrent, last = (each.detach().numpy() for each in self.parameters())
        gates = {"own": inputs[:, :UNITS], "shared": inputs[:, UNITS:-1], "bias": inputs[:, -1]}
        others = {"first": first, "recurrent": recurrent, "last": last.reshape(2, UNITS)}
        np.savez(path, allow_pickle=False, **gates, **others, **stated_signal(VERSION))


def _band_powers(audio: NDArray) -> NDArray:
    power = np.square(Analysis(audio.shape[1]).process(audio)).sum(axis=2).mean(axis=1)
    return np.add.reduceat(power, np.searchsorted(BAND_OF_BIN, range(BANDS)), axis=1) + 1e-12


def example(take: Take) -> NDArray:
    """[frame, band, column]: the features, then the residual's true share, then how much that matters."""
    canceller, audio = EchoCanceller(take.echo.shape[1]), take.echo + take.near
    rows, used = fields(canceller.state, State).features.rows, np.zeros((_FRAMES, 1))
    table = np.zeros((_FRAMES, BANDS, _WEIGHT + 1), np.float16)
    for frame in range(_FRAMES):
        hop = slice(frame * HOP, (frame + 1) * HOP)
        audio[hop], echo_power, _ = canceller.process(audio[hop], take.playback[hop])
        table[frame, :, :_SHARE], used[frame] = rows.T, echo_power.any()
    residual, near = _band_powers(audio - take.near), _band_powers(take.near)
    loudness = (residual + near) ** 0.25
    table[..., _SHARE], table[..., _WEIGHT] = residual / (residual + near), used * loudness / loudness.mean()
    return table


def loss(model: Estimator, tables: torch.Tensor, bands: torch.Tensor) -> torch.Tensor:
    """Cross-entropy calibrates large shares, and the Itakura-Saito divergence small ones."""
    logit = model(tables[..., :_SHARE], bands)
    share, weight = tables[:, :, bands, _SHARE], tables[:, :, bands, _WEIGHT]
    excess = torch.log((share + _LEAST_SHARE) / (logit.sigmoid() + _LEAST_SHARE))
    itakura_saito = excess.clamp(max=2.5).exp() * (1 + (excess - 2.5).relu()) - excess - 1
    entropy = functional.binary_cross_entropy_with_logits(logit, share, reduction="none")
    return (weight * (entropy + 0.04 * itakura_saito)).mean()


def train(tables: NDArray, steps: int, rng: np.random.Generator) -> Estimator:
    torch.manual_seed(0)
    model = Estimator()
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.01, betas=(0.9, 0.98))
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.015, total_steps=steps, pct_start=0.08)
    matches = (tables[:, : _FRAMES - _STRETCH, 0, _WEIGHT] > 0).argmax(axis=1)
    losses = []
    for step in range(1, steps + 1):
        takes, starts = rng.integers(len(tables), size=_BATCH), rng.integers(_FRAMES - _STRETCH, size=_BATCH)
        starts[:_FROM_MATCH] = matches[takes[:_FROM_MATCH]]
        picks = zip(takes, starts, strict=True)
        batch = torch.from_numpy(np.stack([tables[take, at : at + _STRETCH] for take, at in picks], axis=1)).float()
        value = loss(model, batch, torch.randperm(BANDS)[:_SAMPLED_BANDS])
        optimiser.zero_grad()
        value.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 0.5)
        optimiser.step()
        schedule.step()
        losses.append(value.item())
        if step % 200 == 0:
            print(f"step {step}: loss {np.mean(losses[-200:]):.4f}", flush=True)
    return model


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training.echo", description=__doc__)
    parser.add_argument("--speech", type=Path, nargs="+", required=True, help="folders of recordings")
    parser.add_argument("--music", type=Path, nargs="*", default=[])
    parser.add_argument("--noise", type=Path, nargs="*", default=[])
    parser.add_argument("--takes", type=int, default=330, help="of 14 s, and 2.9 MB of memory each")
    parser.add_argument("--steps", type=int, default=4000)
    parser.add_argument("--out", type=Path, default=WEIGHTS)
    options = parser.parse_args()
    sounds, rng = Sounds.read(options.speech, options.noise, options.music), np.random.default_rng(0)
    tables = np.stack([example(random_take(rng, sounds)) for _ in range(options.takes)])
    train(tables, options.steps, rng).save(options.out)


if __name__ == "__main__":
    main()
