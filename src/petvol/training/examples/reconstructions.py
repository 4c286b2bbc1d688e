"""Examples that are reconstructed from simulated counts, which teach where an edge lies."""

import numpy as np

from petvol.simulation.scanner.projector import blur
from petvol.training.examples import limbs, scenes
from petvol.training.examples.example import Example, background_clicks
from petvol.training.examples.labels import label
from petvol.training.examples.protocols import (
    ScanProtocol,
    draw_protocol,
    draw_sampling,
    image,
    log_uniform,
)
from petvol.training.examples.scenes import Scene

SCANS_PER_SHARD = 56
_SCANS_PER_SAMPLING = 4
_LIMBS = 0.07
_OVERSMOOTHED = 0.07
_MAX_LABELS = 4


def shard(seed: int, count: int = SCANS_PER_SHARD) -> list[Example]:
    rng = np.random.default_rng(seed)
    examples: list[Example] = []
    while len(examples) < count:
        family = limbs if rng.random() < _LIMBS else scenes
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
    array, grid, fwhm_mm = image(rng, scene.phantom, protocol)
    if scene.haze:
        array += scene.haze * (blur(array, grid, *[log_uniform(rng, 10, 45)] * 2) - array)
    if rng.random() < _OVERSMOOTHED:  # so that the network learns to recognise a very blurred scan
        array = blur(array, grid, *[smoothing_mm := rng.uniform(7, 19)] * 2)
        fwhm_mm = np.hypot(fwhm_mm, smoothing_mm)
    labels = [
        label(rng, intent, array, grid, protocol.noise, protocol.sampling.paint_mm)
        for intent in scene.intents[:_MAX_LABELS]
    ]
    if labels[0] is None:
        return None
    clicks = background_clicks(rng, array, grid, scene.hot, np.ones(grid.shape, bool))
    values, seen = array.astype(np.float16), tuple(filter(None, labels))
    return Example("reconstruction", values, grid.spacing_mm, seen, clicks, fwhm_mm)
