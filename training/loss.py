"""What the network is taught."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, softplus

from petvol.methods.localiser.view import outer
from training.layers import EVERYWHERE

_SPACE = (-3, -2, -1)
_FEWEST_NODES = 80
_TAIL = 0.05
_LOSERS = 0.015

Batch = dict[str, Tensor]


def losses(logits: Tensor, verdict: Tensor, batch: Batch) -> dict[str, Tensor]:
    half = len(logits) // 2
    first, second = (
        {k: v[part] for k, v in batch.items()} for part in (slice(half), slice(half, None))
    )
    edges = edge_losses(logits[:half, 0], verdict[:half, 1:4], first)
    return edges | proposal_losses(logits[half:, 1:], verdict[half:, 0], verdict[half:, 4:], second)


def edge_losses(logits: Tensor, verdict: Tensor, batch: Batch) -> dict[str, Tensor]:
    valid = outer(batch["rulers"][:, :, 0])
    inside = (2 * logits.detach()).sigmoid() * valid
    size = inside.sum(_SPACE) + 1e-3
    logits = _between(logits[:, None], batch["between"])[:, 0]
    valid, truth = valid[:, 1:, 1:, 1:], batch["truth"]
    drawn, true = ((share * valid).sum(_SPACE) + 1 for share in ((2 * logits).sigmoid(), truth))
    # Errors count relative to the lesion's size. Dividing by the predicted size, and not by the
    # true one, keeps the answer from leaning small.
    scale = size.clamp(true / 2.5, true * 2.5) + _FEWEST_NODES

    log_below, log_above, log_recovery = verdict.unbind(1)
    miss = (batch["nodes"] / size).log()
    recovery = -((inside * batch["uptake"]).sum(_SPACE) / size).clamp(0.05, 20).log()
    fitted = batch["fitted"]
    # Twin looks should err alike, so that the volume depends on neither frame nor rough outline.
    first, _, _, twins = (drawn / true).log().chunk(4)
    both = fitted.chunk(4)[0] * fitted.chunk(4)[3]
    return {
        "outline": ((0.4 + 0.6 * fitted) * _tamed(_entropy(logits, truth, valid) / scale)).mean(),
        "steady": 0.125 * (both * (first - twins).abs()).mean(),
        "interval": 0.05 * (fitted * (_tail(-miss, log_below) + _tail(miss, log_above))).mean(),
        "mean": 0.1 * (fitted * (log_recovery - recovery).abs()).mean(),
    }


def proposal_losses(
    logits: Tensor, present: Tensor, odds: Tensor, batch: Batch
) -> dict[str, Tensor]:
    """The proposal nearest the truth learns from it, so each keeps to a meaning of its own."""
    logits, truth = _between(logits, batch["between"]), batch["truth"][:, None]
    valid = outer(batch["rulers"][:, :, 0])[:, None, 1:, 1:, 1:]
    chance, true = logits.sigmoid() * valid, (truth * valid).sum(_SPACE)
    dice = (2 * (chance * truth).sum(_SPACE) + 1) / (chance.sum(_SPACE) + true + 1)
    error = 1 - dice + 0.3 * _tamed(_entropy(logits, truth, valid) / (true + _FEWEST_NODES / 2))
    winners = (-error.detach() / 0.01).softmax(1)
    there = batch["present"]
    return {
        "proposal": 0.6 * (there * ((winners + _LOSERS) * error).sum(1)).mean(),
        "ranking": 0.04 * (there * cross_entropy(odds, winners, reduction="none")).mean(),
        "present": 0.15 * binary_cross_entropy_with_logits(present, there),
    }


def _between(logits: Tensor, shares: Tensor) -> Tensor:
    for axis, share in enumerate(shares.unbind(1), 2):
        length = logits.shape[axis] - 1
        first, second = logits.narrow(axis, 0, length), logits.narrow(axis, 1, length)
        logits = first.lerp(second, share[EVERYWHERE][:, None])
    return logits


def _entropy(logits: Tensor, truth: Tensor, valid: Tensor) -> Tensor:
    return ((softplus(logits) - truth * logits) * valid).sum(_SPACE)


def _tamed(error: Tensor) -> Tensor:
    """A gross miss counts for less than its size."""
    return 3 * (error / 3).log1p()


def _tail(miss: Tensor, log_reach: Tensor) -> Tensor:
    """Least where one miss in twenty goes beyond the reach, however far beyond it goes."""
    excess = miss.clamp(min=2e-3).log() - log_reach
    return torch.maximum((1 - _TAIL) * excess, -_TAIL * excess)
