"""Trains the mask estimator and the refiner, on scenes that are rendered as it goes."""

import argparse
import os
import time
from collections.abc import Iterator
from pathlib import Path

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", PRA_NUM_THREADS="1")  # The workers fill the cores.

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from steadybeam.network.bands import BANDS
from training.checkpoints import load, save
from training.examples import Example, make_example
from training.model import Both, Network
from training.objectives import distilling, tuning
from training.sounds import Sounds

CROP_FRAMES = 232
LOSS_SCALE = 512
"""Keeps gradients from vanishing in 16 bits. Neither optimiser minds their scale."""
REPORT_EVERY = 250


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m training", description=__doc__)
    parser.add_argument("speech", type=Path, nargs="+", help="folders of clean speech")
    parser.add_argument("--noise", type=Path, nargs="+", default=[], help="of real noise, beside the synthetic kinds")
    parser.add_argument("--music", type=Path, nargs="+", default=[], help="of real music, likewise")
    parser.add_argument("--vocal", type=Path, nargs="+", default=[], help="of song, laughter and shouts")
    parser.add_argument("--responses", type=Path, help="a folder of measured rooms and heads")
    parser.add_argument("--out", type=Path, required=True, help="where the weights and the check values go")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--start", type=Path, help="a folder of weights to go on from (default: the shipped ones)")
    parser.add_argument("--distil", action="store_true", help="train only the light refiner, to imitate the other")
    parser.add_argument("--rate", type=float, default=6e-4, help="the learning rate at the start")
    parser.add_argument("--steps", type=int, default=4000)
    parser.add_argument("--batch", type=int, default=4, help="crops of 3.7 s in a step")
    parser.add_argument("--scenes", type=int, default=1000, help="how many to render in all")
    parser.add_argument("--pool", type=int, default=400, help="how many to hold at once, at up to 16 MB each")
    parser.add_argument("--workers", type=int, default=0, help="processes that render (default: this one)")
    parser.add_argument("--device", default="cpu", choices=("cpu", "cuda"))
    return parser.parse_args()


class Scenes(Dataset):
    def __init__(self, options: argparse.Namespace) -> None:
        self.sounds = Sounds.read(options.speech, options.noise, options.music, options.vocal, options.responses)
        self.seed, self.count, self.weights = options.seed, options.scenes, options.start
        self.mask_bands = 0 if options.distil else BANDS  # Spares the pool what only the mask estimator learns from.

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> Example:
        features, labels, *rest = make_example(self.sounds, self.seed, index, self.weights)
        return Example(features[:, : self.mask_bands], labels[:, : self.mask_bands], *rest)


def batches(options: argparse.Namespace) -> Iterator[Example]:
    """[frame, example, ...] crops from a pool of the newest scenes, which arrive quickly at first."""
    scenes = Scenes(options)
    layout = scenes[0]  # Also compiles the kernels once, before the workers fork.
    arrivals = iter(
        DataLoader(scenes, batch_size=None, num_workers=options.workers, prefetch_factor=4 if options.workers else None)
    )
    pool = [torch.empty(options.pool, *array.shape, dtype=torch.float16, device=options.device) for array in layout]
    frames = torch.arange(CROP_FRAMES, device=options.device)[:, None]
    taken = 0
    for step in range(options.steps):
        while taken < min(options.scenes, 4 * options.batch + options.scenes * (step / options.steps) ** 0.5):
            for held, new in zip(pool, next(arrivals), strict=True):
                held[taken % options.pool] = new
            taken += 1
        chosen = torch.randint(min(taken, options.pool), (options.batch,), device=options.device)
        # Some crops start with the scene, so that the networks know a cold start.
        starts = torch.randint(-30, len(layout.target) - CROP_FRAMES, (options.batch,), device=options.device)
        yield Example(*(held[chosen, starts.clamp(min=0) + frames] for held in pool))


def optimisers(networks: nn.Module) -> list[torch.optim.Optimizer]:
    """Muon for the hidden matrices, and Adam for the rest."""
    named = dict(networks.named_parameters())
    hidden = [name for name, value in named.items() if "weight" in name and value.ndim == 2 and "output" not in name]
    return [
        torch.optim.Muon([named.pop(name) for name in hidden], weight_decay=0.02, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(named.values(), weight_decay=0, fused=True),
    ]


def main() -> None:
    options = parse_arguments()
    torch.set_num_threads(1)
    torch.manual_seed(options.seed)
    networks = {name: Network(weights).to(options.device) for name, weights in load(options.start).items()}
    if options.distil:
        learning: nn.Module = networks["light_refiner"]
        evaluate = distilling(networks["light_refiner"], networks["refiner"], options.device)
    else:
        learning = both = Both(networks["mask_estimator"], networks["refiner"])
        evaluate = tuning(both, options.device)
    updaters = optimisers(learning)
    sums: dict[str, Tensor] = {}
    started = time.monotonic()
    for step, batch in enumerate(batches(options), 1):
        parts = evaluate(batch)
        (LOSS_SCALE * torch.stack(list(parts.values())).sum()).backward()
        nn.utils.clip_grad_norm_(learning.parameters(), 3 * LOSS_SCALE)
        for updater in updaters:
            updater.param_groups[0]["lr"] = options.rate * min(step / 50, 1.005 - step / options.steps)
            updater.step()
        learning.zero_grad()
        sums = {name: sums.get(name, 0) + part.detach() for name, part in parts.items()}
        if step % REPORT_EVERY == 0:
            means = (f"{name} {value / REPORT_EVERY:.3f}" for name, value in sums.items())
            print(f"step {step}, {time.monotonic() - started:.0f} s:", *means, flush=True)
            sums = {}
        if step % REPORT_EVERY == 0 or step == options.steps:
            save({name: network.export() for name, network in networks.items()}, options.out)


if __name__ == "__main__":
    main()
