"""Training batches: random looks at the examples, of the kinds that `fraction` takes."""

from collections.abc import Iterator
from itertools import count

import numpy as np
import torch

from petvol.methods.fraction.view import FINEST_MM, WIDE_MM, Frame, View, resample
from training.examples import Example, Label

BATCH = 16
_LOOKS = {
    "fitted": 0.65,
    "rough": 0.13,
    "distant": 0.05,
    "wide": 0.10,
    "background": 0.045,
    "wide background": 0.025,
}


def batches(examples: list[Example], seed: int, start: int) -> Iterator[dict[str, torch.Tensor]]:
    """One batch for each step from `start`; it depends only on the seed and the step."""
    with_background = [e for e in examples if len(e.background_clicks)]
    pools = {
        "fitted": examples,
        "rough": examples,
        "distant": examples,
        "wide": [e for e in examples if e.wide],
        "background": with_background,
        "wide background": [e for e in with_background if e.wide] * 12 + with_background,
    }
    for step in count(start):
        rng = np.random.default_rng([seed, step])
        # Truth lies between the nodes, so that the network learns to be interpolated.
        between = rng.random(3)
        looks = rng.choice(list(_LOOKS), BATCH, p=list(_LOOKS.values()))
        rows = [_sample(rng, _pick(rng, pools[look]), look, between) for look in looks]
        batch = {key: np.array([row[key] for row in rows], np.float32) for key in rows[0]}
        yield {"between": torch.tensor(between)} | {
            k: torch.from_numpy(v) for k, v in batch.items()
        }


def _sample(rng: np.random.Generator, example: Example, look: str, between: np.ndarray) -> dict:
    label = _pick(rng, example.labels) if look == "wide" else example.labels[0]
    frame, marker = _place(rng, example, label, look)
    marker = marker.clip(0, (np.array(example.array.shape) - 1) * example.voxel_mm)
    view = View.of(example.array.astype(np.float32), example.voxel_mm, frame, marker)

    flips = rng.random(3) < 0.5
    order = [0, 2, 1] if rng.random() < 0.5 else [0, 1, 2]
    share = np.empty(3)
    share[order] = between
    share = np.where(flips, 1 - share, share)
    nodes = frame.nodes[:, :-1] + (share * frame.spacing - label.origin)[:, None]
    depth, known = resample(label.depth.astype(np.float32), label.step, nodes, label.step)
    truth = np.clip(0.5 + depth / (0.35 * frame.spacing.mean()), 0, 1) * (known > 0.5)

    def turned(volume: np.ndarray) -> np.ndarray:
        flipped = np.flip(volume, tuple(np.flatnonzero(flips) - 3))
        return flipped if order[1] == 1 else flipped.swapaxes(-1, -2)

    return {
        "channels": turned(view.channels),
        "geometry": view.geometry.reshape(2, 3)[:, order].ravel(),
        "uptake": turned(view.uptake) / label.mean,
        "truth": turned(truth),
        "nodes": 1000 * label.volume_ml / frame.spacing.prod(),
        "present": "background" not in look,
        "fitted": look == "fitted",
        "weight": {"fitted": 1, "rough": 0.3, "distant": 0.3, "wide": 0.3}.get(look, 0),
    }


def _place(
    rng: np.random.Generator, example: Example, label: Label, look: str
) -> tuple[Frame, np.ndarray]:
    """A frame and a marker, as far from the truth as earlier looks may leave them."""
    clicks = example.background_clicks if "background" in look else label.clicks
    click = _pick(rng, clicks) + rng.uniform(-0.5, 0.5, 3) * example.voxel_mm
    if look not in ("fitted", "rough", "background"):
        if rng.random() < (0.4 if look == "distant" else 0.75):
            return Frame.cubic(click, WIDE_MM), click
        # Where an earlier look took a whole organ or limb for the lesion.
        spacing = rng.uniform(np.clip(label.half_extent.max() / 12, 3, 7), WIDE_MM + 1)
        return Frame.cubic(click + rng.uniform(-8, 8, 3) * spacing, spacing), click
    if look == "fitted":
        half = label.half_extent * np.exp(rng.normal(0, 0.11) + rng.normal(0, 0.05, 3))
        centre = label.centre + rng.normal(0, 1, 3) * (1 + 0.07 * half)
        middle = label.kind != "irregular" or _depth(label, centre) > 0
        return Frame.around(centre, half), centre if middle and rng.random() < 0.6 else click
    if rng.random() < 0.45 and (look == "background" or label.half_extent.max() < 28):
        return Frame.cubic(click, FINEST_MM), click
    half = label.half_extent * np.exp(rng.normal(0.15, 0.35) + rng.normal(0, 0.12, 3))
    aim = click if look == "background" else click + rng.random() ** 0.5 * (label.centre - click)
    frame = Frame.around(aim + rng.normal(0, 0.25, 3) * half, half)
    reach = 12 * frame.spacing
    return Frame(frame.centre.clip(click - reach, click + reach), frame.spacing), click


def _depth(label: Label, position: np.ndarray) -> float:
    index = np.rint((position - label.origin) / label.step).astype(int)
    return float(label.depth[tuple(index.clip(0, len(label.depth) - 1))])


def _pick(rng: np.random.Generator, choices):
    return choices[rng.integers(len(choices))]
