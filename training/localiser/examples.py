"""Training examples: scans with their truth. This module simulates and reconstructs them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from petvol.core import Floats, Grid
from petvol.simulation.phantoms.shapes import Shape
from petvol.simulation.scanner.projector import blur
from training.localiser import patients, scenes
from training.localiser.labels import CLICKS, Label, label
from training.localiser.protocols import (
    ScanProtocol,
    draw_protocol,
    draw_sampling,
    image,
    log_uniform,
)
from training.localiser.scenes import Scene
from training.localiser.solids import depth_at

SCANS_PER_SHARD = 40
_SCANS_PER_SAMPLING = 4
_PATIENTS = 0.07
_MAX_LABELS = 4
_CLEAR_MM = 12


@dataclass(frozen=True)
class Example:
    array: np.ndarray
    voxel_mm: np.ndarray
    labels: tuple[Label, ...]
    background_clicks: np.ndarray
    protocol: ScanProtocol | None = None
    """None for lesions that were added to an image, rather than reconstructed."""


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


def _example(rng: np.random.Generator, scene: Scene, protocol: ScanProtocol) -> Example | None:
    """The reconstructed scene with its labels, or None if its first lesion cannot be seen."""
    array, grid = image(rng, scene.phantom, protocol)
    if scene.haze:
        array += scene.haze * (blur(array, grid, *[log_uniform(rng, 10, 45)] * 2) - array)
    labels = [
        label(rng, intent, array, grid, protocol.noise, protocol.sampling.paint_mm)
        for intent in scene.intents[:_MAX_LABELS]
    ]
    if labels[0] is None:
        return None
    clicks = background_clicks(rng, array, grid, scene.hot, np.ones(grid.shape, bool))
    seen = tuple(filter(None, labels))
    return Example(array.astype(np.float16), grid.spacing_mm, seen, clicks, protocol)


def background_clicks(
    rng: np.random.Generator, array: Floats, grid: Grid, hot: Sequence[Shape], plain: np.ndarray
) -> np.ndarray:
    """Clicks that mean no lesion. Some fall anywhere, and the rest on bright specks of noise."""
    middles = (rng.random((48, 1, 3)) * grid.shape).astype(int)
    near = (middles + rng.integers(-2, 3, (48, 24, 3))).clip(0, np.subtract(grid.shape, 1))
    brightest = near[range(48), array[tuple(np.moveaxis(near, 2, 0))].argmax(axis=1)]
    voxels = np.where(rng.random((48, 1)) < 0.6, brightest, middles[:, 0])
    for voxel in voxels[::4]:  # a click on a projection means the brightest voxel behind it
        voxel[1] = array[voxel[0], :, voxel[2]].argmax()
    clear = plain[tuple(voxels.T)]
    for shape in hot:
        clear &= depth_at(shape, grid.to_patient(voxels)) < -_CLEAR_MM
    voxels = voxels[clear]
    hottest = voxels[np.argsort(array[tuple(voxels.T)])[-CLICKS // 2 :]]
    return np.vstack([voxels[: CLICKS // 2], hottest]) * grid.spacing_mm
