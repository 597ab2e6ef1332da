"""Cuts a refiner with all of the mask estimator's bands down to the shipped sizes, as a start for distilling.

    python -m training.pruning FOLDER --out FOLDER

FOLDER's refiner is written to OUT/teacher, beside a light one so that the engine loads it.
"""

import argparse
from pathlib import Path

import numpy as np

from steadybeam.network.bands import BANDS, COARSE_BANDS, first_pair
from steadybeam.network.features import VERSION
from steadybeam.network.weights import GROUP, MIXED_CHANNELS, MIXERS, Weights, load_weights
from training.checkpoints import INPUTS, save


def with_fewer_bands(weights: Weights, bands: int) -> Weights:
    """Two groups that merge are taken to have been alike."""
    groups = np.arange(BANDS // GROUP)
    merged = np.minimum(groups, (first_pair(bands) // GROUP + groups) // 2)
    sums = (np.unique(merged)[:, None] == merged).astype(np.float32)
    means = sums / sums.sum(axis=1, keepdims=True)
    return weights._replace(position=means @ weights.position, mix=means @ weights.mix @ sums.T)


def lightened(weights: Weights) -> Weights:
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
    parser.add_argument("folder", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    options = parser.parse_args()
    given = {name: load_weights(name, options.folder, INPUTS[name], VERSION) for name in ("mask_estimator", "refiner")}
    coarse = with_fewer_bands(given["refiner"], min(COARSE_BANDS))
    pruned = given | {"refiner": coarse, "light_refiner": lightened(coarse)}
    save(pruned, options.out)
    save(pruned | given, options.out / "teacher")


if __name__ == "__main__":
    main()
