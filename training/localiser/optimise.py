"""The training loop. It checkpoints, and resumes where it stopped."""

import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from petvol.methods.localiser.network import INPUTS
from petvol.storage.files import new_file
from training.localiser.loss import losses
from training.localiser.muon import Muon
from training.localiser.network import UNet
from training.localiser.pool import ExamplePool
from training.localiser.samples import batch, plan
from training.localiser.shards import simulated

_WARM_UP_STEPS = 200
_CHECKPOINTS = 20
_HEAD_START = 24  # shards


@dataclass(frozen=True)
class Budget:
    minutes: float = 30
    """Training takes as many steps, and sees as many scans, as the machine manages in this time."""
    batch_size: int = 256
    """The number of patches in each step; a multiple of 8."""
    pool_gb: float = 16
    """Memory for the newest scans, on the GPU if there is one."""
    rate: float = 2e-3
    seed: int = 0
    """The first shard's seed. Those from 1,000,000 up are kept for validation and tests."""


class Trainer:
    def __init__(self, network: UNet, pool: ExamplePool, device: str) -> None:
        self.network, self._pool, self._device = network.to(device), pool, device
        weights = list(network.parameters())
        hidden = [p for p in weights if p.ndim > 1 and min(len(p), p[0].numel()) > 16]
        others = [p for p in weights if all(p is not h for h in hidden)]
        adam = torch.optim.Adam(others, betas=(0.9, 0.98), capturable=device == "cuda")
        self.optimisers = [Muon(hidden), adam]
        self._rate = torch.zeros((), device=device)
        self._planned: dict[str, Tensor] = {}
        self.losses: dict[str, Tensor] = {}
        """Running means."""

    def learn(self, planned: dict[str, Tensor], rate: float) -> None:
        if not self._planned:
            self._planned = {name: values.to(self._device) for name, values in planned.items()}
            for optimiser in self.optimisers:
                for group in optimiser.param_groups:
                    group["lr"] = self._rate
            self._run = _as_cuda_graph(self._step) if self._device == "cuda" else self._step
        for name, values in planned.items():
            self._planned[name].copy_(values)
        self._rate.fill_(rate)
        self._run()

    def _step(self) -> None:
        samples = batch(self._pool, self._planned)
        parts = losses(*self.network(*(samples[name] for name in INPUTS)), samples)
        self.network.zero_grad()
        sum(parts.values()).backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
        for weight in self.network.parameters():  # one freak scan must not end a run
            weight.grad.nan_to_num_(0, 0, 0)
        for optimiser in self.optimisers:
            optimiser.step()
        for name, loss in parts.items():
            self.losses.setdefault(name, loss.detach().clone()).lerp_(loss.detach(), 0.01)


def _as_cuda_graph(step: Callable[[], None]) -> Callable[[], None]:
    """`step` as a CUDA graph. Launching its small kernels one by one is slower than their work."""
    torch.backends.cudnn.benchmark = True
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(3):
            step()
    torch.cuda.synchronize()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        step()
    return graph.replay


def train(budget: Budget, store: Path, checkpoint: Path, start: UNet | None = None) -> UNet:
    """Train on scans that are simulated meanwhile, some of them in the real scans of `store`."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.manual_seed(0)
    network, pool = start or UNet(), ExamplePool(int(budget.pool_gb * 1e9 / 2), device)
    trainer = Trainer(network.to(memory_format=torch.channels_last_3d), pool, device)
    saved, done, seed = [network, *trainer.optimisers], 0.0, budget.seed
    if checkpoint.exists():
        done, seed, states = torch.load(checkpoint, map_location=device)
        for part, state in zip(saved, states, strict=True):
            part.load_state_dict(state)

    rng, step, added = np.random.default_rng([1, seed]), 0, 0
    began = time.perf_counter() - 60 * budget.minutes * done
    with closing(simulated(seed, store)) as shards:
        while done < 1:
            if packed := next(shards):
                pool.add(packed)
                added += 1
            if added < _HEAD_START:
                time.sleep(0.01)
                continue
            step += 1
            rate = budget.rate * min(step / _WARM_UP_STEPS, 1.005 - done)
            trainer.learn(plan(rng, pool, budget.batch_size), rate)
            before, done = done, (time.perf_counter() - began) / (60 * budget.minutes)
            if int(_CHECKPOINTS * done) > int(_CHECKPOINTS * before):
                means = " ".join(f"{name} {loss:.4f}" for name, loss in trainer.losses.items())
                print(f"Step {step}, shard {added}: {means}", flush=True)
                with new_file(checkpoint, overwrite=True) as draft:
                    torch.save((done, seed + added, [part.state_dict() for part in saved]), draft)
    return network.cpu().eval()
