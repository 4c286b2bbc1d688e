"""Grades weights on simulated scans, from clicks, as a user would run them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, product
from pathlib import Path

import numpy as np

from petvol import Grid, Image, Lesion, RefusedError
from petvol.methods import Prompt, outline
from petvol.methods.localiser.patch import resample
from petvol.parallel import Failure, Runner
from petvol.training.batches.shards import Source
from petvol.training.examples.example import Example

_CHUNK = 60
_USUAL_ODDS = 0.6


@dataclass(frozen=True)
class Grade:
    """Errors in percent. A refusal is an empty mask."""

    example: Example
    ce: float
    bias: float
    missed: bool
    """Whether Dice is under 50%: the wrong structure was outlined, or the click was refused."""
    ambiguous: bool = False
    miss: float | None = None
    """Where the true volume lies: 0 at the estimate, and 1 at either end of the interval."""
    width: float | None = None
    mean_error: float | None = None


def click(model: Path, example: Example, position: np.ndarray) -> Lesion | None:
    grid = Grid.axial(example.array.shape, example.voxel_mm)
    try:
        return outline(Prompt(Image(example.array, grid), position[::-1], model=model))
    except RefusedError:
        return None


def grade(model: Path, example: Example) -> Grade:
    label, truth = example.labels[0], truth_of(example)
    lesion = click(model, example, label.clicks[0])
    if lesion is None:
        return Grade(example, 100, -100, missed=True)
    mask, true = lesion.mask.array, max(1, truth.sum())
    errors = (100 * (mask ^ truth).sum() / true, 100 * (mask.sum() / true - 1))
    doubts = bool(4 * (mask & truth).sum() < mask.sum() + true), lesion.ambiguous
    if not (estimate := lesion.estimate):
        return Grade(example, *errors, *doubts)
    end = estimate.high_ml if label.volume_ml > estimate.volume_ml else estimate.low_ml
    return Grade(
        example,
        *errors,
        *doubts,
        miss=np.log(label.volume_ml / estimate.volume_ml) / np.log(end / estimate.volume_ml),
        width=100 * (estimate.high_ml - estimate.low_ml) / label.volume_ml,
        mean_error=100 * abs(estimate.corrected_mean / label.mean - 1) if label.exact else np.nan,
    )


def refuses_background(model: Path, example: Example) -> bool:
    return click(model, example, example.background_clicks[0, :3]) is None


def fresh(sources: Sequence[Source], seeds: range) -> list[Example]:
    """New test examples: the first lesion of each reconstruction, and each usual one in a body."""
    shards = (Runner().map(source, seeds, "Simulating") for source in sources)
    return [
        replace(scan, labels=(label,))
        for shard in shards
        for scan in _joined(shard)
        for label in scan.labels[: 1 if scan.source == "reconstruction" else None]
        if (label.exact or label.kind == "lesion") and label.odds >= _USUAL_ODDS
    ]


def each(judge: Callable, model: Path, examples: list[Example]) -> list:
    """`judge(model, example)` for every example, on all cores."""
    chunks = [examples[start : start + _CHUNK] for start in range(0, len(examples), _CHUNK)]
    return _joined(Runner().map(lambda chunk: [judge(model, e) for e in chunk], chunks, "Grading"))


def summary(model: Path, examples: list[Example]) -> str:
    """The table of errors, and how many clicks on background are refused."""
    clear = list({id(e.array): e for e in examples if len(e.background_clicks)}.values())
    refused = each(refuses_background, model, clear)
    errors = table(each(grade, model, examples))
    return f"{errors}\nBackground clicks refused: {sum(refused)} of {len(refused)}"


def _joined(outcomes: list[list | Failure]) -> list:
    """The chunks' results in one list. Any failure ends the run, so that no figure is partial."""
    for outcome in outcomes:
        if isinstance(outcome, Failure):
            raise RuntimeError(outcome.trace or outcome.reason)
    return [item for outcome in outcomes for item in outcome]


def table(grades: list[Grade]) -> str:
    """The errors of each group of lesions, as a Markdown table."""
    lines = [
        "| Lesions | n | Mean CE | Median CE | Bias | Missed | Ambiguous | Covered | Width | "
        "Uptake error |",
        "|---|" + "--:|" * 9,
    ]
    for name, belongs in _groups().items():
        if not (group := [g for g in grades if belongs(g.example)]):
            continue
        ce, bias, *doubts = np.array([(g.ce, g.bias, g.missed, g.ambiguous) for g in group]).T
        cells = [ce.mean(), np.median(ce), np.median(bias), *100 * np.mean(doubts, axis=1)]
        if bounded := [(g.miss, g.width, g.mean_error) for g in group if g.miss is not None]:
            miss, width, mean_error = np.array(bounded).T
            cells += [100 * (miss <= 1).mean(), np.median(width)]
            cells += [np.median(known)] if (known := mean_error[mean_error >= 0]).size else []
        lines.append(f"| {name} | {len(group)} | " + " | ".join(f"{c:.1f}" for c in cells) + " |")
    return "\n".join(lines)


def _groups() -> dict[str, Callable[[Example], bool]]:
    def bands(read: Callable[[Example], float], text: str, *edges: float) -> dict:
        return {
            text.format(low, high): lambda e, low=low, high=high: low <= read(e) < high
            for low, high in pairwise(edges)
        }

    return {
        "Reconstructed": lambda e: e.source == "reconstruction",
        "Implanted": lambda e: e.source == "implant",
        "Synthetic patients": lambda e: e.source == "patient",
        "Under 1 mL": lambda e: e.labels[0].volume_ml < 1,
        **bands(lambda e: e.labels[0].volume_ml, "{} to {} mL", 1, 3, 10, 100),
        "Over 100 mL": lambda e: e.labels[0].volume_ml >= 100,
        "Contrast under 4": lambda e: e.labels[0].contrast < 4,
        **bands(lambda e: e.labels[0].contrast, "Contrast {} to {}", 4, 14),
        "Contrast over 14": lambda e: e.labels[0].contrast >= 14,
    }


def truth_of(example: Example) -> np.ndarray:
    """The voxels that are at least half inside the first lesion."""
    label, voxel = example.labels[0], example.voxel_mm
    depth, share = label.depth.astype(np.float32), 0
    for offset in product((-1 / 4, 1 / 4), repeat=3):
        axes = zip(example.array.shape, offset, voxel, label.origin, strict=True)
        nodes = [(np.arange(n) + shift) * mm - origin for n, shift, mm, origin in axes]
        inside = resample(depth, label.step, nodes, label.step)
        share += np.clip(0.5 + 2 * inside / voxel.mean(), 0, 1) / 8
    return share >= 0.5
