"""Lesions among the things that they are mistaken for: other nodes, organs and normal uptake."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from petvol.core import Floats
from petvol.core.grid import as_point
from petvol.simulation.phantoms.scene import Part, Uptake
from petvol.simulation.phantoms.shapes import Grown, Shape, Union, Waves
from petvol.simulation.phantoms.tumour import blob, blob_beside, random_direction, tumour
from petvol.training.examples.labels import Intent
from petvol.training.examples.masses import Site, fading, mass
from petvol.training.examples.protocols import log_normal, log_uniform
from petvol.training.examples.solids import Difference, Tube, depth_at, shifted

Background = Callable[[np.ndarray, float], float]
"""The body's uptake round a lesion of that centre and diameter."""

_KINDS = {"smooth": 0.3, "irregular": 0.3, "uneven": 0.25, "two-level": 0.1, "necrotic": 0.05}
_MASS_MM = 42
_RAGGED = 0.45
_AMENDED_ODDS = 0.12


def lesion_site(
    rng: np.random.Generator, centre: np.ndarray, diameter: float, background: Background
) -> Site:
    """One lesion, often with a neighbour."""
    level = background(centre, diameter)
    uptake = _uptake(rng, level)
    if diameter > _MASS_MM * rng.uniform(0.6, 1.5):
        parts, intents = mass(rng, centre, diameter, max(0.75 * uptake, 1.8 * level), level)
    elif diameter > 15 and rng.random() < _RAGGED:
        parts, intents = _ragged(rng, centre, diameter, uptake, level)
    else:
        kind = str(rng.choice(list(_KINDS), p=list(_KINDS.values())))
        parts, intents = _tumour(rng, kind, centre, diameter, uptake, level)
    first, *others = intents
    neighbours = (None, _organ, _inflamed, _airway)
    if draw := neighbours[rng.choice(4, p=[0.34, 0.27, 0.15, 0.24])]:
        near = draw(rng, first.shape, centre, diameter, uptake, level)
        both = Union((first.shape, near[0].shape))
        parts, first = [*near, *parts], replace(first, rivals=(both, *first.rivals), site=both)
        if draw is _organ:
            others.append(Intent("organ", near[0].shape, level, None, 0.25, (both,), site=both))
        elif draw is _inflamed:
            others.append(Intent("spread", both, level, None, 0.04, (first.shape,)))
    if diameter > 22 and rng.random() < 0.5:
        others.append(_amended(rng, first, centre, diameter))
    weight = np.interp(diameter, [25, 70], [1, 3.5])
    return parts, [replace(m, odds=weight * m.odds) for m in (first, *others)]


def nodes_site(rng: np.random.Generator, centre: np.ndarray, background: Background) -> Site:
    """Lymph nodes in a chain, ring or cluster. A click means one, or sometimes all that touch."""
    heading, axis = random_direction(rng), random_direction(rng)
    curl = rng.choice([0, 1, rng.random()], p=[0.5, 0.3, 0.2])
    count, usual_mm = rng.integers(2, 6 if curl else 5), log_uniform(rng, 12, 26)
    usual = _uptake(rng, background(centre, usual_mm))
    widest_gap = rng.choice([4, 10, 22])
    nodes: list[Intent] = []
    parts, gaps, at, size = [], [], centre, 0.0
    for _ in range(count):
        last, size = size, np.clip(usual_mm * np.exp(rng.normal(0, 0.3)), 8, 42)
        gaps.append(rng.uniform(0, widest_gap))
        turn = 1.7 * curl * np.cross(axis, heading) + rng.normal(0, 0.25, 3)
        heading = (heading + turn) / np.linalg.norm(heading + turn)
        at = at + heading * bool(last) * (gaps[-1] + (last + size) / 2)
        if any(depth_at(node.shape, at) > 3 - size / 2 for node in nodes):
            break
        level = background(at, size)
        uptake = max(usual * np.exp(rng.normal(0, 0.5)), 2.2 * level)
        (part,), (node,) = _tumour(rng, "smooth", at, size, uptake, level)
        parts.append(part)
        nodes.append(node)
    whole = Union(tuple(node.shape for node in nodes))
    intents = [replace(n, kind="node", odds=0.6, rivals=(whole,), site=whole) for n in nodes]
    if len(nodes) > 1:
        first, second = (node.shape for node in nodes[:2])
        pair = Intent("nodes", Union((first, second)), level, None, 0.2, (first,), True, whole)
        matted = Intent("nodes", whole, level, None, 0.6, (first, second))
        intents += [pair] + [matted] * (max(gaps[1 : len(nodes)]) < 3)
    return parts, intents


def _uptake(rng: np.random.Generator, background: float) -> float:
    """A lesion's SUV, which is raised where the background is hot."""
    return max(log_normal(rng, 7.5, 0.65, 1.5, 50), background * log_normal(rng, 2.8, 0.4, 1.7, 9))


def _tumour(
    rng: np.random.Generator,
    kind: str,
    centre: np.ndarray,
    diameter: float,
    uptake: float,
    background: float,
) -> Site:
    made = tumour(rng, kind, as_point(centre), diameter, uptake, background)
    level = _faded(rng, made.shape, made.parts[-1].uptake, background)
    return [Part(made.shape, level)], [Intent(kind, made.shape, background, level)]


def _faded(rng: np.random.Generator, shape: Shape, uptake: Uptake, background: float) -> Uptake:
    kept = fading(rng, shape)

    def level(points: Floats) -> Floats:
        values = uptake(points) if callable(uptake) else uptake
        return np.asarray(background + (values - background) * kept(points), np.float32)

    return level


def _ragged(
    rng: np.random.Generator, centre: np.ndarray, diameter: float, uptake: float, background: float
) -> Site:
    """Flat, long or curved, and patchy, as a tumour that spreads along the throat or a bronchus."""
    stretch, roughness = rng.uniform(0.25, 0.5), rng.uniform(0.05, 0.25)
    shape: Shape = blob(rng, as_point(centre), diameter, stretch, roughness)
    if rng.random() < 0.35:
        at = centre + random_direction(rng) * diameter * rng.uniform(0.3, 0.55)
        shape = Difference(shape, blob(rng, as_point(at), 0.7 * diameter, 0.3, 0.05))
    texture, strength = Waves.random(rng, rng.uniform(14, 45)), rng.uniform(0.15, 0.45)
    floor = max(0.4 * uptake, 1.6 * background)

    def level(points: Floats) -> Floats:
        values = uptake * np.exp(np.float32(strength) * texture(points))
        return np.asarray(np.maximum(values, floor))

    faded = _faded(rng, shape, level, background)
    return [Part(shape, faded)], [Intent("irregular", shape, background, faded, odds=1.4)]


def _amended(rng: np.random.Generator, of: Intent, centre: np.ndarray, diameter: float) -> Intent:
    """A lesion with a part added or removed whatever its uptake, as a reader might from the CT."""
    at = centre + random_direction(rng) * diameter * rng.uniform(0.3, 0.65)
    part = blob(rng, as_point(at), diameter * rng.uniform(0.6, 1), 0.15, 0.04)
    drawn_out = Union((of.shape, shifted(of.shape, (at - centre) * rng.uniform(0.6, 1))))
    shapes: list[Shape] = [Union((of.shape, part)), drawn_out, Difference(of.shape, part)]
    shape = shapes[rng.integers(3)]
    return Intent("amended", shape, of.background, None, _AMENDED_ODDS, (of.shape,), True)


def _patchy(rng: np.random.Generator, uptake: float, strength: float) -> Uptake:
    texture = Waves.random(rng, rng.uniform(25, 90), 8)
    return lambda points: np.float32(uptake) * np.exp(np.float32(strength) * texture(points))


def _organ(
    rng: np.random.Generator,
    lesion: Shape,
    centre: np.ndarray,
    diameter: float,
    uptake: float,
    background: float,
) -> list[Part]:
    """A heart or a kidney, with its cavity; or the bladder, the brain or another tumour."""
    hollow = rng.random() < 0.55
    size = rng.uniform(50, 95) if hollow else log_uniform(rng, 15, 130)
    organ = blob_beside(
        rng, lesion, as_point(centre), random_direction(rng), size, rng.uniform(1 - hollow, 12)
    )
    level = max(2.5 * background, uptake * log_uniform(rng, 0.45, 3 if hollow else 10))
    parts = [Part(organ, _patchy(rng, level, rng.uniform(0, 0.35 if hollow else 0.15)))]
    if not hollow and rng.random() < 0.3:  # the ureter or the bowel
        steps = random_direction(rng) + 0.25 * rng.normal(size=(24, 3)).cumsum(axis=0)
        path = (4 * steps / np.linalg.norm(steps, axis=1, keepdims=True)).cumsum(axis=0)
        radii = rng.uniform(4, 9) * np.exp(0.3 * np.sin(np.arange(24) * rng.uniform(0.2, 0.8)))
        path += organ.centre - path[rng.integers(24)]
        if (clear := depth_at(lesion, path) < -radii - 2).any():
            parts = [Part(Tube(path[clear], radii[clear]), _patchy(rng, level, 0.4))]
    if hollow:
        cavity = Grown(organ, -rng.uniform(9, 16))
        opening = shifted(cavity, random_direction(rng) * size * rng.uniform(0, 0.4))
        parts.append(Part(Union((cavity, opening)), min(level / 2, rng.uniform(1, 2.5))))
    return parts


def _inflamed(
    rng: np.random.Generator,
    lesion: Shape,
    centre: np.ndarray,
    diameter: float,
    uptake: float,
    background: float,
) -> list[Part]:
    """Oedema, collapsed lung or a working muscle: warm, and right against the lesion."""
    at = centre + random_direction(rng) * diameter * rng.uniform(0.1, 0.8)
    size = diameter * rng.uniform(0.7, 1.3) + rng.uniform(0, 20)
    level = background + (uptake - background) * log_uniform(rng, 0.04, 0.25)
    shape = blob(rng, as_point(at), size, 0.35, 0.12)
    return [Part(shape, _patchy(rng, min(level, 3 * background), rng.uniform(0.05, 0.3)))]


def _airway(
    rng: np.random.Generator,
    lesion: Shape,
    centre: np.ndarray,
    diameter: float,
    uptake: float,
    background: float,
) -> list[Part]:
    """Loops of normal uptake round something cold: the mouth and the throat, or bowel."""
    outward, radius = random_direction(rng), log_uniform(rng, 12, 55)
    middle = centre + outward * (radius + diameter * rng.uniform(0.1, 0.55))
    level = max(1.6 * background, min(uptake * rng.uniform(0.15, 0.6), rng.uniform(2.5, 8)))
    patchy, loops = partial(_patchy, rng, level), []
    for _ in range(rng.integers(1, 4)):
        across = np.cross(outward, random_direction(rng))
        start, stop = np.sort(rng.uniform(-4, 4, 2) * (0.3, 1))
        angles = np.linspace(start, stop, 22)[:, None]
        path = np.sin(angles) * across / np.linalg.norm(across) - np.cos(angles) * outward
        radii = rng.uniform(3.5, 8) * np.exp(0.3 * np.sin(angles[:, 0] * rng.uniform(1, 4)))
        loops.append(Tube(middle + radius * path * rng.uniform(0.8, 1.3), radii))
    glands = []
    for _ in range(rng.integers(5)):
        at = as_point(middle + random_direction(rng) * radius)
        glands.append(blob(rng, at, rng.uniform(10, 18 + radius / 4), 0.3, 0.05))
    lumen = blob(rng, as_point(middle), 1.5 * radius, 0.2, 0.1)
    return [
        Part(Union((*loops, *glands)), patchy(rng.uniform(0.1, 0.4))),
        Part(lumen, background * rng.uniform(0.1, 1)),
    ]
