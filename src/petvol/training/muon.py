"""The optimiser of the hidden layers."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor

from petvol.training.network.layers import has_bfloat16

_MOMENTUM = 0.93
_DECAY = 0.1


class Muon(torch.optim.Optimizer):
    """Momentum, with each layer's update made orthogonal. It needs far fewer steps than Adam.

    PyTorch's own Muon does not accept the weights of convolutions.
    """

    def __init__(self, parameters: Iterable[Tensor]) -> None:
        by_shape = defaultdict(list)
        for weight in parameters:
            by_shape[weight.shape].append(weight)
        super().__init__([{"params": weights} for weights in by_shape.values()], {"lr": 0.0})

    def step(self, closure: Callable[[], float] | None = None) -> Any:
        """Update the weights. As in PyTorch's optimisers, a `closure` first computes the loss."""
        loss = closure() if closure else None
        self._update()
        return loss

    @torch.no_grad()
    def _update(self) -> None:
        for group in self.param_groups:
            weights, rate = group["params"], group["lr"]
            gradient = torch.stack([weight.grad for weight in weights]).flatten(2)
            momentum = self.state[weights[0]].setdefault("momentum", torch.zeros_like(gradient))
            update = _orthogonal(gradient.lerp(momentum.lerp_(gradient, 1 - _MOMENTUM), _MOMENTUM))
            update = update.float() * (0.2 * rate * max(update.shape[1:]) ** 0.5)
            kept = 1 - rate * _DECAY
            for weight, change in zip(weights, update, strict=True):
                weight.mul_(kept).sub_(change.reshape(weight.shape))


def _orthogonal(matrices: Tensor) -> Tensor:
    """Newton-Schulz steps, which drive every singular value towards 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonal(matrices.mT).mT
    x: Tensor = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-9)
    x = x.bfloat16() if has_bfloat16(x) else x
    for _ in range(5):
        gram = x @ x.mT
        x = x.baddbmm(gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x
