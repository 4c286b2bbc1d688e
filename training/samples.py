"""Training batches. The first half of each refines outlines, and the second proposes them."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate

from petvol.methods.localiser.view import SIZE, field_of, outer, rulers, sizes, spots
from training.labels import LATTICE
from training.layers import EVERYWHERE
from training.pool import Pool
from training.prompts import POINTS, Prompts, to_propose, to_refine
from training.protocols import MOST_VOXELS

_KNOTS = 5


def plan(rng: np.random.Generator, pool: Pool, looks: int) -> dict[str, Tensor]:
    """All of a batch but its volumes, which `batch` adds. `looks` is a multiple of 8.

    Of the half that refines, the last quarter sees the same lesions as the first.
    """
    refined = pool.draw(rng, looks * 3 // 8, task=0)
    refined = refined[np.arange(looks // 2) % len(refined)]
    proposed = pool.draw(rng, looks // 2, task=1)
    first = _planned(rng, refined, to_refine(rng, refined))
    second = _planned(rng, proposed, to_propose(rng, proposed))
    return {name: torch.from_numpy(np.concatenate([first[name], second[name]])) for name in first}


def _planned(rng: np.random.Generator, lesions: np.ndarray, told: Prompts) -> dict[str, np.ndarray]:
    count, frame, image, depth = len(lesions), told.frame, lesions["image"], lesions["depth"]
    voxel_mm, start, shape = image["step"], told.crop[:, 0], np.ptp(told.crop, axis=1) + 1
    flips = rng.random((count, 3, 1)) < 0.5

    def flipped(rows: np.ndarray) -> np.ndarray:
        return np.where(flips, rows[..., ::-1], rows)

    nodes, gaps = flipped(frame.nodes), frame.gaps
    marks = rulers(frame, voxel_mm, field_of(shape, voxel_mm, start), told.click, told.box)
    points = flipped(spots(frame, told.points.swapaxes(0, 1))).swapaxes(0, 1)
    # Truth lies between the nodes, so that the network learns to be interpolated.
    between = rng.random((count, 3))
    middles = nodes + between[..., None] * np.diff(nodes, append=0)
    middles[..., -1] = nodes[..., -1]
    origin, step = depth["origin"][..., None], depth["step"][..., None]
    lattice = (nodes - origin) / step
    bumps = rng.normal(0, rng.uniform(0.2, 1.2, (count, 1, 1, 1)), (count, *[_KNOTS] * 3))
    numbers = {
        "rulers": np.moveaxis(flipped(np.moveaxis(marks, 2, 0)), 0, 2),
        "sizes": sizes(frame, voxel_mm),
        "points": points,
        "included": told.included,
        "between": between,
        "gaps": gaps,
        "image index": nodes / voxel_mm[..., None] - start[..., None],
        "image width": np.maximum(1, gaps / voxel_mm[..., None]),
        "depth index": lattice,
        "truth index": (middles - origin) / step,
        "depth width": np.ones_like(gaps),
        "beyond": (lattice - lattice.clip(0, LATTICE - 1)) * step,
        "error": (bumps + rng.normal(0, 1, (count, 1, 1, 1))) * told.error_mm[EVERYWHERE],
        "softness": rng.uniform(0.5, 2.5, count) * frame.spacing.mean(axis=1),
        "refines": told.error_mm > 0,
        "mean": lesions["mean"].clip(1e-2),
        "nodes": 1000 * lesions["volume_ml"] / frame.spacing.prod(axis=1),
        "present": told.present,
        "fitted": told.fitted,
    }
    return {name: values.astype(np.float32) for name, values in numbers.items()} | {
        "image layout": layout(image, start, shape),
        "depth layout": layout(depth, 0, depth["shape"]),
    }


def layout(volumes: np.ndarray, start: np.ndarray | int, shape: np.ndarray) -> np.ndarray:
    """Of a block in each volume, as `Pool.resample` takes it."""
    _, rows, columns = volumes["shape"].T
    strides = np.column_stack([rows * columns, columns, np.ones_like(rows)])
    return np.column_stack([volumes["start"] + (strides * start).sum(1), strides[:, :2], shape])


def batch(pool: Pool, looks: dict[str, Tensor]) -> dict[str, Tensor]:
    """The planned looks with their uptake, marks and truth."""
    image = (looks[f"image {part}"] for part in ("layout", "index", "width"))
    uptake = pool.resample(*image, MOST_VOXELS)
    depth, truth = (
        pool.resample(looks["depth layout"], looks[index], looks["depth width"], LATTICE)
        - _summed(looks["beyond"].square()).sqrt()
        for index in ("depth index", "truth index")
    )
    truth = (0.5 + truth / (0.35 * _summed(looks["gaps"]) / 3)).clamp(0, 1)
    error = interpolate(looks["error"][:, None], (SIZE,) * 3, mode="trilinear")[:, 0]
    rough = (0.5 + (depth + error) / looks["softness"][EVERYWHERE]).clamp(0, 1)
    points = outer(looks["points"])
    included = looks["included"].reshape(-1, POINTS, 1, 1, 1)
    marks = [
        rough * looks["refines"][EVERYWHERE],
        *((points * s).sum(1) for s in (included, 1 - included)),
    ]
    return looks | {
        "uptake": uptake / looks["mean"][EVERYWHERE],
        "marks": torch.stack(marks, 1),
        "truth": truth[:, :-1, :-1, :-1],
    }


def _summed(rows: Tensor) -> Tensor:
    """The volumes that are the sums of a row along each axis (batch, 3, node)."""
    return rows[:, 0, :, None, None] + rows[:, 1, None, :, None] + rows[:, 2, None, None, :]
