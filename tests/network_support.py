import numpy as np

from steadybeam.network import masks
from steadybeam.network.model import Network, forward
from steadybeam.network.weights import OUTPUTS
from steadybeam.separation import refiner

INPUTS = {"mask_estimator": masks.INPUTS} | dict.fromkeys(refiner.REFINERS, refiner.INPUTS)


def run_network(weights, features):
    """[frame, feature, band] to [frame, band, OUTPUTS], from an empty memory."""
    network, outputs = Network(weights), np.zeros((len(features), OUTPUTS, features.shape[2]), np.float32)
    memory = network.new_memory()
    for given, out in zip(features, outputs, strict=True):
        forward(network.weights, network.scratch, given, memory, out)
    return outputs.mT
