"""Reads, writes and averages the networks' weights.

    python -m training.checkpoints FOLDER FOLDER... --out FOLDER

Tuning on small batches gains in new scenes and loses a little in old ones. A mean of its start and its end keeps most
of both. A folder that is named more than once counts more.
"""

import argparse
from pathlib import Path

import numpy as np
import torch

from steadybeam.network import masks
from steadybeam.network.features import VERSION
from steadybeam.network.weights import Weights, load_weights, save_weights
from steadybeam.separation import refiner
from training.model import Network

INPUTS = {"mask_estimator": masks.INPUTS} | dict.fromkeys(refiner.REFINERS, refiner.INPUTS)


def load(folder: Path | None) -> dict[str, Weights]:
    return {name: load_weights(name, folder, inputs, VERSION) for name, inputs in INPUTS.items()}


def save(networks: dict[str, Weights], folder: Path) -> None:
    """With each network's outputs for a fixed input, to which a test holds the compiled kernel."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, weights in networks.items():
        save_weights(name, folder, weights, VERSION)
    check, rng = {}, np.random.default_rng(0)
    for name, rounded in load(folder).items():
        network = Network(rounded)
        given = rng.normal(size=(4, network.embed.in_features, network.bands)).astype(np.float16)
        check[f"{name}_features"] = given
        check[f"{name}_outputs"] = network(torch.tensor(given).float().mT[:, None])[-1, 0].detach().numpy()
    np.savez_compressed(folder / "check.npz", allow_pickle=False, **check)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training.checkpoints", description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--out", type=Path, required=True)
    options = parser.parse_args()
    loaded = [load(folder) for folder in options.folders]
    matrices = {name: zip(*(each[name] for each in loaded), strict=True) for name in INPUTS}
    save({name: Weights(*(np.mean(each, axis=0) for each in matrices[name])) for name in INPUTS}, options.out)


if __name__ == "__main__":
    main()
