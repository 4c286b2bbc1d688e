"""The loss and the training loop. It checkpoints, and resumes where it stopped."""

import time
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from petvol.io.files import new_file
from training.examples import Example
from training.network import Network
from training.samples import batches

_RATE = 2e-3
_DECAY = 0.05
_CHECKPOINT_STEPS = 250
_FEWEST_NODES = 80


def losses(logits: Tensor, verdict: Tensor, batch: dict[str, Tensor]) -> dict[str, Tensor]:
    space = (1, 2, 3)
    valid = 1 - batch["channels"][:, 2]
    inside = (2 * logits.detach()).sigmoid() * valid
    size = inside.sum(space) + 1e-3
    for axis, share in enumerate(batch["between"].tolist(), 1):
        length = logits.shape[axis] - 1
        logits = logits.narrow(axis, 0, length).lerp(logits.narrow(axis, 1, length), share)
    entropy = ((softplus(logits) - batch["truth"] * logits) * valid[:, 1:, 1:, 1:]).sum(space)
    # Errors count relative to the lesion's size. Dividing by the predicted size, and not by the
    # true one, keeps the answer from leaning small. The logarithm below tames gross misses.
    scale = size.clamp(batch["nodes"] / 2.5, batch["nodes"] * 2.5) + _FEWEST_NODES

    present, log_spread, log_recovery = verdict.unbind(1)
    miss = (batch["nodes"] / size).log().abs().clamp(max=1.5)
    recovery = -((inside * batch["uptake"]).sum(space) / size).clamp(0.05, 20).log()
    fitted = batch["fitted"]
    return {
        "outline": (batch["weight"] * 3 * (entropy / scale / 3).log1p()).mean(),
        "present": 0.1 * binary_cross_entropy_with_logits(present, batch["present"]),
        "spread": 0.01 * (fitted * (miss / log_spread.exp() + log_spread)).mean(),
        "mean": 0.1 * (fitted * (log_recovery - recovery).abs()).mean(),
    }


class Muon(torch.optim.Optimizer):
    """Momentum, with each layer's update made orthogonal: far fewer steps than Adam needs."""

    def __init__(self, parameters: list[Tensor]) -> None:
        super().__init__(parameters, {"lr": _RATE})

    @torch.no_grad()
    def step(self) -> None:
        rate = self.param_groups[0]["lr"]
        for weight in self.param_groups[0]["params"]:
            momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
            update = weight.grad.lerp(momentum.lerp_(weight.grad, 0.07), 0.93).flatten(1)
            x = (update / (update.norm() + 1e-9)).bfloat16()
            tall = len(x) > x.shape[1]
            x = x.T if tall else x
            for _ in range(5):  # Newton-Schulz steps that drive every singular value towards 1
                gram = x @ x.T
                x = 3.4445 * x + (2.0315 * gram @ gram - 4.775 * gram) @ x
            x = x.T if tall else x
            weight.mul_(1 - rate * _DECAY)
            weight.add_(x.reshape(weight.shape), alpha=-0.2 * rate * max(x.shape) ** 0.5)


def train(
    examples: list[Example], until: int, steps: int, checkpoint: Path, seed: int = 0
) -> Network:
    """Go on from the checkpoint up to step `until`, on a schedule of `steps` in all."""
    torch.manual_seed(seed)
    torch.set_flush_denormal(True)
    network = Network().to(memory_format=torch.channels_last_3d)
    hidden = [p for p in network.parameters() if p.ndim > 1 and min(p.shape[0], p[0].numel()) > 8]
    others = [p for p in network.parameters() if all(p is not h for h in hidden)]
    optimisers = [Muon(hidden), torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=0)]
    saved, done = [network, *optimisers], 0
    if checkpoint.exists():
        done, states = torch.load(checkpoint)
        for part, state in zip(saved, states, strict=True):
            part.load_state_dict(state)

    totals, began = {}, time.perf_counter()
    for step, batch in zip(range(done + 1, until + 1), batches(examples, seed, done), strict=False):
        parts = losses(*network(batch["channels"], batch["geometry"]), batch)
        network.zero_grad()
        sum(parts.values()).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = _RATE * min(step / 100, 1.01 - step / steps)
            optimiser.step()
        totals = {name: totals.get(name, 0) + loss.item() for name, loss in parts.items()}
        if step % _CHECKPOINT_STEPS == 0 or step == until:
            means = " ".join(f"{k} {v / (step - done):.4f}" for k, v in totals.items())
            print(f"step {step}/{steps}: {means} ({time.perf_counter() - began:.0f} s)", flush=True)
            with new_file(checkpoint, overwrite=True) as draft:
                torch.save((step, [part.state_dict() for part in saved]), draft)
            totals, done = {}, step
    return network.eval()
