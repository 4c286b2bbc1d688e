"""Trains the focus network, on synthetic patients that the organ network has not seen."""

import hashlib
import io
import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional

from petvol.anatomy.foci import cut_patches, describe_foci, find_foci
from petvol.anatomy.lattice import Lattice
from petvol.anatomy.organ_network import run_network, tissue_level
from petvol.core import Floats, Grid
from petvol.models.runtime import open_session
from petvol.simulation.patients import Patient
from training.organs.harder import build_harder_body, draw_harder_patient

_FIRST_BODY = 500_000
_OBVIOUS_LOGIT, _OBVIOUS_KEPT = 5.5, 0.3
"""Of the foci of which the organ network is surer than this, only this share is trained on."""


@dataclass(frozen=True)
class FocusRecipe:
    """All that decides the weights, apart from the generator and the organ network."""

    bodies: int = 32
    patients_per_body: int = 14
    steps: int = 4000
    foci_per_step: int = 128
    learning_rate: float = 0.003
    seed: int = 0


def collect(organ_model: Path, recipe: FocusRecipe) -> list[np.ndarray]:
    """The patches of these patients' foci, their contexts, and whether each is a lesion."""
    session, examples = open_session(organ_model.read_bytes()), []
    rng = np.random.default_rng([recipe.seed, 4])
    for patient in _patients(recipe, rng):
        uptake, from_lesion = _scan(patient, rng)
        prediction = run_network(uptake, patient.tracer if rng.random() < 0.5 else None, session)
        foci = find_foci(uptake, prediction)
        context = describe_foci(uptake, prediction, foci)
        kept = (np.abs(context[:, 0]) < _OBVIOUS_LOGIT) | (rng.random(len(context)) < _OBVIOUS_KEPT)
        patches = np.vstack([*cut_patches(uptake, prediction, foci.peaks[kept])], dtype=np.float16)
        examples.append((patches, context[kept], from_lesion[tuple(foci.peaks[kept].T)] > 0.4))
    return [np.concatenate(column) for column in zip(*examples, strict=True)]


def _patients(recipe: FocusRecipe, rng: np.random.Generator) -> Iterator[Patient]:
    for body in map(build_harder_body, range(_FIRST_BODY, _FIRST_BODY + recipe.bodies)):
        for number in range(recipe.patients_per_body):
            tracer = "FDG" if number % 3 else "PSMA"
            yield draw_harder_patient(body, tracer, rng, int(rng.integers(4, 14)))


def _scan(patient: Patient, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """A scan as the networks get it, and the share of its uptake that comes from lesions."""
    low = rng.uniform(-260, -170) if rng.random() < 0.8 else rng.uniform(40, 150)
    extent_mm = np.array([rng.uniform(460, 620) - low, 310, 392])
    spacing_mm = rng.uniform((3.2, 4), (5, 5.5))[[0, 1, 1]]
    grid = Grid.axial((extent_mm / spacing_mm).astype(int), spacing_mm, (-196, -195, low))
    rendering, lattice = patient.render(grid), Lattice.covering(grid)
    blurred = patient.scanner.blur(rendering.activity, grid)
    from_lesions = patient.scanner.blur(rendering.activity * rendering.lesion_fraction, grid)
    image = lattice.resample(patient.scanner.add_noise(blurred, grid, rng))
    level = tissue_level(image) * float(np.exp(rng.normal(0, 0.12)))
    return image / level, lattice.resample(from_lesions / blurred)


class FocusNetwork(nn.Module):
    """From a focus's patch and context to its logit, as a correction of the organ network's."""

    def __init__(self, context_size: int) -> None:
        super().__init__()
        self.shape = nn.Sequential(
            *(nn.Conv3d(3, 24, 3, stride=2), nn.ReLU(), nn.Conv3d(24, 32, 3), nn.ReLU()),
            *(nn.Conv3d(32, 48, 2, stride=2), nn.ReLU(), nn.Flatten(), nn.Linear(8 * 48, 96)),
        )
        self.context = nn.Linear(context_size, 96)
        self.head = nn.Sequential(nn.ReLU(), nn.Linear(96, 48), nn.ReLU(), nn.Linear(48, 1))

    def forward(self, patch: Tensor, context: Tensor) -> Tensor:
        share, lesion = patch[:, :1], patch[:, 1:]
        image = torch.cat([4 * share.clamp(max=1.5) - 1, (share + 0.03).log() + 1.3, lesion], 1)
        return self.head(self.shape(image) + self.context(context))[:, 0] + 0.5 * context[:, 0]


def train(examples: list[np.ndarray], recipe: FocusRecipe) -> FocusNetwork:
    """Each batch is flipped at random, and its rows and columns may be exchanged."""
    torch.manual_seed(recipe.seed)
    rng = np.random.default_rng([recipe.seed, 6])
    patches, context, truth = map(torch.from_numpy, examples)
    network = FocusNetwork(context.shape[1]).to(memory_format=torch.channels_last_3d)
    adam = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        adam, recipe.learning_rate, total_steps=recipe.steps, pct_start=0.1
    )
    for _ in range(recipe.steps):
        chosen = torch.randint(len(truth), (recipe.foci_per_step,))
        patch = patches[chosen].float().flip([a for a in (2, 3, 4) if rng.random() < 0.5])
        logits = network(patch.transpose(3, 4) if rng.random() < 0.5 else patch, context[chosen])
        adam.zero_grad()
        functional.binary_cross_entropy_with_logits(logits, truth[chosen].float()).backward()
        adam.step()
        schedule.step()
    return network.eval()


class _BothWays(nn.Module):
    """Averages a network over a patch and its reflection in the peak."""

    def __init__(self, network: FocusNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, patch: Tensor, context: Tensor) -> Tensor:
        return (self.network(patch, context) + self.network(patch.flip(2, 3, 4), context)) / 2


def export(network: FocusNetwork, recipe: FocusRecipe, organ_model: Path, path: Path) -> None:
    """Writes the model, with its recipe and the SHA-256 of the organ network that it corrects."""
    stream, names = io.BytesIO(), ["patch", "context"]
    torch.onnx.export(
        _BothWays(network).eval(),
        (torch.ones(1, 2, 13, 13, 13), torch.zeros(1, network.context.in_features)),
        stream,
        input_names=names,
        output_names=["lesion"],
        dynamic_axes={name: {0: "foci"} for name in (*names, "lesion")},
        dynamo=False,
    )
    model = onnx.load_from_string(stream.getvalue())
    organs_sha256 = hashlib.sha256(organ_model.read_bytes()).hexdigest()
    record = {"recipe": json.dumps(asdict(recipe)), "organs_sha256": organs_sha256}
    onnx.helper.set_model_props(model, record)
    onnx.save(model, path)
