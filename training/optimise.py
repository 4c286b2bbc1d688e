"""The training loop. It checkpoints, and resumes where it stopped."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from petvol.io.files import new_file
from training.examples import SCANS_PER_SHARD
from training.loss import losses
from training.muon import Muon
from training.network import Network
from training.pool import Pool
from training.samples import batch, plan
from training.shards import simulated

_RATE = 2e-3
_WARM_UP_STEPS = 200
_CHECKPOINTS = 40
_HEAD_START = 0.01  # of the scans


@dataclass(frozen=True)
class Budget:
    """The defaults made the shipped weights."""

    steps: int = 30_000
    lesions: int = 192
    """In each step; a multiple of 3."""
    scans: int = 130_000
    pool_gb: float = 16
    """Memory for the newest scans, on the GPU if there is one."""


class Learner:
    def __init__(self, network: Network, pool: Pool, device: str) -> None:
        self.network, self._pool, self._device = network.to(device), pool, device
        weights = list(network.parameters())
        hidden = [p for p in weights if p.ndim > 1 and min(len(p), p[0].numel()) > 16]
        others = [p for p in weights if all(p is not h for h in hidden)]
        adam = torch.optim.Adam(others, betas=(0.9, 0.98), capturable=device == "cuda")
        self.optimisers = [Muon(hidden), adam]
        self._rate = torch.zeros((), device=device)
        self._looks: dict[str, Tensor] = {}
        self.losses: dict[str, Tensor] = {}
        """Running means."""

    def learn(self, looks: dict[str, Tensor], rate: float) -> None:
        if not self._looks:
            self._looks = {name: values.to(self._device) for name, values in looks.items()}
            for optimiser in self.optimisers:
                for group in optimiser.param_groups:
                    group["lr"] = self._rate
            self._run = _recorded(self._step) if self._device == "cuda" else self._step
        for name, values in looks.items():
            self._looks[name].copy_(values)
        self._rate.fill_(rate)
        self._run()

    def _step(self) -> None:
        seen = batch(self._pool, self._looks)
        parts = losses(*self.network(seen["uptake"], seen["rulers"], seen["sizes"]), seen)
        self.network.zero_grad()
        sum(parts.values()).backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
        for optimiser in self.optimisers:
            optimiser.step()
        for name, loss in parts.items():
            self.losses.setdefault(name, loss.detach().clone()).lerp_(loss.detach(), 0.01)


def _recorded(step: Callable[[], None]) -> Callable[[], None]:
    """`step` as a CUDA graph: launching its thousand small kernels takes longer than they run."""
    torch.backends.cudnn.benchmark = True
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(3):
            step()
    torch.cuda.synchronize()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        step()
    return graph.replay


def train(budget: Budget, checkpoint: Path) -> Network:
    """Scans are simulated as it goes, at a fixed number a step, from seeds that count up from 0."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.manual_seed(0)
    pool = Pool(int(budget.pool_gb * 1e9 / 2), device)
    learner = Learner(Network().to(memory_format=torch.channels_last_3d), pool, device)
    saved, done = [learner.network, *learner.optimisers], 0
    if checkpoint.exists():
        done, states = torch.load(checkpoint, map_location=device)
        for part, state in zip(saved, states, strict=True):
            part.load_state_dict(state)

    total = max(1, budget.scans // SCANS_PER_SHARD)
    first = math.ceil(_HEAD_START * total)
    seed = total * done // budget.steps
    shards, began = simulated(range(seed, total + first)), time.perf_counter()
    for step in range(done + 1, budget.steps + 1):
        while seed < first + total * step // budget.steps:
            pool.add(next(shards))
            seed += 1
        rng = np.random.default_rng([1, step])
        rate = _RATE * min(step / _WARM_UP_STEPS, 1.005 - step / budget.steps)
        learner.learn(plan(rng, pool.draw(rng, budget.lesions)), rate)
        if step * _CHECKPOINTS % budget.steps < _CHECKPOINTS:
            means = " ".join(f"{name} {loss:.4f}" for name, loss in learner.losses.items())
            print(f"Step {step}: {means} ({time.perf_counter() - began:.0f} s)", flush=True)
            with new_file(checkpoint, overwrite=True) as draft:
                torch.save((step, [part.state_dict() for part in saved]), draft)
    return learner.network.cpu().eval()
