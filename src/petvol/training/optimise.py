"""The training loop. On a CPU, a run resumed from its checkpoint gives the same weights."""

import os
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import reduce
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from petvol.methods.localiser.network import INPUTS
from petvol.storage.files import new_file
from petvol.training.batches.pool import ExamplePool
from petvol.training.batches.samples import batch, plan
from petvol.training.batches.shards import Source, simulated
from petvol.training.loss import losses
from petvol.training.muon import Muon
from petvol.training.network.export import blended, imported
from petvol.training.network.unet import UNet
from petvol.training.recipe import Recipe

_CHECKPOINT_STEPS = 100


class Trainer:
    """Trains a network, one batch at a time."""

    def __init__(self, network: UNet, pool: ExamplePool, device: str) -> None:
        self.network, self._pool, self._device = network.to(device), pool, device
        self._weights = weights = [p for p in network.parameters() if p.requires_grad]
        hidden = [p for p in weights if p.ndim > 1 and min(len(p), p[0].numel()) > 16]
        others = [p for p in weights if all(p is not h for h in hidden)]
        adam = torch.optim.Adam(others, betas=(0.9, 0.98), capturable=device == "cuda")
        self.optimisers = [Muon(hidden), adam]
        self._rate = torch.zeros((), device=device)
        self._planned: dict[str, Tensor] = {}
        self.losses: dict[str, Tensor] = {}
        """The running mean of each loss."""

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
        logits, scalars = self.network(*(samples[name] for name in INPUTS))
        parts = losses(logits, scalars, samples)
        self.network.zero_grad()
        torch.autograd.backward(reduce(torch.add, parts.values()))
        torch.nn.utils.clip_grad_norm_(self._weights, 1.0)
        for weight in self._weights:
            if weight.grad is not None:  # a NaN from one odd scan must not spoil the weights
                weight.grad.nan_to_num_(0, 0, 0)
        for optimiser in self.optimisers:
            optimiser.step()
        for name, loss in parts.items():
            self.losses.setdefault(name, loss.detach().clone()).lerp_(loss.detach(), 0.01)


def _as_cuda_graph(step: Callable[[], None]) -> Callable[[], None]:
    """`step` as a CUDA graph. Its small kernels take longer to launch singly than to run."""
    torch.backends.cudnn.benchmark = True
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):  # type: ignore[no-untyped-call]
        for _ in range(3):
            step()
    torch.cuda.synchronize()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        step()
    return graph.replay


def train(
    recipe: Recipe,
    sources: Sequence[Source],
    parent: bytes | None,
    checkpoint: Path,
    on_step: Callable[[int, dict[str, Tensor]], None],
) -> UNet:
    """Train from the `parent` model, or from random weights, on shards of the `sources` in turn.

    It resumes from `checkpoint` if that exists, so that file's name must be unique to the run.
    `on_step` is given the number of steps done, and the running means of the losses.
    """
    device, cores = "cuda" if torch.cuda.is_available() else "cpu", os.cpu_count() or 1
    threads = 1 if device == "cuda" else (cores + 1) // 2
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)  # tiny numbers are slow on a CPU
    torch.manual_seed(recipe.seed)
    network, pool = imported(parent) if parent else UNet(), ExamplePool(recipe.pool_shards, device)
    if parent and recipe.keep_encoder:
        network.encoder().requires_grad_(False)
    network.to(memory_format=torch.channels_last_3d)  # type: ignore[call-overload]
    trainer, done = Trainer(network, pool, device), 0
    saved: list[UNet | torch.optim.Optimizer] = [network, *trainer.optimisers]
    if checkpoint.exists():
        done, states = torch.load(checkpoint, map_location=device)
        for part, state in zip(saved, states, strict=True):
            part.load_state_dict(state)

    seeds = range(recipe.shards_at(done).start, recipe.shards_at(recipe.steps - 1).stop)
    with closing(simulated(sources, seeds, max(1, cores - threads))) as shards:
        next_seed = seeds.start
        for step in range(done, recipe.steps):
            while next_seed in recipe.shards_at(step):
                pool.add(next_seed, next(shards))
                next_seed += 1
            rng = np.random.default_rng([recipe.seed, step])
            trainer.learn(plan(rng, pool, recipe.batch_size), recipe.rate_at(step))
            if (step + 1) % _CHECKPOINT_STEPS == 0 or step + 1 == recipe.steps:
                with new_file(checkpoint, overwrite=True) as draft:
                    torch.save((step + 1, [part.state_dict() for part in saved]), draft)
            on_step(step + 1, trainer.losses)
    network.cpu().eval()
    return blended(network, parent, recipe.parent_share) if parent else network
