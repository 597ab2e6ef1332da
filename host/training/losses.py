"""What the networks are asked to minimise. Spectra are [frame, example, real or imaginary, bin]."""

import torch
from torch import Tensor
from torch.nn import functional

from steadybeam.constants import BIN_HZ, BINS, HOP, WINDOW

_COMPRESSION = 0.3
_SEGMENT_FRAMES = 23
"""About the length of a syllable pair, as in STOI."""


def mask_loss(masks: Tensor, labels: Tensor) -> Tensor:
    chosen = (masks[..., :1].detach() + 2).sigmoid()  # The tracker acts on these bins, so they matter most.
    mistakes = functional.binary_cross_entropy_with_logits(masks[..., :3], labels, reduction="none")
    return 8 * (mistakes * (1 + 4 * chosen)).mean()


def speech_losses(heard: Tensor, target: Tensor, mixture: Tensor) -> dict[str, Tensor]:
    """The spectral errors are in dB, so that easy scenes are polished as much as hard ones are rescued."""
    emphasis = _emphasis(target)

    def decibels(error: Tensor, scale: Tensor, least: float) -> Tensor:
        return 10 * torch.log10(error.mean((0, 2)) / scale.mean((0, 2)) + least).mean()

    ours, theirs, given = (_power(each) + 1e-8 for each in (heard, target, mixture))
    our_size, their_size, given_size = ((each.log() * (_COMPRESSION / 2)).exp() for each in (ours, theirs, given))
    phased = _power(heard * (our_size * ours.rsqrt())[:, :, None] - target * (their_size * theirs.rsqrt())[:, :, None])
    compressed = 0.7 * (our_size - their_size) ** 2 + 0.3 * phased
    return {
        "compressed": decibels(compressed * emphasis, given_size.square() * emphasis, 0.01),
        "linear": 0.7 * decibels(_power(heard - target), given, 5e-4),
        "envelope": 12 * _envelope_mismatch(ours, theirs, given),
        "loudness": 5 * _audible_disturbance(ours, theirs, given),
    }


def imitation_losses(heard: Tensor, taught: Tensor, mixture: Tensor) -> dict[str, Tensor]:
    """Not in dB, or the crops that the teacher all but silences would take over."""
    ours, theirs, given = (_power(each) + 1e-8 for each in (heard, taught, mixture))
    our_scale, their_scale = ((each.log() * (_COMPRESSION - 1) / 2).exp()[:, :, None] for each in (ours, theirs))
    return {
        "compressed": 80 * (_power(heard * our_scale - taught * their_scale) * _emphasis(heard)).mean(),
        "envelope": 12 * _envelope_mismatch(ours, theirs, given),
    }


def as_heard(spectra: Tensor) -> Tensor:
    """Through overlap-add and back, which undoes part of any change. The first and last frames are lost."""
    taper = torch.hann_window(WINDOW, device=spectra.device).sqrt()
    frames = torch.fft.irfft(torch.complex(*spectra.unbind(2)), WINDOW) * taper
    hops = frames[:-1, :, HOP:] + frames[1:, :, :HOP]
    again = torch.fft.rfft(torch.cat([hops[:-1], hops[1:]], -1) * taper)
    return torch.view_as_real(again)[:, :, :BINS].mT.contiguous()


def _power(z: Tensor) -> Tensor:
    return (z * z).sum(2)


def _emphasis(like: Tensor) -> Tensor:
    return torch.where(_bin_hz(like) < 4000, 1.0, 0.3)


def _segments(values: Tensor) -> Tensor:
    """[frame, ...] to [segment, frame within it, ...]."""
    return values[: len(values) // _SEGMENT_FRAMES * _SEGMENT_FRAMES].unflatten(0, (-1, _SEGMENT_FRAMES))


def _bin_hz(like: Tensor) -> Tensor:
    return torch.arange(BINS, device=like.device) * BIN_HZ


def _envelope_mismatch(ours: Tensor, theirs: Tensor, given: Tensor) -> Tensor:
    """One minus the correlation of third-octave envelopes, where the target speaks. Intelligibility follows it."""
    thirds = (torch.log2(_bin_hz(ours) / 150) * 3).round()[:, None] == torch.arange(15, device=ours.device)

    def shapes(power: Tensor) -> Tensor:
        segments = _segments((power @ thirds.float()).sqrt())
        return functional.normalize(segments - segments.mean(1, keepdim=True), dim=1, eps=1e-3)

    speaking = _segments(theirs).mean((1, 3)) > 0.003 * given.mean((0, 2))
    mismatch = 1 - (shapes(ours) * shapes(theirs)).sum(1).mean(-1)
    return (mismatch * speaking).sum() / speaking.sum().clamp(min=1)


def _audible_disturbance(ours: Tensor, theirs: Tensor, given: Tensor) -> Tensor:
    """Differences in loudness on the Bark scale, after the outline of ITU-T P.862.

    Steady colour and part of a frame's gain are forgiven, small differences are masked, added sound annoys more than
    lost sound, and the worst moments count most. One unit is about one point of PESQ.
    """
    bark = 6 * torch.asinh(_bin_hz(ours) / 600)
    bands = (1 - (bark[:, None] - torch.linspace(1, 15.2, 42, device=ours.device)).abs() / 0.343).clamp(min=0)
    bands = bands * (_bin_hz(ours)[:, None] / 500).clamp(max=1) ** 2
    ours, theirs, given = ours @ bands, theirs @ bands, given @ bands
    least, threshold = 0.01 * given.mean((0, 2), keepdim=True), 3e-3
    ours, theirs = (each / (each.mean((0, 2), keepdim=True) + least) for each in (ours, theirs))

    def ratio(over: Tensor, under: Tensor, axis: int, least: float) -> Tensor:
        return (over.mean(axis, keepdim=True) + least) / (under.mean(axis, keepdim=True) + least)

    theirs = theirs * ratio(ours, theirs, 0, threshold).clamp(0.1, 10) + threshold
    ours = ours * ratio(theirs, ours + threshold, -1, 4 * threshold).clamp(0.3, 3).sqrt() + threshold
    our_loudness, their_loudness = ours**0.23, theirs**0.23
    audible = ((our_loudness - their_loudness).abs() - 0.25 * torch.minimum(our_loudness, their_loudness)).clamp(min=0)
    added = audible * (((ours / theirs) ** 1.2).clamp(1, 12) - 1)
    by_frame = 11.5 * (audible.square().mean(-1) + 1e-6).sqrt() + 2.4 * added.mean(-1)
    by_example = _segments(by_frame).pow(4).mean(1).sqrt().mean(0).sqrt()
    return (3 * (by_example / 3).log1p()).mean()  # So that hopeless scenes do not take over.
