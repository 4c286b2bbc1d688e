"""The recipe, the loss and the training loop."""

import time
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from training.organs.network import OrganNetwork
from training.organs.samples import Sample, draw_batch

_CHECKPOINT_EVERY = 200
_TYPICAL_WEIGHT = 50_000


@dataclass(frozen=True)
class Recipe:
    """All that decides the weights, apart from the generator."""

    steps: int = 7600
    seed: int = 0
    samples_per_step: int = 2
    learning_rate: float = 0.0025
    harder: bool = False
    """Whether the patients are those of `harder.py`."""

    def rate_at(self, step: int) -> float:
        """It warms up, holds, and falls to nothing over the last 70% of the steps."""
        return self.learning_rate * min((step + 1) / 60, 1, (1 - step / self.steps) / 0.7)


FINE_TUNING = Recipe(steps=840, seed=1, learning_rate=0.0006, harder=True)


def train(
    recipe: Recipe, data_hash: str, checkpoint: Path, start: OrganNetwork | None = None
) -> OrganNetwork:
    """Trains `start` or a new network. It resumes a `checkpoint` of the same recipe and data."""
    torch.manual_seed(recipe.seed)
    network = (start or OrganNetwork()).train().to(memory_format=torch.channels_last_3d)
    hidden = [p for name, p in network.named_parameters() if _is_hidden(name, p)]
    others = [p for name, p in network.named_parameters() if not _is_hidden(name, p)]
    adam = torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=0)
    momenta = [torch.zeros_like(p) for p in hidden]
    identity, first = {**asdict(recipe), "data": data_hash}, 0
    if checkpoint.exists():
        saved = torch.load(checkpoint)
        if saved["identity"] != identity:
            raise SystemExit(
                f"{checkpoint} is of another recipe or generator. Choose a new --work."
            )
        network.load_state_dict(saved["network"])
        adam.load_state_dict(saved["adam"])
        momenta, first = saved["momenta"], saved["step"]

    history = []
    for step in range(first, recipe.steps):
        network.zero_grad()
        batch = draw_batch(recipe.seed, step, recipe.samples_per_step, recipe.harder)
        losses = _losses(network, batch)
        losses.sum().backward()
        history.append(losses.detach().numpy())
        torch.nn.utils.clip_grad_norm_(network.parameters(), 2)
        adam.param_groups[0]["lr"] = rate = recipe.rate_at(step)
        adam.step()
        _muon_step(hidden, momenta, rate)
        if (done := step + 1) % _CHECKPOINT_EVERY == 0 or done == recipe.steps:
            state = {"network": network.state_dict(), "adam": adam.state_dict(), "momenta": momenta}
            partial = checkpoint.with_suffix(".partial")
            torch.save({**state, "identity": identity, "step": done}, partial)
            partial.replace(checkpoint)
            anatomy, lesion, tracer = np.mean(history, axis=0)
            print(
                f"step {done}: anatomy {anatomy:.4f}, lesion {lesion:.4f}, tracer {tracer:.4f}, "
                f"{time.process_time():.0f} s of CPU",
                flush=True,
            )
            history.clear()
    return network


def _is_hidden(name: str, parameter: Tensor) -> bool:
    return parameter.ndim > 1 and not name.startswith(("head", "psma", "tracer"))


def _losses(network: OrganNetwork, batch: list[Sample]) -> Tensor:
    """The weighted cross-entropies of anatomy, lesion and tracer."""

    def stacked(field: str) -> Tensor:
        return torch.from_numpy(np.array([getattr(sample, field) for sample in batch], np.float32))

    code, is_psma = (stacked(field).view(-1, 1, 1, 1, 1) for field in ("tracer_code", "psma"))
    anatomy, lesion, psma = network(stacked("image"), code)
    log_probability = anatomy.movedim(1, -1).log_softmax(-1)
    anatomy_loss = -torch.dot(log_probability.flatten(), stacked("anatomy").flatten())
    lesion_loss = functional.binary_cross_entropy_with_logits(
        lesion[:, 0], stacked("lesion"), stacked("weight"), reduction="sum"
    )
    tracer_loss = functional.softplus(psma * (1 - 2 * is_psma)).mean()
    total_weight = _TYPICAL_WEIGHT * len(batch)
    return torch.stack(
        [anatomy_loss / total_weight, 3 * lesion_loss / total_weight, 0.1 * tracer_loss]
    )


@torch.no_grad()
def _muon_step(weights: list[Tensor], momenta: list[Tensor], rate: float) -> None:
    """Momentum, with each layer's update made orthogonal by Newton-Schulz steps in float32."""
    for weight, momentum in zip(weights, momenta, strict=True):
        update = weight.grad.lerp(momentum.lerp_(weight.grad, 0.08), 0.92).flatten(1)
        tall = update.shape[0] > update.shape[1]
        update = (update.T if tall else update) / (update.norm() + 1e-9)
        for _ in range(4):
            gram = update @ update.T
            update = update.addmm(
                gram.addmm(gram, gram, beta=-4.775, alpha=2.0315), update, beta=3.4445
            )
        change = (update.T if tall else update).reshape(weight.shape)
        weight.mul_(1 - 0.05 * rate).sub_(change, alpha=0.2 * rate * max(update.shape) ** 0.5)
