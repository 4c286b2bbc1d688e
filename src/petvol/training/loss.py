"""The training losses: for the refined edge, and for the proposals."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, softplus

from petvol.methods.localiser.patch import outer
from petvol.training.network.layers import BROADCAST

_SPACE = (-3, -2, -1)
_MIN_NODES = 80
_TAIL = 0.05
_LOSER_WEIGHT = 0.015

Batch = dict[str, Tensor]


def losses(logits: Tensor, scalars: Tensor, batch: Batch) -> dict[str, Tensor]:
    """The weighted losses by name. The batch's first half refines, and its second half proposes."""
    half = len(logits) // 2
    first = {name: values[:half] for name, values in batch.items()}
    second = {name: values[half:] for name, values in batch.items()}
    edges = edge_losses(logits[:half, 0], scalars[:half, 1:4], first)
    proposals = proposal_losses(logits[half:, 1:], scalars[half:, 0], scalars[half:, 4:-1], second)
    fwhm_error = (scalars[:half, -1] - first["fwhm"].clamp(min=4).log()).abs() * (first["fwhm"] > 0)
    return edges | proposals | {"resolution": 0.1 * fwhm_error.mean()}


def edge_losses(logits: Tensor, scalars: Tensor, batch: Batch) -> dict[str, Tensor]:
    """The losses of the refined outline, of its volume's interval, and of its mean uptake."""
    valid = outer(batch["rulers"][:, :, 0])
    inside = (2 * logits.detach()).sigmoid() * valid
    size = inside.sum(_SPACE) + 1e-3
    logits = _interpolated(logits[:, None], batch["between"])[:, 0]
    valid, truth = valid[:, 1:, 1:, 1:], batch["truth"]
    drawn, true = ((share * valid).sum(_SPACE) + 1 for share in ((2 * logits).sigmoid(), truth))
    # Errors are relative to the lesion's predicted size. Dividing by its true size would bias the
    # network towards small outlines.
    scale = size.clamp(true / 2.5, true * 2.5) + _MIN_NODES

    log_below, log_above, log_recovery = scalars.unbind(1)
    miss = (batch["nodes"] / size).log()
    recovery = -((inside * batch["uptake"]).sum(_SPACE) / size).clamp(0.05, 20).log()
    fitted = batch["fitted"]
    # Two samples of one lesion should agree, whatever their lattices and rough outlines.
    first, _, _, twins = (drawn / true).log().chunk(4)
    both = fitted.chunk(4)[0] * fitted.chunk(4)[3]
    return {
        "outline": ((0.4 + 0.6 * fitted) * _robust(_entropy(logits, truth, valid) / scale)).mean(),
        "steady": 0.125 * (both * (first - twins).abs()).mean(),
        "interval": 0.05
        * (fitted * (_quantile_loss(-miss, log_below) + _quantile_loss(miss, log_above))).mean(),
        "mean": 0.1 * (fitted * (log_recovery - recovery).abs()).mean(),
    }


def proposal_losses(
    logits: Tensor, present: Tensor, odds: Tensor, batch: Batch
) -> dict[str, Tensor]:
    """Mainly the proposal nearest the truth is trained, so that the proposals come to differ."""
    logits, truth = _interpolated(logits, batch["between"]), batch["truth"][:, None]
    valid = outer(batch["rulers"][:, :, 0])[:, None, 1:, 1:, 1:]
    probability, true = logits.sigmoid() * valid, (truth * valid).sum(_SPACE)
    dice = (2 * (probability * truth).sum(_SPACE) + 1) / (probability.sum(_SPACE) + true + 1)
    error = 1 - dice + 0.3 * _robust(_entropy(logits, truth, valid) / (true + _MIN_NODES / 2))
    winners = (-error.detach() / 0.01).softmax(1)
    has_lesion = batch["present"]
    return {
        "proposal": 0.6 * (has_lesion * ((winners + _LOSER_WEIGHT) * error).sum(1)).mean(),
        "ranking": 0.04 * (has_lesion * cross_entropy(odds, winners, reduction="none")).mean(),
        "present": 0.15 * binary_cross_entropy_with_logits(present, has_lesion),
    }


def _interpolated(logits: Tensor, shares: Tensor) -> Tensor:
    """The logits between the nodes, at these `shares` of the way to the next along each axis."""
    for axis, share in enumerate(shares.unbind(1), 2):
        length = logits.shape[axis] - 1
        first, second = logits.narrow(axis, 0, length), logits.narrow(axis, 1, length)
        logits = first.lerp(second, share[BROADCAST][:, None])
    return logits


def _entropy(logits: Tensor, truth: Tensor, valid: Tensor) -> Tensor:
    return ((softplus(logits) - truth * logits) * valid).sum(_SPACE)


def _robust(error: Tensor) -> Tensor:
    """Linear for small errors and logarithmic for large ones."""
    return 3 * (error / 3).log1p()


def _quantile_loss(miss: Tensor, log_reach: Tensor) -> Tensor:
    """The pinball loss, which is least where one error in twenty exceeds the interval's end."""
    excess = miss.clamp(min=2e-3).log() - log_reach
    return torch.maximum((1 - _TAIL) * excess, -_TAIL * excess)
