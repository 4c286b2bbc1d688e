"""Training batches. The first half of each refines outlines, and the second proposes them."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate

from petvol.methods.localiser.lattice import SIZE, outer_faces
from petvol.methods.localiser.patch import outer
from petvol.training.batches.pool import ExamplePool
from petvol.training.batches.prompts import POINTS, Prompts, to_propose, to_refine
from petvol.training.examples.labels import LATTICE
from petvol.training.examples.protocols import MAX_VOXELS
from petvol.training.network.layers import BROADCAST

_KNOTS = 5


def plan(rng: np.random.Generator, pool: ExamplePool, size: int) -> dict[str, Tensor]:
    """The random choices for a batch, from which `batch` makes its volumes.

    `size` is a multiple of 8. In the half that refines, the last quarter of the samples show the
    same lesions as the first quarter.
    """
    refined = pool.draw(rng, size * 3 // 8, task=0)
    refined = refined[np.arange(size // 2) % len(refined)]
    proposed = pool.draw(rng, size // 2, task=1)
    first = _planned(rng, refined, to_refine(rng, refined))
    second = _planned(rng, proposed, to_propose(rng, proposed))
    return {name: torch.from_numpy(np.concatenate([first[name], second[name]])) for name in first}


def _planned(
    rng: np.random.Generator, lesions: np.ndarray, prompts: Prompts
) -> dict[str, np.ndarray]:
    count, lattice, image, depth = len(lesions), prompts.lattice, lesions["image"], lesions["depth"]
    voxel_mm, start, shape = image["step"], prompts.crop[:, 0], np.ptp(prompts.crop, axis=1) + 1
    flips = rng.random((count, 3, 1)) < 0.5

    def flipped(rows: np.ndarray) -> np.ndarray:
        return np.where(flips, rows[..., ::-1], rows)

    nodes, gaps = flipped(lattice.nodes), lattice.gaps
    faces = outer_faces(shape, voxel_mm, start)
    encoding = lattice.position_encoding(voxel_mm, faces, prompts.click, prompts.box)
    points = flipped(lattice.spots(prompts.points.swapaxes(0, 1))).swapaxes(0, 1)
    # The truth is sampled between the nodes, because in use the network's output is interpolated.
    between = rng.random((count, 3))
    middles = nodes + between[..., None] * np.diff(nodes, append=0)
    middles[..., -1] = nodes[..., -1]
    origin, step = depth["origin"][..., None], depth["step"][..., None]
    depth_index = (nodes - origin) / step
    bumps = rng.normal(0, rng.uniform(0.2, 1.2, (count, 1, 1, 1)), (count, *[_KNOTS] * 3))
    numbers = {
        "rulers": np.moveaxis(flipped(np.moveaxis(encoding, 2, 0)), 0, 2),
        "sizes": lattice.size_encoding(voxel_mm),
        "points": points,
        "included": prompts.included,
        "between": between,
        "gaps": gaps,
        "image index": nodes / voxel_mm[..., None] - start[..., None],
        "image width": np.maximum(1, gaps / voxel_mm[..., None]),
        "depth index": depth_index,
        "truth index": (middles - origin) / step,
        "depth width": np.ones_like(gaps),
        "beyond": (depth_index - depth_index.clip(0, LATTICE - 1)) * step,
        "error": (bumps + rng.normal(0, 1, (count, 1, 1, 1))) * prompts.error_mm[BROADCAST],
        "softness": rng.uniform(0.5, 2.5, count) * lattice.spacing.mean(axis=1),
        "refines": prompts.error_mm > 0,
        "mean": lesions["mean"].clip(1e-2),
        "nodes": 1000 * lesions["volume_ml"] / lattice.spacing.prod(axis=1),
        "fwhm": np.nan_to_num(lesions["fwhm_mm"]),
        "present": prompts.present,
        "fitted": prompts.fitted,
    }
    return {name: values.astype(np.float32) for name, values in numbers.items()} | {
        "image layout": layout(image, start, shape),
        "depth layout": layout(depth, 0, depth["shape"]),
    }


def layout(volumes: np.ndarray, start: np.ndarray | int, shape: np.ndarray) -> np.ndarray:
    """The start, strides and shape of a block in each volume, for `ExamplePool.resample`."""
    _, rows, columns = volumes["shape"].T
    strides = np.column_stack([rows * columns, columns, np.ones_like(rows)])
    return np.column_stack([volumes["start"] + (strides * start).sum(1), strides[:, :2], shape])


def batch(pool: ExamplePool, planned: dict[str, Tensor]) -> dict[str, Tensor]:
    """A planned batch, completed with its uptake, marks and truth."""
    uptake = pool.resample(
        planned["image layout"], planned["image index"], planned["image width"], MAX_VOXELS
    )
    depth, truth = (
        pool.resample(planned["depth layout"], planned[index], planned["depth width"], LATTICE)
        - _summed(planned["beyond"].square()).sqrt()
        for index in ("depth index", "truth index")
    )
    truth = (0.5 + truth / (0.35 * _summed(planned["gaps"]) / 3)).clamp(0, 1)
    error = interpolate(planned["error"][:, None], (SIZE,) * 3, mode="trilinear")[:, 0]
    rough = (0.5 + (depth + error) / planned["softness"][BROADCAST]).clamp(0, 1)
    points = outer(planned["points"])
    included = planned["included"].reshape(-1, POINTS, 1, 1, 1)
    include, exclude = ((points * which).sum(1) for which in (included, 1 - included))
    marks = [rough * planned["refines"][BROADCAST], include, exclude]
    return planned | {
        "uptake": uptake / planned["mean"][BROADCAST],
        "marks": torch.stack(marks, 1),
        "truth": truth[:, :-1, :-1, :-1],
    }


def _summed(rows: Tensor) -> Tensor:
    """The outer sum of three rows, one for each axis (batch x 3 x node)."""
    return rows[:, 0, :, None, None] + rows[:, 1, None, :, None] + rows[:, 2, None, None, :]
