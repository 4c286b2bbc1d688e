"""Simulated scans with their truth, made in seeded shards."""

from dataclasses import dataclass

import numpy as np

from petvol.core import Grid
from petvol.methods.fraction.view import extent, within
from petvol.phantom.projector import blur
from petvol.phantom.scene import Target
from petvol.phantom.shapes import centres, occupancy
from training import patients, scenes
from training.protocols import Protocol, draw_protocol, draw_sampling, image, log_uniform
from training.scenes import WIDE_FIELD_MM, Scene

SCANS_PER_SHARD = 120
LATTICE = 28
CLICKS = 16
_SCANS_PER_SAMPLING = 4
_PATIENTS = 0.07
_MOST_LABELS = 3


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


def shard(seed: int, count: int = SCANS_PER_SHARD) -> list[Example]:
    rng, examples = np.random.default_rng(seed), []
    while len(examples) < count:
        family = patients if rng.random() < _PATIENTS else scenes
        diameter, field = family.draw_size(rng)
        sampling = draw_sampling(rng, field)
        for _ in range(_SCANS_PER_SAMPLING):
            size = max(8, diameter * rng.uniform(0.88, 1.12))
            scene = family.draw_scene(rng, size, sampling.field_mm)
            example = _example(rng, scene, draw_protocol(rng, sampling))
            examples += [example] if example else []
    return examples[:count]


def _example(rng: np.random.Generator, scene: Scene, protocol: Protocol) -> Example | None:
    """None if the first lesion cannot be seen."""
    array, grid = image(rng, scene.phantom, protocol)
    if scene.haze:
        array += scene.haze * (blur(array, grid, *[log_uniform(rng, 10, 45)] * 2) - array)
    wide = protocol.sampling.field_mm >= WIDE_FIELD_MM
    targets = list(zip(scene.phantom.targets, scene.backgrounds, strict=True))
    labels = [
        _label(rng, scene, target, background, array, grid, protocol)
        for target, background in targets[: _MOST_LABELS if wide else 1]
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
    protocol: Protocol,
) -> Label | None:
    low, high = target.shape.bounds[:, ::-1] + [[-3], [3]]
    step = (high - low) / (LATTICE - 1)
    lattice = Grid.axial((LATTICE,) * 3, step, low[::-1])
    points = centres(lattice)
    depth = target.shape.depth(points).reshape(lattice.shape)
    # The painter's ramp across a curved surface adds a little volume, and so must the truth.
    depth += protocol.sampling.paint_mm**2 / (6 * max(8, (high - low).mean() - 6))
    origin = low - grid.affine[2::-1, 3]
    nodes = origin[:, None] + step[:, None] * np.arange(LATTICE)
    z, y, x = within(nodes, step, grid.spacing_mm, grid.shape)
    share = np.clip(0.5 + depth / step.mean(), 0, 1) * z[:, None, None] * y[:, None] * x

    window, filled = occupancy(target.shape, grid, samples=1)
    inside = filled >= 0.5
    if not inside.any():
        return None
    volume_ml = float(share.sum() * lattice.voxel_ml)
    seen, width = array[window], 12.4 * np.cbrt(volume_ml)
    if seen[inside].mean() < background + max(0.22 * background, 28 * protocol.noise / width):
        return None

    # Clicks fall on visible uptake: mostly within the lesion, some on its blurred edge.
    middle = (np.percentile(seen[inside], 30) + background) / 2
    odds = np.where(inside, 1, 0.3 * (filled > 0)) * np.where(seen > middle, 1, 0.03)
    picks = rng.choice(odds.size, CLICKS, p=odds.ravel() / odds.sum())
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
