"""From a batch of examples to the parts of its loss. The networks run in 16 bits, and on a GPU the rest is fused."""

from collections.abc import Callable

import torch
from torch import Tensor

from steadybeam.separation import beams
from training.examples import Example
from training.losses import as_heard, imitation_losses, mask_loss, speech_losses
from training.model import Both, Network, coarsened, refine

Objective = Callable[[Example], dict[str, Tensor]]


def tuning(both: Both, device: str) -> Objective:
    """Towards each scene's truth."""

    @torch.compile(disable=device == "cpu")
    def forward(batch: Example) -> tuple[Tensor, Tensor]:
        with torch.autocast(device, torch.bfloat16):
            masks, outputs = both(batch.mask_features.bfloat16(), batch.refiner_features.bfloat16())
        return refine(outputs, batch.candidates.float()), mask_loss(masks.float(), batch.mask_labels.float())

    judge = torch.compile(speech_losses, disable=device == "cpu")

    def evaluate(batch: Example) -> dict[str, Tensor]:
        speech, masks = forward(batch)
        return judge(as_heard(speech), batch.target[1:-1].float(), _mixture(batch)) | {"masks": masks}

    return evaluate


def distilling(student: Network, teacher: Network, device: str) -> Objective:
    """Towards what another refiner makes of the same crop.

    Its output for the whole scene will not do: a student that starts cold and must match it loses its long memory.
    """
    teacher.requires_grad_(False)

    @torch.compile(disable=device == "cpu")
    def forward(batch: Example) -> list[Tensor]:
        given, candidates = batch.refiner_features.bfloat16(), batch.candidates.float()
        with torch.autocast(device, torch.bfloat16):
            outputs = student(coarsened(given, student.bands)), teacher(given)
        return [refine(each, candidates) for each in outputs]

    def evaluate(batch: Example) -> dict[str, Tensor]:
        ours, theirs = map(as_heard, forward(batch))
        return imitation_losses(ours, theirs, _mixture(batch))

    return evaluate


def _mixture(batch: Example) -> Tensor:
    return batch.candidates[1:-1, :, beams.SUMMED].float()
