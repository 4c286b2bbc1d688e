"""What the network is taught."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from training.layers import EVERYWHERE, SPACE, outer

_FEWEST_NODES = 80
_TAIL = 0.05


def losses(logits: Tensor, verdict: Tensor, batch: dict[str, Tensor]) -> dict[str, Tensor]:
    valid = outer(batch["rulers"][:, :, 0])
    inside = (2 * logits.detach()).sigmoid() * valid
    size = inside.sum(SPACE) + 1e-3
    for axis, share in enumerate(batch["between"].unbind(1), 1):
        length = logits.shape[axis] - 1
        first, second = logits.narrow(axis, 0, length), logits.narrow(axis, 1, length)
        logits = first.lerp(second, share[EVERYWHERE])
    valid, truth = valid[:, 1:, 1:, 1:], batch["truth"]
    entropy = ((softplus(logits) - truth * logits) * valid).sum(SPACE)
    # Errors count relative to the lesion's size. Dividing by the predicted size, and not by the
    # true one, keeps the answer from leaning small. The logarithm below tames gross misses.
    scale = size.clamp(batch["nodes"] / 2.5, batch["nodes"] * 2.5) + _FEWEST_NODES

    present, log_below, log_above, log_recovery = verdict.unbind(1)
    miss = (batch["nodes"] / size).log()
    recovery = -((inside * batch["uptake"]).sum(SPACE) / size).clamp(0.05, 20).log()
    fitted = batch["fitted"]
    # Twin looks should err alike, so that the volume does not depend on the frame or the click.
    drawn, true = (
        ((share * valid).sum(SPACE) + 1).log() for share in ((2 * logits).sigmoid(), truth)
    )
    first, _, _, twins = (fitted * (drawn - true)).chunk(4)
    return {
        "outline": (batch["weight"] * 3 * (entropy / scale / 3).log1p()).mean(),
        "steady": 0.125 * (first - twins).abs().mean(),
        "present": 0.1 * binary_cross_entropy_with_logits(present, batch["present"]),
        "interval": 0.05 * (fitted * (_tail(-miss, log_below) + _tail(miss, log_above))).mean(),
        "mean": 0.1 * (fitted * (log_recovery - recovery).abs()).mean(),
    }


def _tail(miss: Tensor, log_reach: Tensor) -> Tensor:
    """Least where one miss in twenty goes beyond the reach, however far beyond it goes."""
    excess = miss.clamp(min=2e-3).log() - log_reach
    return torch.maximum((1 - _TAIL) * excess, -_TAIL * excess)
