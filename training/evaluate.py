"""Grades weights on simulated scans, from clicks, as a user would run them."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np

from petvol import Grid, Image, Lesion, RefusedError
from petvol.methods.fraction import fraction
from petvol.methods.fraction.network import Network
from petvol.methods.fraction.view import resample
from petvol.methods.target import Target
from petvol.parallel import Failure, Runner
from training.examples import Example, shard

_CHUNK = 60


@dataclass(frozen=True)
class Grade:
    """Errors in percent. A refusal is an empty mask."""

    example: Example
    ce: float
    bias: float
    refused: bool
    miss: float | None = None
    """Where the true volume lies: 0 at the estimate, and 1 at either end of the interval."""
    width: float | None = None
    mean_error: float | None = None


def click(network: Network, example: Example, position: np.ndarray) -> Lesion | None:
    grid = Grid.axial(example.array.shape, example.voxel_mm)
    try:
        return fraction(Target(Image(example.array, grid), position[::-1]), {}, network)
    except RefusedError:
        return None


def grade(network: Network, example: Example) -> Grade:
    label, truth = example.labels[0], _truth(example)
    lesion = click(network, example, label.clicks[0])
    if lesion is None:
        return Grade(example, 100, -100, refused=True)
    mask, true = lesion.mask.array, max(1, truth.sum())
    errors = (100 * (mask ^ truth).sum() / true, 100 * (mask.sum() / true - 1))
    if not (estimate := lesion.estimate):
        return Grade(example, *errors, refused=False)
    end = estimate.high_ml if label.volume_ml > estimate.volume_ml else estimate.low_ml
    return Grade(
        example,
        *errors,
        refused=False,
        miss=np.log(label.volume_ml / estimate.volume_ml) / np.log(end / estimate.volume_ml),
        width=100 * (estimate.high_ml - estimate.low_ml) / label.volume_ml,
        mean_error=100 * abs(estimate.corrected_mean / label.mean - 1),
    )


def refuses_background(network: Network, example: Example) -> bool:
    return click(network, example, example.background_clicks[0]) is None


def fresh(seeds: range) -> list[Example]:
    return _joined(Runner().map(shard, seeds, "Simulating"))


def each(judge: Callable, model: bytes, examples: list[Example]) -> list:
    """`judge(network, example)` for every example, on all cores."""

    def judged(chunk: list[Example]) -> list:
        network = Network(model)
        return [judge(network, example) for example in chunk]

    chunks = [examples[start : start + _CHUNK] for start in range(0, len(examples), _CHUNK)]
    return _joined(Runner().map(judged, chunks, "Grading"))


def _joined(outcomes: list[list | Failure]) -> list:
    """No figure may rest on a part of the scans, so a failure ends the run."""
    for outcome in outcomes:
        if isinstance(outcome, Failure):
            raise RuntimeError(outcome.trace or outcome.reason)
    return [item for outcome in outcomes for item in outcome]


def table(grades: list[Grade]) -> str:
    """In Markdown."""
    lines = [
        "| Lesions | n | Mean CE | Median CE | Bias | Refused | Covered | Width | Uptake error |",
        "|---|" + "--:|" * 8,
    ]
    for name, belongs in _groups().items():
        if not (group := [g for g in grades if belongs(g.example)]):
            continue
        ce, bias, refused = np.array([(g.ce, g.bias, 100 * g.refused) for g in group]).T
        cells = [ce.mean(), np.median(ce), np.median(bias), refused.mean()]
        if bounded := [(g.miss, g.width, g.mean_error) for g in group if g.miss is not None]:
            miss, width, mean_error = np.array(bounded).T
            cells += [100 * (miss <= 1).mean(), np.median(width), np.median(mean_error)]
        lines.append(f"| {name} | {len(group)} | " + " | ".join(f"{c:.1f}" for c in cells) + " |")
    return "\n".join(lines)


def _groups() -> dict[str, Callable[[Example], bool]]:
    def bands(read: Callable[[Example], float], text: str, *edges: float) -> dict:
        return {
            text.format(low, high): lambda e, low=low, high=high: low <= read(e) < high
            for low, high in pairwise(edges)
        }

    kinds = (
        "smooth",
        "irregular",
        "uneven",
        "two-level",
        "necrotic",
        "beside-organ",
        "touching",
        "mass",
    )
    return {
        "All": lambda e: True,
        "Under 1 mL": lambda e: e.labels[0].volume_ml < 1,
        **bands(lambda e: e.labels[0].volume_ml, "{} to {} mL", 1, 3, 10, 30, 114, 500),
        "Over 500 mL": lambda e: e.labels[0].volume_ml >= 500,
        "Contrast under 4": lambda e: e.labels[0].contrast < 4,
        **bands(lambda e: e.labels[0].contrast, "Contrast {} to {}", 4, 14, 40),
        "Contrast over 40": lambda e: e.labels[0].contrast >= 40,
        **{k.capitalize(): lambda e, k=k: e.labels[0].kind == k for k in (*kinds, "insert")},
        **bands(lambda e: e.voxel_mm[1], "Pixels of {} to {} mm", 1, 1.6, 3, 4.5, 5.6),
        "Unfiltered": lambda e: e.protocol.scanner.filter_mm[1] == 0,
        "Filter over 7 mm": lambda e: e.protocol.scanner.filter_mm[1] > 7,
        "Resolution modelled": lambda e: e.protocol.scanner.modelled > 0,
        "Breathing blur": lambda e: e.motion_mm > 0,
        "Near-zero background": lambda e: e.labels[0].mean / e.labels[0].contrast < 0.3,
        "Cut by the image's edge": lambda e: _truth(e).sum() > _truth(e)[1:-1, 1:-1, 1:-1].sum(),
    }


def _truth(example: Example) -> np.ndarray:
    """The voxels that are at least half inside the first lesion."""
    label, voxel = example.labels[0], example.voxel_mm
    depth, share = label.depth.astype(np.float32), 0
    for offset in product((-1 / 4, 1 / 4), repeat=3):
        axes = zip(example.array.shape, offset, voxel, label.origin, strict=True)
        nodes = [(np.arange(n) + shift) * mm - origin for n, shift, mm, origin in axes]
        inside = resample(depth, label.step, nodes, label.step)
        share += np.clip(0.5 + 2 * inside / voxel.mean(), 0, 1) / 8
    return share >= 0.5
