"""Simulated scans with their truth, made in seeded shards and kept on disk."""

import pickle
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from petvol.core import Grid
from petvol.io.files import new_file
from petvol.methods.fraction.view import extent
from petvol.phantom.projector import blur
from petvol.phantom.scene import Target
from petvol.phantom.shapes import centres, occupancy
from training import patients, scenes
from training.protocols import Protocol, draw_protocol, image
from training.scenes import WIDE_FIELD_MM, Scene

# How each family draws a size and a scene, and the share of its images that are sharp.
_FAMILIES = {
    "broad": (scenes.draw_size, scenes.draw_scene, 0),
    "small": (partial(scenes.draw_small_size, median=20, least=11), scenes.draw_scene, 0.65),
    "patients": (patients.draw_size, patients.draw_scene, 0),
    "layered": (
        partial(scenes.draw_small_size, median=29, least=20),
        partial(scenes.draw_scene, layered=True),
        0.15,
    ),
}

SCENES_PER_SHARD = 240
_SCENES_PER_PROTOCOL = 3
_LATTICE = 28


@dataclass(frozen=True)
class Label:
    """A lesion's truth, within the image. Positions are those of `fraction.view`."""

    kind: str
    depth: np.ndarray
    """Mm inside its surface, on a lattice of its own."""
    origin: np.ndarray
    step: np.ndarray
    centre: np.ndarray
    half_extent: np.ndarray
    volume_ml: float
    mean: float
    contrast: float
    clicks: np.ndarray


@dataclass(frozen=True)
class Example:
    array: np.ndarray
    voxel_mm: np.ndarray
    labels: tuple[Label, ...]
    background_clicks: np.ndarray
    wide: bool
    """Whether the field is large enough for the first, wide look."""
    protocol: Protocol
    motion_mm: float


def shard(folder: Path, seed: int, family: str) -> Path:
    """The file of that seed's examples, simulated unless it is there already."""
    path = folder / f"{seed}.pickle"
    if not path.exists():
        rng, examples = np.random.default_rng(seed), []
        draw_size, draw_scene, sharp = _FAMILIES[family]
        while len(examples) < SCENES_PER_SHARD:
            diameter, field = draw_size(rng)
            protocol = draw_protocol(rng, field, sharp=sharp > 0 and rng.random() < sharp)
            for _ in range(_SCENES_PER_PROTOCOL):
                size = max(8, diameter * rng.uniform(0.88, 1.12))
                example = _example(rng, draw_scene(rng, size, protocol.field_mm), protocol)
                examples += [example] if example else []
        with new_file(path) as draft:
            draft.write_bytes(pickle.dumps(examples))
    return path


def load(paths: list[Path]) -> list[Example]:
    return [example for path in paths for example in pickle.loads(path.read_bytes())]


def _example(rng: np.random.Generator, scene: Scene, protocol: Protocol) -> Example | None:
    """None if the first lesion cannot be seen."""
    array, grid = image(rng, scene.phantom, protocol)
    if scene.haze:
        array += scene.haze * (blur(array, grid, *[rng.uniform(15, 45)] * 2) - array)
    wide = protocol.field_mm >= WIDE_FIELD_MM
    targets = list(zip(scene.phantom.targets, scene.backgrounds, strict=True))
    labels = [
        _label(rng, scene, target, background, array, grid, protocol.noise)
        for target, background in targets[: None if wide else 1]
    ]
    if labels[0] is None:
        return None

    # Background clicks: half anywhere, half on the brightest specks, as a hopeful user's are.
    voxels = (rng.random((160, 3)) * grid.shape).astype(int)
    points = grid.to_patient(voxels).T.astype(np.float32)
    clear = np.max([shape.depth(points) for shape in scene.hot], axis=0) < -12
    voxels = voxels[clear & (scene.tissue.depth(points) > -30)]
    voxels = np.vstack([voxels[:8], voxels[np.argsort(array[tuple(voxels.T)])[-8:]]])
    return Example(
        array.astype(np.float16),
        grid.spacing_mm,
        tuple(label for label in labels if label),
        voxels * grid.spacing_mm,
        wide,
        protocol,
        scene.phantom.motion_mm,
    )


def _label(
    rng: np.random.Generator,
    scene: Scene,
    target: Target,
    background: float,
    array: np.ndarray,
    grid: Grid,
    noise: float,
) -> Label | None:
    low, high = target.shape.bounds[:, ::-1] + [[-3], [3]]
    step = (high - low) / (_LATTICE - 1)
    lattice = Grid.axial((_LATTICE,) * 3, step, low[::-1])
    points = centres(lattice)
    depth = target.shape.depth(points).reshape(lattice.shape)
    origin = low - grid.affine[2::-1, 3]
    nodes = origin[:, None] + step[:, None] * np.arange(_LATTICE)
    voxel = grid.spacing_mm[:, None]
    room = np.minimum(nodes + voxel / 2, (np.array(grid.shape)[:, None] - 0.5) * voxel - nodes)
    z, y, x = np.clip(0.5 + room / step[:, None], 0, 1)
    share = np.clip(0.5 + depth / step.mean(), 0, 1) * z[:, None, None] * y[:, None] * x

    window, filled = occupancy(target.shape, grid, samples=1)
    inside = filled >= 0.5
    if not inside.any():
        return None
    volume_ml = float(share.sum() * lattice.voxel_ml)
    seen, width = array[window], 12.4 * np.cbrt(volume_ml)
    if seen[inside].mean() < background + max(0.22 * background, 28 * noise / width):
        return None

    # Clicks fall on visible uptake: mostly within the lesion, some on its blurred edge.
    middle = (np.percentile(seen[inside], 30) + background) / 2
    odds = np.where(inside, 1, 0.3 * (filled > 0)) * np.where(seen > middle, 1, 0.03)
    picks = rng.choice(odds.size, 16, p=odds.ravel() / odds.sum())
    voxels = np.transpose(np.unravel_index(picks, odds.shape)) + [s.start for s in window]

    uptake = next(p.uptake for p in scene.phantom.parts[::-1] if p.shape is target.shape)
    if callable(uptake):
        core = share.ravel() > 0
        uptake = np.average(uptake(points[:, core]), weights=share.ravel()[core])
    return Label(
        target.name,
        depth.astype(np.float16),
        origin,
        step,
        *extent(share, nodes),
        volume_ml,
        float(uptake),
        float(uptake / background),
        voxels * grid.spacing_mm,
    )
