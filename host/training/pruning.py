"""Cuts a light refiner out of the full one, as a start for distilling.

python -m training.pruning --out FOLDER
"""

import argparse
from pathlib import Path

import numpy as np

from steadybeam.network.bands import COARSE_BANDS
from steadybeam.network.weights import GROUP, MIXED_CHANNELS, MIXERS, Weights
from training.checkpoints import load, save


def with_fewer_bands(weights: Weights, bands: int) -> Weights:
    """Two groups that merge are taken to have been alike."""
    groups = np.arange(len(weights.position))
    single = 2 * bands // GROUP - len(groups)
    merged = np.minimum(groups, (single + groups) // 2)
    sums = (np.unique(merged)[:, None] == merged).astype(np.float32)
    means = sums / sums.sum(axis=1, keepdims=True)
    return weights._replace(position=means @ weights.position, mix=means @ weights.mix @ sums.T)


def with_fewer_channels(weights: Weights) -> Weights:
    """Keeps those of each group's channels that the mixers read."""
    kept = np.arange(MIXERS * MIXED_CHANNELS)
    gates, with_bias = (np.arange(3)[:, None] * weights.gather.shape[1] + kept).ravel(), np.append(kept, -1)
    return weights._replace(
        gather=weights.gather[:, kept],
        position=weights.position[:, kept],
        unmix=weights.unmix[..., kept],
        gru_input=weights.gru_input[:, with_bias][..., gates],
        gru_state=weights.gru_state[:, kept][..., gates],
        scatter=weights.scatter[with_bias],
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training.pruning", description=__doc__)
    parser.add_argument("--start", type=Path, help="a folder of weights (default: the shipped ones)")
    parser.add_argument("--out", type=Path, required=True)
    options = parser.parse_args()
    networks = load(options.start)
    light = with_fewer_channels(with_fewer_bands(networks["refiner"], min(COARSE_BANDS)))
    save(networks | {"light_refiner": light}, options.out)


if __name__ == "__main__":
    main()
