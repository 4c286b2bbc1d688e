"""Large tumours as patients have them: patchy, with hot nodules, cold cores and broken rims."""

from collections.abc import Callable

import numpy as np
from scipy.spatial.transform import Rotation

from petvol.core import Floats
from petvol.core.grid import as_point
from petvol.simulation.phantoms.scene import Part
from petvol.simulation.phantoms.shapes import Blob, Grown, Shape, Union, Waves
from petvol.simulation.phantoms.tumour import blob, random_direction
from petvol.training.examples.labels import Intent
from petvol.training.examples.protocols import log_uniform
from petvol.training.examples.solids import Difference, Intersection, depth_at, random_points

Site = tuple[list[Part], list[Intent]]
"""The parts to paint, and what a click on them could mean."""

_NODULE_ODDS, _CORRECTED_NODULE_ODDS = 0.03, 0.06
_FADING = 0.45


def fading(rng: np.random.Generator, shape: Shape) -> Callable[[Floats], Floats]:
    """The share of its uptake that a lesion has at each point.

    Many real tumours infiltrate, and so are hottest in the middle. A network that has seen only
    sharp edges takes such a tumour for a smaller and hotter one in a blurred scan.
    """
    at_edge = rng.uniform(0.25, 0.7) if rng.random() < _FADING else 1.0
    reach_mm = float(min(rng.uniform(0.25, 0.5) * np.ptp(shape.bounds, axis=0).min(), 14))
    return lambda points: at_edge + (1 - at_edge) * np.clip(shape.depth(points) / reach_mm, 0, 1)


def mass(
    rng: np.random.Generator, centre: np.ndarray, diameter: float, uptake: float, background: float
) -> Site:
    """A patchy mass. A click usually means all of it, and sometimes a nodule in it."""
    shape = _outline(rng, centre, diameter)
    necrotic = rng.random() < np.interp(diameter, [25, 90], [0.25, 0.62])
    large = np.interp(diameter, [30, 75], [0, 1])
    coarse = Waves.random(rng, diameter * rng.uniform(0.8, 3), 6)
    fine = Waves.random(rng, rng.uniform(16, 50), 12)
    strengths = (rng.uniform(0, (0.95, 0.55) if necrotic else (0.5, 0.35))).astype(np.float32)
    least = 0.9 if necrotic and rng.random() < 0.5 else 1.7
    floor = np.clip(background * rng.uniform(least, 2.6), 0.4 * (1 - large) * uptake, uptake)
    fade_mm = large * rng.uniform(-8, 12)  # it may thin out towards its edge

    probes = random_points(rng, shape, 200)
    depths = depth_at(shape, probes)
    places = probes[np.argsort(-np.minimum(depths, 3), kind="stable")]
    if bulges := rng.random() < 0.3 * large:  # the first nodule is a lobe at its edge
        places[0] = probes[abs(depths - 3).argmin()]
    count = max(int(bulges), rng.choice(5, p=[0.35, 0.3, 0.15, 0.1, 0.1]))
    sizes = rng.uniform(10, 14 + 0.33 * diameter, count)
    nodules = [
        blob(rng, as_point(at), mm, 0.3, 0.12) for at, mm in zip(places, sizes, strict=False)
    ]
    ratios = [log_uniform(rng, 1.5, 2 + 2.5 * large) for _ in nodules]
    soft_mm = rng.uniform(2, 10 + 8 * large)
    shape = Union((shape, nodules[0])) if bulges else shape

    core: Shape | None = None
    if necrotic:
        core = Grown(shape, -log_uniform(rng, 3.5, 8 + 0.1 * diameter))
        if rng.random() < 0.6:  # one side stays viable
            at = centre + random_direction(rng) * diameter * rng.uniform(0.45, 1)
            viable_side = blob(rng, as_point(at), diameter * rng.uniform(0.9, 1.4), 0.2, 0.15)
            core = Difference(core, viable_side)
    elif rng.random() < 0.4:
        core = Union(tuple(blob(rng, as_point(at), diameter / 3, 0.3, 0.15) for at in places[4:6]))
    cold, ragged_mm = background * log_uniform(rng, 0.15, 2), rng.uniform(0, 1.5 + 0.03 * diameter)

    def level(points: Floats) -> Floats:
        patches = fine(points)
        values = uptake * np.exp(strengths[0] * coarse(points) + strengths[1] * patches)
        values = np.clip(values, floor, 4 * uptake)
        if core:
            depth = core.depth(points) - np.float32(ragged_mm) * patches
            values += (cold - values) * np.clip(0.3 + depth / soft_mm, 0, 1)
        for nodule, ratio in zip(nodules, ratios, strict=True):
            share = np.clip(0.5 + nodule.depth(points) / soft_mm, 0, 1)
            values += (uptake * ratio - values) * share
        fade = np.clip(0.35 + shape.depth(points) / fade_mm, 0.35, 1) if fade_mm > 1 else 1
        return np.asarray(background + fade * (values - background), np.float32)

    viable = [Difference(shape, core)] if core and necrotic else []
    intents = [Intent("mass", shape, background, level, rivals=(*viable, *nodules[:1]))]
    if nodules and sizes[0] < diameter / 2:
        nodule = Intersection(nodules[0], shape)
        intents += [
            Intent("nodule", nodule, uptake, None, odds, (shape,), corrected, shape)
            for odds, corrected in ((_NODULE_ODDS, False), (_CORRECTED_NODULE_ODDS, True))
        ]
    return [Part(shape, level)], intents


def _outline(rng: np.random.Generator, centre: np.ndarray, diameter: float) -> Shape:
    """A mass's shape. Half are elongated as in a limb; some have a lobe or wrap round a bone."""
    shape = blob(rng, as_point(centre), diameter, rng.uniform(0.05, 0.25), rng.uniform(0.01, 0.13))
    if rng.random() < 0.5:
        logs = rng.normal((0, 0, 0.4), (0.15, 0.15, 0.25))
        turn = Rotation.from_euler("zxy", rng.normal(0, (2, 0.2, 0.2))).as_matrix()
        axes = turn * np.exp(logs - logs.mean()) * diameter / 2
        shape = Blob(shape.centre, axes, shape.roughness, shape.bumps)
    at = as_point(centre + random_direction(rng) * diameter * rng.uniform(0.3, 0.55))
    other = blob(rng, at, diameter * rng.uniform(0.35, 0.75), 0.3, 0.08)
    shapes = shape, Union((shape, other)), Difference(shape, other)
    return shapes[rng.choice(3, p=[0.6, 0.25, 0.15])]
